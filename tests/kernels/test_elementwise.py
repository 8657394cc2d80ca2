import math
import random

import pytest
import torch
import torch.nn.functional as F

from harness import (
    ARITHMETICS,
    BOTH,
    DEVICES,
    DISTINCT_DEVICES,
    EVERY_DEVICE,
    assert_matches_cpu,
    on_both,
    on_each,
    random_shape,
    scattered,
)

SPECIAL = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -2.5,
    3.0,
    -3.0,
    1e-30,
    1e-7,
    88.0,
    -104.0,
    1e10,
    3e38,
    math.inf,
    -math.inf,
    math.nan,
]
DTYPES = [
    torch.bool,
    torch.uint8,
    torch.int8,
    torch.int16,
    torch.int32,
    torch.int64,
    torch.float16,
    torch.bfloat16,
    torch.float32,
]

FUNCTIONS = [
    "neg",
    "abs",
    "sign",
    "floor",
    "ceil",
    "round",
    "trunc",
    "frac",
    "reciprocal",
    "sqrt",
    "rsqrt",
    "exp",
    "expm1",
    "log",
    "log1p",
    "log2",
    "log10",
    "sin",
    "cos",
    "tan",
    "tanh",
    "erf",
    "sigmoid",
    "relu",
    "isnan",
    "isfinite",
    "logical_not",
]
BINARY = [
    "add",
    "sub",
    "mul",
    "div",
    "fmod",
    "remainder",
    "maximum",
    "minimum",
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
    "logical_and",
    "logical_or",
    "logical_xor",
]
ACTIVATIONS = {
    "relu": F.relu,
    "relu6": F.relu6,
    "leaky_relu": lambda x: F.leaky_relu(x, 0.2),
    "threshold": lambda x: F.threshold(x, 0.3, -1.0),
    "elu": lambda x: F.elu(x, 1.5),
    "selu_": lambda x: F.selu(x * 1, inplace=True),
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "silu": F.silu,
    "sigmoid": torch.sigmoid,
    "logsigmoid": F.logsigmoid,
    "tanh": torch.tanh,
    "softplus": lambda x: F.softplus(x, 2, 5),
    "hardsigmoid": F.hardsigmoid,
    "hardswish": F.hardswish,
    "clamp": lambda x: x.clamp(-1, 2),
    "powers": lambda x: x**2 + (x * x + 1) ** -0.5 + (x.abs() + 1) ** 0.3 + 1.5**x,
}


def every_magnitude(count):
    return torch.randn(count) * 10 ** torch.empty(count).uniform_(-12, 12)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_over_the_whole_range(name):
    values = torch.cat([torch.tensor(SPECIAL), every_magnitude(2000), torch.linspace(-90, 90, 2003)])
    assert_matches_cpu(getattr(torch, name), values, devices=ARITHMETICS)


@pytest.mark.parametrize("name", ["expm1", "log1p", "tanh", "erf", "sin"])
@on_each(ARITHMETICS)
def test_function_keeps_its_relative_accuracy_near_zero(name, device):
    values = torch.logspace(-30, -0.5, 500) * torch.tensor([1, -1]).repeat(250)
    function = getattr(torch, name)
    torch.testing.assert_close(
        function(values.to(device)).cpu(), function(values.double()).float(), atol=0, rtol=1.3e-6
    )


@pytest.mark.parametrize("name", BINARY)
def test_binary_operation_on_all_pairs(name):
    values = torch.cat([torch.tensor(SPECIAL), 10 * torch.randn(43)])
    assert_matches_cpu(getattr(torch, name), values[:, None], values, devices=ARITHMETICS)


