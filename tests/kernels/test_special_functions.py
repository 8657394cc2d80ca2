"""Over the whole range of float32, by relative error, which PyTorch's absolute tolerance would hide."""

import math
from functools import partial

import numpy as np
import pytest
import torch

from harness import ARITHMETICS, BOTH, CPU_DEVICE, DEVICES, name_of, on_both, on_each

MAGNITUDES = torch.cat(
    [
        torch.logspace(-30, 38, 400),
        torch.linspace(0, 12, 481),
        1 - torch.logspace(-7, -1, 40),
        torch.tensor([88.9, torch.inf, torch.nan]),
    ]
)
POINTS = torch.cat([MAGNITUDES, -MAGNITUDES])


def check(function, *inputs, rtol=1.3e-6, atol=1e-37):
    expected = function(*(x.double() for x in inputs)).float()
    actual = {name_of(device): function(*(x.to(device) for x in inputs)).cpu() for device in ARITHMETICS}
    torch.testing.assert_close(actual, dict.fromkeys(actual, expected), rtol=rtol, atol=atol, equal_nan=True)


@pytest.mark.parametrize(
    "name",
    ["asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "exp2", "erfinv"],
)
def test_one_argument(name):
    check(getattr(torch, name), POINTS)


@pytest.mark.parametrize("function", [torch.atan2, torch.hypot, torch.copysign, torch.fmax])
def test_two_arguments(function):
    few = torch.tensor([0, 1e-30, 0.3, 1, 2.5, 1e30, torch.inf, torch.nan])
    check(function, POINTS[:, None], torch.cat([few, -few]))


@pytest.mark.parametrize("function", [torch.erfc, torch.special.erfcx])
def test_gaussian_tails(function):
    # One rounding of x squared, up to 88, is that many times as large in its exponential.
    check(function, POINTS, rtol=88 * 2**-24 + 1.3e-6)


@pytest.mark.parametrize(
    "function", [torch.lgamma, torch.digamma, partial(torch.polygamma, 2), torch.special.i1e]
)
def test_functions_with_zeros_by_pytorchs_tolerance(function):
    between_poles = torch.arange(-12, 0)[:, None] + torch.linspace(0.1, 0.9, 9)
    check(
        function,
        torch.cat([torch.logspace(-10, 38, 400), torch.linspace(0.01, 40, 400), between_poles.ravel()]),
        atol=1e-5,
    )


@on_both
def test_shifts_by_the_width_or_more(device):
    x, counts = (
        torch.tensor([[-77], [77]], dtype=torch.int32),
        torch.tensor([-1, 0, 5, 31, 32, 70], dtype=torch.int32),
    )
    for shift in torch.bitwise_left_shift, torch.bitwise_right_shift:
        assert torch.equal(shift(x.to(device), counts.to(device)).cpu(), shift(x, counts))


@pytest.mark.parametrize(
    "function",
    [torch.exp, torch.expm1, torch.log, torch.log1p, torch.tanh, torch.asinh, lambda x: x**2.5],
)
@on_each([*BOTH, DEVICES["dozen"]])
def test_float64_is_good_to_float64(function, device):
    magnitudes = torch.cat(
        [MAGNITUDES.double(), torch.tensor([1e-310, 1e-120, 700, 740, 1e120], dtype=torch.float64)]
    )
    points = torch.cat([magnitudes, -magnitudes])
    # A power is the exponential of a logarithm, whose rounding grows with its size.
    torch.testing.assert_close(
        function(points.to(device)).cpu(), function(points), rtol=700 * 2**-52, atol=1e-300, equal_nan=True
    )


@pytest.mark.parametrize("function", [torch.sin, torch.cos, torch.erf])
@on_each([*BOTH, DEVICES["dozen"]])
def test_float64_sines_and_erf_are_good_to_a_few_steps(function, device):
    wide = partial(torch.tensor, dtype=torch.float64)
    # Of all float64s, this one is nearest to a multiple of π/2. The CPU device calls the C library, and
    # glibc's cosine of it is 8 steps off.
    hardest = wide([6381956970095103 * 2.0**797] if device != CPU_DEVICE else [])
    quarter_turns = torch.arange(1, 5000, dtype=torch.float64) * (math.pi / 2)
    ranges = torch.logspace(-300, 308, 5000, dtype=torch.float64), 7 * torch.rand(5000, dtype=torch.float64)
    magnitudes = torch.cat([*ranges, quarter_turns, hardest, wide([0, math.inf, math.nan])])
    points = torch.cat([magnitudes, -magnitudes])
    torch.testing.assert_close(
        function(points.to(device)).cpu(), function(points), rtol=3 * 2**-52, atol=0, equal_nan=True
    )


@on_each([*BOTH, DEVICES["dozen"]])
def test_a_float64_remainder_is_exact(device):
    magnitudes = torch.logspace(-290, 308, 40, dtype=torch.float64).tolist()
    points = torch.tensor([*magnitudes, 0, 1, 3, math.inf, math.nan], dtype=torch.float64)
    x, y = torch.cat([points, -points])[:, None], torch.cat([points, -points])
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(x.to(device).fmod(y.to(device)).cpu(), np.fmod(x.numpy(), y.numpy()))


@on_both
def test_softmax_in_float64(device):
    x = torch.randn(3, 300, dtype=torch.float64)
    torch.testing.assert_close(x.to(device).softmax(1).cpu(), x.softmax(1), rtol=1e-14, atol=0)
