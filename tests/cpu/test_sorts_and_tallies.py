"""Each way of sorting a row, and each way of applying updates that collide. All are exact."""

import pytest
import torch

from harness import CPU_DEVICE, kernels_of, scattered

DTYPES = [torch.float32, torch.float64, torch.int32, torch.int64]


def with_extremes(dtype, *shape):
    if dtype.is_floating_point:
        tiny = torch.finfo(dtype).smallest_normal / 2
        extremes = [0.0, -0.0, tiny, -tiny, torch.inf, -torch.inf, torch.nan, -torch.nan]
        usual = torch.randn(shape, dtype=dtype)
    else:
        limits = torch.iinfo(dtype)
        extremes = [0, -1, 1, limits.min, limits.max]
        usual = torch.randint(limits.min, limits.max, shape, dtype=dtype)
    return usual.where(
        torch.rand(shape) < 0.7, torch.tensor(extremes, dtype=dtype)[torch.randint(len(extremes), shape)]
    )


def assert_identical(result, expected):
    torch.testing.assert_close(result.cpu(), expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dtype", [*DTYPES, torch.float16, torch.int8])
@pytest.mark.parametrize(("rows", "length"), [(700, 7), (45, 95), (45, 96), (2, 5000)])
def test_whole_rows_and_their_first_few(rows, length, dtype):
    x = with_extremes(dtype, rows, length)
    placed = scattered(x, length, CPU_DEVICE)
    for descending in False, True:
        expected = x.sort(descending=descending, stable=True)
        for result, wanted in zip(placed.sort(descending=descending, stable=True), expected, strict=True):
            assert_identical(result, wanted)
        for count in 1, length // 32, length // 2:
            for result, wanted in zip(placed.topk(count, largest=descending), expected, strict=True):
                assert_identical(result, wanted[:, :count])


def test_a_sort_keeps_the_sign_of_zero():
    zeros = torch.tensor([0.0, -0.0] * 100)
    assert_identical(zeros.to(CPU_DEVICE).sort(stable=True).values.signbit(), zeros.signbit())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("reduction", ["sum", "prod", "amax", "amin"])
@pytest.mark.parametrize(("size", "updates", "family"), [(37, 2500, "tally"), (9000, 20, "scatter")])
def test_updates_are_applied_in_order_and_leave_the_gaps(size, updates, family, reduction, dtype):
    whole, values = with_extremes(dtype, size, 4), with_extremes(dtype, updates, 2)
    if dtype.is_floating_point:
        values = values.where(values.isfinite() | (torch.rand(updates, 2) < 0.01), 1)
    index = torch.randint(min(size, updates // 2), [updates, 2])

    def update(whole, index, values):
        whole[:, 1::2].scatter_reduce_(0, index, values, reduction)
        return whole

    placed = [x.to(CPU_DEVICE) for x in (whole, index, values)]
    assert family in kernels_of(lambda: update(*placed), CPU_DEVICE)
    assert_identical(placed[0], update(whole, index, values))
