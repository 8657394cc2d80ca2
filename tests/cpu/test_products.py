"""Sizes on either side of each block's edge. Small integers make every sum exact, so nothing can hide."""

import random

import pytest
import torch

from harness import CPU_DEVICE, scattered, small_integers

# Around the rows of a tile and of a strip, the widths of vectors and panels, and the length of a run of K.
ROWS = 2, 5, 6, 7, 13, 47, 49, 64, 65, 97, 193
COLUMNS = 2, 3, 7, 9, 15, 17, 31, 33, 47, 49, 63, 65, 129, 255, 257, 530
DEPTHS = 1, 2, 3, 15, 17, 255, 256, 257, 320, 321, 513, 1100
FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]


def stored_by_columns(matrix):
    return matrix.mT.contiguous().mT


def assert_exact(got, a, b):
    wide = torch.float64 if a.is_floating_point() else torch.int64
    torch.testing.assert_close(got.cpu(), (a.to(wide) @ b.to(wide)).to(a.dtype), rtol=0, atol=0)


@pytest.mark.parametrize("columns", COLUMNS)
def test_ragged_panels_strips_and_runs_in_every_layout(columns):
    rng = random.Random(columns)
    for rows in ROWS:
        depth = rng.choice(DEPTHS)
        a, b = (small_integers(*shape, dtype=torch.float32) for shape in ([rows, depth], [depth, columns]))
        for left in a, stored_by_columns(a):
            for right in b, stored_by_columns(b):
                assert_exact(left.to(CPU_DEVICE) @ right.to(CPU_DEVICE), a, b)


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS, ids=str)
def test_every_dtype_with_batches_gaps_and_packed_weights(dtype):
    rng = random.Random(str(dtype))
    for seed, depth in enumerate(DEPTHS):
        batch = rng.choice([[], [3]])
        a = small_integers(*batch, rng.choice(ROWS), depth, dtype=dtype)
        b = small_integers(*rng.choice([[], batch]), depth, rng.choice(COLUMNS), dtype=dtype)
        left, right = scattered(a, seed, CPU_DEVICE), scattered(b, 100 + seed, CPU_DEVICE)
        for _ in range(3):
            assert_exact(left @ right, a, b)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_of_full_size_wrap(dtype):
    limits = torch.iinfo(dtype)
    a, b = (torch.randint(limits.min, limits.max, shape, dtype=dtype) for shape in ([13, 301], [301, 35]))
    a[0], b[:, 0], b[:, 1] = limits.max, limits.max, limits.min
    assert_exact(a.to(CPU_DEVICE) @ b.to(CPU_DEVICE), a, b)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("depth", [1025, 9001])
def test_a_sum_in_slices(dtype, depth):
    a, b = small_integers(2, 7, depth, dtype=dtype), small_integers(2, depth, 19, dtype=dtype)
    assert_exact(a.to(CPU_DEVICE) @ b.to(CPU_DEVICE), a, b)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_an_infinity_at_an_edge_reaches_only_its_own_row_and_column(dtype):
    a, b = torch.ones(13, 35, dtype=dtype), torch.ones(35, 19, dtype=dtype)
    a[-1, -1] = b[-1, -1] = torch.inf
    assert_exact(a.to(CPU_DEVICE) @ b.to(CPU_DEVICE), a, b)