def test_power_follows_c():
    values = torch.tensor([0.0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 1.7, -7, math.inf, -math.inf, math.nan])
    assert_matches_cpu(torch.pow, values[:, None], values, devices=ARITHMETICS)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation_and_its_gradient(name):
    assert_matches_cpu(ACTIVATIONS[name], 3 * torch.randn(257), devices=BOTH, gradients=True)


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8, torch.int32, torch.int64, torch.float32])
def test_rounded_division_has_pythons_signs(dtype):
    a = torch.arange(-20, 21).to(dtype)[:, None]
    b = torch.tensor([-7, -2, -1, 1, 3, 5]).to(dtype)
    assert_matches_cpu(
        lambda a, b: (a // b, a % b, a.fmod(b), a.div(b, rounding_mode="trunc")), a, b, devices=ARITHMETICS
    )


def test_integers_wrap_and_keep_all_their_bits():
    wide = torch.tensor([2**62 + 1, -(2**53) - 1, 7, 0])
    assert_matches_cpu(lambda x: (x + 1, x * 3, ~x & (x | 5) ^ 9, x.abs() ** 2), wide, devices=BOTH)
    narrow = torch.tensor([200, 100, 255], dtype=torch.uint8)
    assert_matches_cpu(lambda x: ((x + x) // 3, -x > 60), narrow, devices=DISTINCT_DEVICES)
    assert_matches_cpu(torch.pow, torch.arange(-3, 4)[:, None], torch.arange(-2, 9), devices=BOTH)


@pytest.mark.parametrize("seed", range(12))
def test_broadcasting_on_random_layouts(seed):
    rng = random.Random(seed)
    shape = random_shape(
        rng, rng.randint(0, 5), sizes=(0, 1, 3, 4, 4, 7, 8) if seed < 3 else (1, 3, 4, 4, 7, 8)
    )
    inputs = [
        torch.randn([rng.choice([1, size, size]) for size in shape][rng.randint(0, 1) :]) for _ in range(3)
    ]
    assert_matches_cpu(
        lambda a, b, c: torch.where(a > 0, a.lerp(b, 0.3), b.addcmul(a, c)), *inputs, layout=seed
    )


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_strided_write_leaves_its_neighbours_alone(dtype):
    source = torch.randint(0, 100, (5, 12)).to(dtype)
    for device in DISTINCT_DEVICES:
        for region in [(slice(1, 6), slice(4, 16)), (slice(0, 10, 2), slice(1, 13))]:
            expected = torch.ones(10, 16, dtype=dtype)
            actual = expected.to(device)
            expected[region] = source
            actual[region] = scattered(source, 3, device)
            assert torch.equal(actual.cpu(), expected)


@pytest.mark.parametrize("source", DTYPES)
@on_both
def test_conversions(source, device):
    values = torch.tensor([0, 1, 2.5, 3.5, 100.25, 127, 0.75]).to(source)
    converted = [values.to(device).to(target) for target in DTYPES]
    for actual, target in zip(converted, DTYPES, strict=True):
        assert torch.equal(actual.cpu(), values.to(target))


def test_float64_arithmetic():
    x = torch.randn(9, dtype=torch.float64)
    assert_matches_cpu(
        lambda x: ((x * 1e-9 + 1) / 3).abs().sqrt().max(x), x, devices=[*BOTH, DEVICES["gtx1060"]]
    )


def test_a_grid_past_65535_groups():
    count = 65_600 * 2048 + 4
    for device in [*BOTH, DEVICES["rx580"]]:
        ones = torch.ones(count, dtype=torch.uint8, device=device)
        assert torch.equal(ones.cpu(), torch.ones(1, dtype=torch.uint8).expand(count))


@on_each(EVERY_DEVICE)
def test_fills(device):
    for make in [
        lambda device: torch.arange(3, 50, 4, device=device),
        lambda device: torch.arange(0, 1, 0.1, device=device),
        lambda device: torch.eye(3, 5, device=device),
        lambda device: torch.full((2, 3), 2**40 + 1, device=device),
        lambda device: torch.full((3,), 0.1, dtype=torch.float64, device=device),
        lambda device: torch.ones(2, 4, 5, device=device).tril(1).triu(-1),
    ]:
        torch.testing.assert_close(make(device).cpu(), make("cpu"))
