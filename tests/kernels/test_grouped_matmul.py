import pytest
import torch

from harness import BOTH, DEVICES, counting, on_each, results_of, small_integers


@on_each([*BOTH, DEVICES["rx7900"]])
@pytest.mark.parametrize(
    ("first", "second", "ends", "dtype"),
    [
        ((72, 16), (4, 16, 24), [3, 3, 56, 72], torch.float32),
        ((8, 16), (6, 16, 8), [0, 1, 1, 5, 8, 8], torch.bfloat16),
        ((3, 8, 16), (16, 40), [17, 18, 40], torch.bfloat16),
        ((3, 8, 16), (3, 16, 8), None, torch.float32),
    ],
    ids=["rows", "few rows", "columns", "batches"],
)
def test_it_matches_the_cpu_and_never_waits(device, first, second, ends, dtype):
    operands = small_integers(*first, dtype=dtype), small_integers(*second, dtype=dtype)

    def results_on(place):
        offsets = ends and torch.tensor(ends, dtype=torch.int32).to(place)
        placed = [x.to(place, copy=True) for x in operands]
        return results_of(lambda a, b: torch._grouped_mm(a, b, offsets), placed, differentiate=True)

    with counting(device) as moved:
        results = results_on(device)
    assert moved["host_reads"] == 0
    torch.testing.assert_close(results, results_on("cpu"), rtol=0, atol=0, check_device=False)


@on_each(BOTH)
@pytest.mark.parametrize("rows", [4, 40])
def test_wild_offsets_touch_nothing_outside(device, rows):
    a, b = torch.ones(rows, 8, device=device), torch.ones(3, 8, 4, device=device)
    ends = torch.tensor([2, 2**31 - 1, -(2**31)], dtype=torch.int32, device=device)
    assert torch._grouped_mm(a, b, ends)[:2].tolist() == [[8] * 4] * 2
