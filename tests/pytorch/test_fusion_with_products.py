"""What joins a product saves its pass over memory, and changes no bit."""

import pytest
import torch
import torch.nn.functional as F

from harness import BOTH, CPU_DEVICE, DEVICES, VULKAN, counting, on_each


def fused_and_apart(device, first, second, *inputs):
    """The counters of `second(first(...), ...)` in one window and in two, whose results must be the same."""
    inputs = [x.to(device) for x in inputs]
    with counting(device) as fused:
        together = second(first(*inputs), *inputs)
    with counting(device) as apart:
        between = first(*inputs)
        torch.pumice.synchronize(device)
        separate = second(between, *inputs)
    assert torch.equal(together.cpu(), separate.cpu())
    return fused, apart, together.cpu()


@on_each([*BOTH, DEVICES["gtx1060"]])
@pytest.mark.parametrize(
    ("taps", "size", "layout"),
    [(3, (7, 8), torch.contiguous_format), (1, (6, 5), torch.channels_last)],
    ids=["four phases", "one phase and gaps"],
)
def test_what_follows_a_strided_input_gradient_joins_its_phases(device, taps, size, layout):
    x = torch.randn(2, 20, *size).contiguous(memory_format=layout)
    weight = torch.randn(24, 20, taps, taps).contiguous(memory_format=layout)
    gradient = torch.randn_like(F.conv2d(x, weight, stride=2, padding=taps // 2))
    inputs = x, weight, gradient, torch.randn(20, 1, 1)

    def input_gradient(x, weight, gradient, _):
        geometry = [2, 2], [taps // 2] * 2, [1, 1], False, [0, 0], 1
        return torch.ops.aten.convolution_backward(
            gradient, x, weight, None, *geometry, [True, False, False]
        )[0]

    def masked(result, x, _weight, _gradient, scale):
        return torch.ops.aten.threshold_backward(result, x, 0) * scale

    fused, apart, result = fused_and_apart(device, input_gradient, masked, *inputs)
    assert fused["dispatches"] == apart["dispatches"] - 1
    assert fused["bytes_moved"] <= apart["bytes_moved"] - 1.6 * x.nbytes
    torch.testing.assert_close(result, masked(input_gradient(*inputs), *inputs), atol=1e-4, rtol=1e-5)


@on_each(BOTH)
def test_no_window_ends_between_the_phases(device):
    x, weight = torch.randn(1, 20, 4, 4).to(device), torch.randn(20, 20, 2, 2).to(device)
    with counting(device) as moved:
        # Five nodes at a time, where a window would end after 256.
        _results = [F.conv_transpose2d(x, weight, stride=2).relu() for _ in range(60)]
    assert moved["dispatches"] == 4 * 60


@on_each([*BOTH, DEVICES["rx7900"]])
@pytest.mark.parametrize(
    ("stored", "multiplied"),
    [
        (torch.float32, torch.float16),
        (torch.float32, torch.bfloat16),
        (torch.bfloat16, torch.float32),
        (torch.int8, torch.float16),
    ],
    ids=str,
)
def test_casts_join_the_loads_of_a_product(device, stored, multiplied):
    a, b = (10 * torch.randn(8, 70)).to(stored), (10 * torch.randn(6, 70)).to(stored)

    def cast(a, b):
        return a.to(multiplied), b.to(multiplied)

    fused, _, result = fused_and_apart(device, cast, lambda operands, *_: F.linear(*operands), a, b)
    assert (fused["dispatches"], fused["bytes_moved"]) == (1, a.nbytes + b.nbytes + result.nbytes)
    expected = F.linear(*(x.double() for x in cast(a, b))).to(multiplied)
    torch.testing.assert_close(
        result, expected, **({"atol": 2e-3, "rtol": 1e-5} if multiplied.itemsize == 4 else {})
    )


@on_each([VULKAN, CPU_DEVICE])
def test_a_padded_image_is_widened_as_it_is_loaded(device):
    x, weight = torch.randn(1, 4, 6, 6).half(), torch.randn(18, 4, 3, 3)
    fused, _, result = fused_and_apart(
        device, lambda x, _: x.float(), lambda x, _, weight: F.conv2d(x, weight, padding=1), x, weight
    )
    assert fused["dispatches"] == 1
    torch.testing.assert_close(result, F.conv2d(x.float(), weight, padding=1))


@on_each(BOTH)
@pytest.mark.parametrize(("rows", "dispatches"), [(4, 1), (1024, 2)])
def test_autocast_converts_a_weight_apart_only_for_many_rows(device, rows, dispatches):
    x, weight = torch.randn(rows, 32).half().to(device), torch.randn(16, 32).to(device)
    with counting(device) as moved, torch.autocast("pumice", torch.float16):
        _y = F.linear(x, weight)
    assert moved["dispatches"] == dispatches
