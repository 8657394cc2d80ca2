"""float32 products on matrix units, which only PyTorch's switches or the setting turn on."""

from contextlib import contextmanager

import pytest
import torch
import torch.nn.functional as F

from harness import BOTH, DEVICES, alone, on_each, run_script

CARD = DEVICES["rx9070"]


@contextmanager
def switches(matmul, convolution=True):
    torch.backends.cuda.matmul.allow_tf32 = matmul
    try:
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=convolution):
            yield
    finally:
        torch.backends.cuda.matmul.allow_tf32 = False


def as_tf32(x):
    """Rounded to ten bits after the point, and then in float64."""
    return ((x.view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32).double()


def convolve(image, weight):
    return F.conv2d(image, weight, padding=1)


def on(device, function, *inputs):
    return function(*(x.to(device) for x in inputs)).cpu()


def product_operands():
    return torch.mm, torch.randn(70, 90), torch.randn(90, 68)


def convolution_operands():
    return convolve, torch.randn(2, 12, 9, 9), torch.randn(40, 12, 3, 3)


@on_each([CARD, DEVICES["b580"]])
@pytest.mark.parametrize("fill", [torch.randn, torch.rand])
@pytest.mark.parametrize("scale", [1.0, 1e-30, 1e30])
def test_split_products_are_at_least_as_accurate_as_tf32(device, fill, scale):
    a, b = fill(64, 2000) * scale, fill(2000, 64)
    exact = a.double() @ b.double()
    with switches(matmul=True):
        got = on(device, torch.mm, a, b)
    assert (got - exact).norm() <= (as_tf32(a) @ as_tf32(b) - exact).norm() / 4


def test_infinities_and_the_largest_numbers_survive_the_split():
    largest = torch.finfo(torch.float32).max
    values = torch.tensor([0, 1, -1.00390625, 0.999, torch.inf, -torch.inf, torch.nan] * 6)
    a, b = torch.cat([values, torch.tensor([largest / 2, -largest])])[:, None], values[None] / 2
    with switches(matmul=True):
        got = on(CARD, torch.mm, a, b)
    torch.testing.assert_close(got, a @ b, rtol=2**-11, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("operands", "matmul", "convolution", "rounds"),
    [
        (product_operands, True, False, True),
        (product_operands, False, True, False),
        (convolution_operands, True, True, True),
        (convolution_operands, True, False, False),
        (convolution_operands, False, True, False),
    ],
)
def test_each_switch_governs_its_own_operations(operands, matmul, convolution, rounds):
    function, *inputs = operands()
    usual = on(CARD, function, *inputs)
    with switches(matmul, convolution):
        switched = on(CARD, function, *inputs)
    assert torch.equal(switched, usual) != rounds
    exact = function(*(x.double() for x in inputs))
    assert (switched - exact).norm() <= (function(*map(as_tf32, inputs)) - exact).norm()


@on_each([*BOTH, DEVICES["rx7900"]])
def test_a_device_with_no_bfloat16_matrices_keeps_every_bit(device):
    function, *inputs = product_operands()
    usual = on(device, function, *inputs)
    with switches(matmul=True):
        assert torch.equal(on(device, function, *inputs), usual)


@pytest.mark.parametrize(
    ("setting", "rounded"), [(1, "[False, True] [True, True]"), (0, "[False, False] " * 2)]
)
def test_the_setting_gives_the_switches_their_defaults_or_forbids_them(setting, rounded):
    script = """
        def which_round():
            # The last bit of a float32 is lost in the split.
            x = torch.full([64, 64], 1 + 2**-9 + 2**-23, device="pumice")
            one = torch.eye(64, device="pumice")
            results = x @ one, torch.conv2d(x[None, :, :, None], one[:, :, None, None]).view(64, 64)
            return [not torch.equal(result, x) for result in results]

        print(which_round(), end=" ")
        torch.set_float32_matmul_precision("high")
        print(which_round())
    """
    assert run_script(script, PUMICE_TF32=setting, **alone(CARD)).stdout.strip() == rounded.strip()
