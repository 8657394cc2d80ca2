import random
from functools import partial

import pytest
import torch
import torch.nn.functional as F

from harness import BOTH, assert_matches_cpu, random_shape


def random_pooling(rng):
    window = rng.choices([1, 2, 3, 4], k=2)
    options = {
        "kernel_size": window,
        "stride": rng.choices([1, 2, 3], k=2),
        "padding": [rng.randint(0, size // 2) for size in window],
        "ceil_mode": rng.random() < 0.5,
    }
    return torch.randn(
        *random_shape(rng, rng.randint(1, 2), sizes=(1, 3, 4)), *rng.choices([7, 8, 13], k=2)
    ), options


@pytest.mark.parametrize("seed", range(6))
def test_max(seed):
    rng = random.Random(seed)
    x, options = random_pooling(rng)
    pool = partial(F.max_pool2d, dilation=rng.choice([1, 2]), return_indices=True, **options)
    # After a ReLU many windows hold ties.
    assert_matches_cpu(pool, x.relu(), layout=seed, gradients=True)


def test_max_of_nan_and_infinity():
    x = torch.tensor([torch.nan, -torch.inf, -torch.inf, -torch.inf, 1])[torch.randint(5, (2, 8, 8))]
    assert_matches_cpu(
        partial(F.max_pool2d, kernel_size=2, padding=1, return_indices=True),
        x,
        devices=BOTH,
        gradients=True,
    )


@pytest.mark.parametrize("seed", range(6))
def test_average(seed):
    rng = random.Random(seed)
    x, options = random_pooling(rng)
    pool = partial(
        F.avg_pool2d, count_include_pad=seed % 2 == 0, divisor_override=3 if seed == 5 else None, **options
    )
    assert_matches_cpu(pool, x, layout=seed, gradients=True)


@pytest.mark.parametrize("size", [(1, 1), (3, 4), (7, 5), (11, 23)])
def test_adaptive_average(size):
    assert_matches_cpu(
        partial(F.adaptive_avg_pool2d, output_size=size),
        torch.randn(2, 4, 7, 10),
        layout=size[0],
        gradients=True,
    )


def test_adaptive_average_in_three_dimensions():
    assert_matches_cpu(
        partial(F.adaptive_avg_pool3d, output_size=(2, 3, 4)),
        torch.randn(2, 5, 4, 7),
        devices=BOTH,
        gradients=True,
    )


def test_an_empty_batch():
    assert_matches_cpu(
        lambda x: F.max_pool2d(x, 2) + F.avg_pool2d(x, 2), torch.randn(0, 3, 4, 4), gradients=True
    )
