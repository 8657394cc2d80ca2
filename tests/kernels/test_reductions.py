import math
import random

import pytest
import torch

from harness import BOTH, DISTINCT_DEVICES, assert_matches_cpu, on_both, random_shape

LONG_SHAPES = [((300_001,), 0), ((3, 70_000), 1), ((70_000, 8), 0), ((9_000, 3), 0), ((2_000, 130), 1)]


@pytest.mark.parametrize("seed", range(8))
def test_random_shapes_and_layouts(seed):
    rng = random.Random(seed)
    shape = random_shape(rng, rng.randint(1, 4), sizes=(1, 2, 4, 5, 16, 37))
    dims, keep = rng.sample(range(len(shape)), rng.randint(1, len(shape))), rng.random() < 0.5

    def reductions(x):
        return (
            x.sum(dims, keep),
            x.amax(dims, keep),
            *x.min(dims[0], keep),
            *torch.var_mean(x, dims, correction=0),
        )

    assert_matches_cpu(reductions, torch.randn(shape), layout=seed, terms=math.prod(shape))


@pytest.mark.parametrize(("shape", "dim"), LONG_SHAPES)
def test_long_rows_and_columns(shape, dim):
    assert_matches_cpu(lambda x: (x.mean(dim), x.argmax(dim)), torch.randn(shape))


def test_a_million_ones_sum_exactly():
    for device in DISTINCT_DEVICES:
        assert torch.ones(1_000_000, device=device).sum().item() == 1_000_000


@on_both
def test_variance_survives_a_large_mean(device):
    x = 1000 + torch.randn(50_000)
    torch.testing.assert_close(x.to(device).var().cpu().double(), x.double().var(), rtol=1e-4, atol=0)


def test_the_other_reducers():
    def reductions(x):
        norms = [torch.linalg.vector_norm(x, order, dim=1) for order in (2, 0, 1, 3, math.inf, -math.inf)]
        return (
            x.prod(1),
            x.std(0),
            x.max(),
            x.amin(0),
            x.argmin(),
            (x > 1).any(1),
            (x > -2).all(),
            x.count_nonzero(),
            *norms,
        )

    assert_matches_cpu(reductions, torch.randn(6, 9), devices=DISTINCT_DEVICES)


def test_integers_are_summed_in_64_bits():
    x = torch.tensor([[100, 100, 100], [-128, 5, 7]], dtype=torch.int8)
    assert_matches_cpu(
        lambda x: (x.sum(1), x.prod(), x.amin(1), (x > 0).sum(), (x.long() * 2**40).max()),
        x,
        devices=DISTINCT_DEVICES,
    )


def test_nan_wins_and_ties_go_to_the_first():
    x = torch.zeros(4, 200)
    x[1, [70, 150]] = torch.nan
    x[2, [33, 34, 180]] = 5
    x[3] = -torch.inf
    assert_matches_cpu(lambda x: (*x.max(1), *x.min(1), x.amax(1), x.sum(1)), x, devices=DISTINCT_DEVICES)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), ()])
def test_empty_and_scalar_inputs(shape):
    assert_matches_cpu(
        lambda x: (x.sum(0), x.mean(0), x.prod(0), x.all(), x.any(0), x.softmax(0), x.cumsum(0)),
        torch.randn(shape),
    )


@pytest.mark.parametrize("function", [torch.softmax, torch.log_softmax])
@pytest.mark.parametrize("seed", range(4))
def test_softmax(function, seed):
    rng = random.Random(seed)
    shape = random_shape(rng, 3, sizes=(1, 4, 10, 67))
    dim = rng.randrange(3)
    assert_matches_cpu(
        lambda x: function(x, dim), 3 * torch.randn(shape), layout=seed, gradients=True, terms=4 * shape[dim]
    )


def test_softmax_of_a_row_too_long_for_one_group():
    assert_matches_cpu(lambda x: x.log_softmax(1), torch.randn(2, 100_000))


def test_softmax_of_extremes():
    inf = math.inf
    x = torch.tensor([[1000, 999, -1000], [-inf, 0, -inf], [-inf, -inf, -inf], [inf, 0, 0], [math.nan, 0, 1]])
    assert_matches_cpu(lambda x: (x.softmax(1), x.log_softmax(1)), x, devices=BOTH)


@pytest.mark.parametrize(("shape", "dim"), [((5, 7, 3), 1), ((2, 1000), 1), ((40_001,), 0), ((300, 4), 0)])
def test_running_sums(shape, dim):
    assert_matches_cpu(lambda x: x.cumsum(dim), torch.randint(-5, 9, shape, dtype=torch.int8), layout=dim)


def test_running_products():
    signs_and_halves = torch.tensor([1, -1, 2, 0.5]).repeat(150)
    assert_matches_cpu(lambda x: x.cumprod(0), signs_and_halves, devices=BOTH)
