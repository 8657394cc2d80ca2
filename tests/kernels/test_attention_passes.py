"""How GPUs cut attention into passes, with matrix units and without."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F

import pumice
from harness import DEVICES, VULKAN, assert_matches_cpu, kernels_of, on_each, pinned_tile, results_of
from pumice.devices import in_use

attend = F.scaled_dot_product_attention
causal = partial(attend, is_causal=True, enable_gqa=True)
thorough = partial(pytest.param, marks=pytest.mark.conformance)


def inputs(queries, keys, depth, features=None, heads=2, key_heads=1, dtype=torch.float32):
    shapes = (heads, queries, depth), (key_heads, keys, depth), (key_heads, keys, features or depth)
    return [torch.randn(1, *shape).to(dtype) for shape in shapes]


def passes_of(function, tensors, device):
    """How many kernels the backward pass takes, and the bytes of memory that it needs."""
    leaves = [tensor.to(device).requires_grad_() for tensor in tensors]
    output = function(*leaves)
    torch.pumice.synchronize(device)
    pumice.reset_stats()
    before = pumice.stats()["device_bytes"]
    kernels = kernels_of(lambda: torch.autograd.grad(output, leaves, output), device)
    return kernels.count("attention"), pumice.stats()["peak_device_bytes"] - before


def assert_as_close_as_the_cpu(function, tensors, device, reference=None):
    """Measured from float64, with room for errors that are as large but fall elsewhere."""
    reference = reference or function
    exact = results_of(reference, [x.double() if x.is_floating_point() else x for x in tensors], True)
    by_cpu = results_of(reference, [x.clone() for x in tensors], True)
    by_device = results_of(function, [x.to(device) for x in tensors], True)
    for number, (got, rival, want) in enumerate(zip(by_device, by_cpu, exact, strict=True)):
        error, rival_error = got.cpu().double() - want, rival.double() - want
        assert error.norm() <= 1.25 * rival_error.norm(), f"result {number}"
        assert error.abs().max() <= 2.5 * rival_error.abs().max(), f"result {number}"


def rounds_its_weights(device, dtype=torch.float16):
    """Which only matrix units do."""
    tensors = [tensor.to(device) for tensor in inputs(70, 135, 64, dtype=dtype)]
    usual = causal(*tensors).cpu()
    with pinned_tile(device, "gpu-32x32"):
        return not torch.equal(usual, causal(*tensors).cpu())


@pytest.mark.parametrize(
    ("card", "dtype"),
    [
        ("rx7900", torch.float16),
        ("rtx4090", torch.bfloat16),
        ("a770", torch.float16),
        ("b580", torch.bfloat16),
        thorough("rx9070", torch.bfloat16),
        thorough("rtx4090", torch.float16),
        thorough("a770", torch.bfloat16),
        thorough("b580", torch.float16),
    ],
)
def test_matrix_units_of_every_shape(card, dtype):
    assert_as_close_as_the_cpu(causal, inputs(70, 135, 64, dtype=dtype), DEVICES[card])


def test_matrix_units_are_used_only_for_the_types_that_they_take():
    assert rounds_its_weights(DEVICES["rx7900"])
    assert not rounds_its_weights(DEVICES["rx7900"], torch.bfloat16)


def test_the_device_s_own_matrix_units():
    if in_use()[VULKAN.index].float16_matrix is None:
        pytest.skip("this device has no matrix units")
    with pinned_tile(VULKAN, "matrix-64x64"):
        assert_as_close_as_the_cpu(causal, inputs(135, 70, 64, dtype=torch.float16), VULKAN)
        assert rounds_its_weights(VULKAN)


@pytest.mark.parametrize(("queries", "keys"), [(37, 52), thorough(52, 37)])
def test_workgroup_matrices_where_the_driver_has_their_operations(queries, keys, capfd):
    with pinned_tile(VULKAN, "group-128x128"):
        assert_as_close_as_the_cpu(causal, inputs(queries, keys, 16, dtype=torch.float16), VULKAN)
    assert not capfd.readouterr().err, "they failed their trial"


@pytest.mark.parametrize(
    ("card", "depth", "features"),
    [
        ("rtx4090", 19, 7),
        thorough("rx7900", 19, 7),
        *(
            thorough(card, *widths)
            for card in ["rx7900", "rtx4090", "a770", "b580"]
            for widths in [(32, 32), (80, 80), (128, 128), (24, 72), (160, 160)]
        ),
    ],
)
def test_matrix_units_take_any_head_and_a_mask(card, depth, features):
    def with_equal_widths(query, key, value, mask):
        """Otherwise PyTorch's CPU leaves its fused kernel, which also rounds the weights, for float32."""
        padded = (F.pad(x, [0, max(depth, features) - x.size(-1)]) for x in (query, key, value))
        return attend(*padded, mask, scale=depth**-0.5)[..., :features]

    visible = torch.rand(70, 84) > 0.3
    visible[5, :64] = False
    tensors = inputs(70, 84, depth, features, key_heads=2, dtype=torch.float16)
    assert_as_close_as_the_cpu(attend, [*tensors, visible], DEVICES[card], with_equal_widths)


