import random

import pytest
import torch

from harness import (
    BOTH,
    DEVICES,
    DISTINCT_DEVICES,
    MATRIX_CARDS,
    MATRIX_TILES,
    PLAIN_TILES,
    VULKAN,
    assert_matches_cpu,
    counting,
    kernels_of,
    on_each,
    pinned_tile,
    scattered,
    seeds,
    small_integers,
)
from pumice import _core

SIZES = (1, 2, 7, 16, 33, 64, 100, 132)


@pytest.mark.parametrize("seed", range(8))
def test_random_shapes_and_layouts(seed):
    rng = random.Random(seed)
    batch, (m, k, n) = rng.choice([[], [3]]), rng.choices(SIZES, k=3)
    assert_matches_cpu(
        torch.matmul, torch.randn(*batch, m, k), torch.randn(*batch, k, n), layout=seed, terms=k
    )


@pytest.mark.parametrize("tile", PLAIN_TILES)
@pytest.mark.parametrize(("m", "k", "n"), [(132, 36, 260), (131, 19, 135)])
def test_every_tile_with_every_transpose(tile, m, k, n):
    with pinned_tile(VULKAN, tile):
        # The gradients multiply by each operand's transpose.
        assert_matches_cpu(
            torch.mm, torch.randn(m, k), torch.randn(k, n), devices=[VULKAN], gradients=True, terms=n
        )


@pytest.mark.parametrize("tile", MATRIX_TILES)
@pytest.mark.parametrize(("m", "k", "n"), [(132, 64, 140), (131, 43, 135)])
def test_every_matrix_tile_with_every_transpose(tile, m, k, n):
    a, b = small_integers(m, k, dtype=torch.float16), small_integers(k, n, dtype=torch.float16)
    with pinned_tile(VULKAN, tile):
        assert_matches_cpu(torch.mm, a, b, devices=[VULKAN], gradients=True)


@on_each([*MATRIX_CARDS, DEVICES["rx6800"]])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.int8], ids=str)
@pytest.mark.parametrize("seed", seeds(1, 6))
def test_narrow_products_on_each_card(device, dtype, seed):
    rng = random.Random(f"{device} {dtype} {seed}")
    m, k, n = rng.choices([24, 44, 131, 136], k=3)
    a, b = small_integers(2, m, k, dtype=dtype), small_integers(2, k, n, dtype=dtype)
    with pinned_tile(device, rng.choice(MATRIX_TILES if device in MATRIX_CARDS else PLAIN_TILES[:5])):
        assert_matches_cpu(torch.bmm, a, b, devices=[device], gradients=True, layout=rng.choice([None, seed]))


def test_matrix_units_are_the_default_where_they_are_fast_and_sum_in_float32():
    # In float16, a sum of ones would stop at 2,048.
    ones = torch.ones(3, 40, 5000, dtype=torch.float16)
    assert_matches_cpu(
        lambda a, c: torch.baddbmm(c, a, a.mT), ones, ones[0, 0, :40] * 4, devices=[DEVICES["rtx4090"]]
    )

    for name in "rtx4090", "gtx1060":
        index, a = DEVICES[name].index, ones.to(DEVICES[name])
        (candidates,) = _core.survey(index, lambda a=a: a @ a.mT).values()
        assert candidates[0].startswith("matrix") == (name == "rtx4090")


def test_a_long_sum_is_split():
    a, b = torch.randn(2, 5, 20_001), torch.randn(2, 20_001, 6)
    assert_matches_cpu(lambda a, b, c: torch.baddbmm(c, a, b).relu(), a, b, torch.randn(6), terms=20_001)
    a, b = a.to(VULKAN), b.to(VULKAN)
    with counting(VULKAN) as moved:
        product = a @ b
    assert (moved["dispatches"], moved["split_sums"]) == (2, 1)
    assert product.shape == (2, 5, 6)


@pytest.mark.parametrize(("m", "k", "n"), [(0, 3, 4), (3, 0, 4), (3, 4, 0)])
def test_empty_operands(m, k, n):
    assert_matches_cpu(torch.addmm, torch.randn(n), torch.randn(m, k), torch.randn(k, n), gradients=True)


def test_scaled_sums():
    c, a, b = torch.randn(9, 1), torch.randn(9, 20), torch.randn(20, 12)
    assert_matches_cpu(lambda c, a, b: torch.addmm(c, a, b, beta=0.5, alpha=-2), c, a, b, terms=80)
    assert_matches_cpu(
        lambda c, a, b: torch.addmm(c * torch.nan, a, b, beta=0), c, a, b, devices=BOTH, terms=20
    )


def test_vectors():
    def products(c, matrix, vector):
        return torch.addmv(c, matrix, vector, alpha=2), matrix @ vector, vector @ vector

    assert_matches_cpu(products, torch.randn(7), torch.randn(7, 33), torch.randn(33), layout=1, terms=132)


@pytest.mark.parametrize(
    ("a", "b"), [([1, 300], [300, 20]), ([3, 20, 7], [3, 7, 1]), ([2, 1, 5000], [5000, 1])]
)
@pytest.mark.parametrize("layout", [None, 2])
def test_a_matrix_times_a_vector_is_a_reduction(a, b, layout):
    a, b = torch.randn(a), torch.randn(b)
    assert_matches_cpu(torch.matmul, a, b, layout=layout, devices=DISTINCT_DEVICES, terms=a.size(-1))
    for device in BOTH:
        a, b = a.to(device), b.to(device)
        assert set(kernels_of(lambda a=a, b=b: (a @ b).relu(), device)) == {"reduce"}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.int64, torch.float64])
def test_other_dtypes(dtype):
    a, b = torch.randint(-9, 9, (2, 20, 300)).to(dtype)
    devices = [*BOTH, DEVICES["rtx4090"]] if dtype == torch.float64 else DISTINCT_DEVICES
    assert_matches_cpu(lambda a, b: a @ b.T, a, b, devices=[*devices, DEVICES["dozen"]])


@on_each(DISTINCT_DEVICES)
def test_out_may_be_strided_or_an_operand(device):
    a, b = torch.randn(2, 36, 36)
    out = scattered(torch.zeros(36, 36), 5, device)
    torch.mm(a.to(device), b.to(device), out=out)
    torch.testing.assert_close(out.cpu(), a @ b, atol=2e-5, rtol=0)
    whole = torch.empty(0, device=device).set_(out.untyped_storage()).cpu()
    assert whole.isnan().sum() == whole.numel() - out.numel()

    both = a.to(device)
    torch.mm(both, both, out=both)
    torch.testing.assert_close(both.cpu(), a @ a, atol=2e-5, rtol=0)
