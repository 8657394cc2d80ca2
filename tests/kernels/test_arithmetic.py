"""The five basic operations give IEEE's bits, whatever a card's own division and `fma` do."""

import math

import numpy as np
import pytest
import torch

from harness import ARITHMETICS, DEVICES, name_of, on_each
from pumice.devices import in_use

ON_EACH_WIDTH = pytest.mark.parametrize(
    ("dtype", "device"),
    [
        pytest.param(dtype, device, id=f"{dtype.__name__}-{name_of(device)}")
        for device in [*ARITHMETICS, DEVICES["gtx1060"]]
        for dtype in (np.float32, np.float64)
        if dtype == np.float32 or in_use()[device.index].float64
    ],
)


def edges(dtype):
    limits = np.finfo(dtype)
    large = [limits.max, limits.max / 2, limits.max / 3, 1 / limits.tiny, math.inf, math.nan]
    small = [0, limits.tiny, 3 * limits.tiny, 1 - limits.epsneg, 1, 1 + limits.eps, 2 - limits.eps, 3, 41]
    magnitudes = np.array(large + small, dtype)
    return np.concatenate([magnitudes, -magnitudes])


def any_normal(dtype, count, seed):
    rng, limits = np.random.default_rng(seed), np.finfo(dtype)
    significands = rng.uniform(1, 2 - limits.eps, count) * rng.choice([-1, 1], count)
    return np.ldexp(significands, rng.integers(limits.minexp, limits.maxexp, count)).astype(dtype)


def assert_same_bits(function, reference, device, *arrays):
    actual = function(*(torch.from_numpy(array).to(device) for array in arrays)).cpu().numpy()
    with np.errstate(all="ignore"):
        expected = reference(*arrays)
    # A driver may flush a result that is subnormal before it is rounded.
    tiny = np.finfo(expected.dtype).tiny
    may_vanish = abs(expected) <= tiny
    np.testing.assert_array_equal(actual[~may_vanish], expected[~may_vanish])
    assert np.all(abs(actual[may_vanish]) <= abs(expected[may_vanish]) + np.spacing(tiny))
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


@ON_EACH_WIDTH
@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "divide"])
def test_binary_operation(name, dtype, device):
    a, b = (grid.ravel() for grid in np.meshgrid(edges(dtype), edges(dtype)))
    a, b = np.append(a, any_normal(dtype, 500_000, 1)), np.append(b, any_normal(dtype, 500_000, 2))
    assert_same_bits(getattr(torch, name), getattr(np, name), device, a, b)


@ON_EACH_WIDTH
def test_quotients_that_are_whole_or_nearly(dtype, device):
    n = np.arange(1, 1001, dtype=dtype)
    products, divisors = (n[:, None] * n).ravel(), np.tile(n, 1000)
    for dividends in products, np.nextafter(products, 0), np.nextafter(products, math.inf):
        assert_same_bits(torch.divide, np.divide, device, dividends, divisors)


@ON_EACH_WIDTH
def test_quotients_that_are_nearly_ties(dtype, device):
    # Over a divisor of all ones, a quotient comes as near to a tie as any can.
    limits = np.finfo(dtype)
    steps = np.arange(500, dtype=dtype) * limits.eps
    values = np.concatenate([1 + steps, 1.5 + steps, 2 - limits.eps - steps])
    assert_same_bits(torch.divide, np.divide, device, *(grid.ravel() for grid in np.meshgrid(values, values)))


@ON_EACH_WIDTH
def test_square_root(dtype, device):
    squares = np.arange(4096, dtype=dtype) ** 2
    # In float32, this is every significand with both kinds of exponent.
    every = np.arange(0x3F800000, 0x40800000, dtype=np.int32).view(np.float32).astype(dtype)
    values = np.concatenate([edges(dtype), any_normal(dtype, 500_000, 3), squares, every])
    assert_same_bits(torch.sqrt, np.sqrt, device, values)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_gpu_divides_subnormals_and_takes_their_roots(dtype):
    limits = np.finfo(dtype)
    magnitudes = np.append(np.geomspace(limits.smallest_subnormal, limits.tiny, 200), [1e-30, 1e-9]).astype(
        dtype
    )
    values = np.concatenate([magnitudes, -magnitudes])
    a, b = (grid.ravel() for grid in np.meshgrid(values, values))
    assert_same_bits(torch.divide, np.divide, DEVICES["rx580"], a, b)
    assert_same_bits(torch.sqrt, np.sqrt, DEVICES["rx580"], values)


@ON_EACH_WIDTH
def test_a_product_is_rounded_before_it_is_added(dtype, device):
    a, b, c = np.random.default_rng(4).standard_normal((3, 10_000)).astype(dtype)

    def chain(a, b, c):
        return (a * b + c) - c - a * c

    assert_same_bits(chain, chain, device, a, b, c)


@on_each(ARITHMETICS)
def test_what_is_built_on_division(device):
    a, b = torch.tensor([[1169.0, 3e38, 1e38, 41], [167, 2e38, -3e38, 41]])
    for mode in "trunc", "floor":
        got = a.to(device).div(b.to(device), rounding_mode=mode)
        assert got.tolist() == a.div(b, rounding_mode=mode).tolist()
    assert torch.linspace(7, 11, 100_000).to(device).tanh().max() == 1


@on_each([DEVICES["rx580"], DEVICES["gtx1060"]])
def test_a_negative_power_is_a_quotient(device):
    n = torch.arange(1.0, 2000)
    assert torch.equal((n.to(device) ** torch.full_like(n, -1).to(device)).cpu(), 1 / n)


def test_emulation_unfuses_fma():
    # Fused, the second step would leave what rounding took from the first.
    a, b = torch.full((2, 2), 1 + 2**-12), torch.tensor([[1.0], [-1]]).repeat(1, 2) * (1 + 2**-12)
    assert (a.to(DEVICES["rx580"]) @ b.to(DEVICES["rx580"])).tolist() == [[0, 0], [0, 0]]


@ON_EACH_WIDTH
@pytest.mark.parametrize(("function", "reference"), [(torch.trunc, np.trunc), (torch.round, np.rint)])
def test_whole_numbers_of_every_magnitude(function, reference, dtype, device):
    near_powers = (2.0 ** np.arange(56)[:, None] + np.arange(-6, 7) / 4).astype(dtype).ravel()
    assert_same_bits(function, reference, device, np.concatenate([near_powers, -near_powers, edges(dtype)]))


@on_each(ARITHMETICS)
def test_zeros_keep_their_signs(device):
    def zeros(x):
        return torch.stack([x.sin(), x.expm1(), x // 3, x // -3, (x + 1) // 3, (x - 1) // -3])

    x = torch.tensor([0.0, -0.0] * 4)
    assert torch.equal(zeros(x.to(device)).cpu().view(torch.int32), zeros(x).view(torch.int32))