@on_each([DEVICES["rx7900"], thorough(DEVICES["b580"]), thorough(DEVICES["uhd620"])])
def test_both_passes_drop_the_same_weights(device):
    def seeded(*tensors):
        torch.manual_seed(1)
        return attend(*tensors, dropout_p=0.25)

    query, key, _ = tensors = inputs(66, 48, 48, key_heads=2, dtype=torch.float16)
    identity = torch.eye(48, dtype=torch.float16).repeat(1, 2, 1, 1)
    kept = seeded(query.to(device), key.to(device), identity.to(device)).cpu() != 0
    assert kept.float().mean() == pytest.approx(0.75, abs=0.03)

    def dropped(query, key, value):
        return ((query @ key.mT / 48**0.5).softmax(-1) * kept / 0.75) @ value

    assert_as_close_as_the_cpu(seeded, tensors, device, dropped)


def test_matrix_units_keep_an_infinite_value_and_a_hidden_row_to_themselves():
    query, key, value = inputs(70, 84, 19, 7, key_heads=2, dtype=torch.float16)
    value[..., -1, 0] = torch.inf
    visible = torch.ones(70, 84, dtype=torch.bool)
    visible[3] = False
    output = attend(*(tensor.to(DEVICES["rtx4090"]) for tensor in (query, key, value, visible))).cpu()
    assert output[..., 4:, 0].isposinf().all()
    assert output[..., 1:].isfinite().all()
    assert not output[..., 3, 1:].any()


@pytest.mark.parametrize(("queries", "keys"), [(70, 135), (135, 70)])
def test_saved_gradients_of_scores(queries, keys):
    tensors = inputs(queries, keys, 40, heads=4, key_heads=2)
    assert_matches_cpu(causal, *tensors, gradients=True, terms=270, devices=[DEVICES["uhd620"]])


@pytest.mark.parametrize(("depth", "passes"), [(64, 2), (72, 3)])
def test_few_registers_take_a_wide_head_s_keys_and_values_apart(depth, passes):
    device = DEVICES["uhd620"]
    tensors = inputs(70, 135, depth)
    assert_matches_cpu(causal, *tensors, gradients=True, terms=270, devices=[device])
    assert passes_of(causal, tensors, device)[0] == passes


def test_gradients_of_scores_are_saved_a_few_heads_at_a_time():
    device = DEVICES["uhd620"]
    tensors = inputs(644, 644, 36, heads=3, key_heads=3)
    assert_matches_cpu(causal, *tensors, gradients=True, terms=1288, devices=[device])
    kernels, peak = passes_of(causal, tensors, device)
    assert kernels == 4
    assert 2 * 644 * 644 * 4 < peak < 3 * 644 * 644 * 4


def test_a_long_head_computes_its_scores_again_rather_than_take_the_memory():
    kernels, peak = passes_of(causal, inputs(644, 644, 36, heads=1), DEVICES["uhd620"])
    assert kernels == 2
    assert peak < 644 * 644


@pytest.mark.parametrize("wanted", [[0], [1], [2], thorough([0, 1]), thorough([0, 2])], ids=str)
@on_each([DEVICES["uhd620"], thorough(DEVICES["rx7900"]), thorough(VULKAN)])
def test_some_gradients_alone_are_the_same(wanted, device):
    def gradients(numbers):
        leaves = [x.to(device).requires_grad_(number in numbers) for number, x in enumerate(tensors)]
        causal(*leaves).backward(leaves[0].detach())
        return [leaves[number].grad.cpu() for number in wanted]

    tensors = inputs(70, 135, 40, dtype=torch.float32 if device == DEVICES["uhd620"] else torch.float16)
    torch.testing.assert_close(gradients(wanted), gradients([0, 1, 2]), rtol=0, atol=0)
