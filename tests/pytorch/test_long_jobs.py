"""Long loops cost no more than their length, in plans and in memory."""

import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

import pumice
from harness import BOTH, DEVICES, assert_matches_cpu, counting, on_both, on_each


def assign_columns(pieces):
    out = pieces[0].new_zeros(len(pieces[0]), len(pieces), 3)
    for step, piece in enumerate(pieces):
        out[:, step] = piece
    return out


@pytest.mark.parametrize(
    "join",
    [
        lambda pieces: torch.stack(pieces, 1),
        lambda pieces: torch.cat(pieces, 1),
        assign_columns,
        pad_sequence,
    ],
    ids=["stack", "cat", "assign", "pad_sequence"],
)
def test_thousands_of_pieces_interleave_in_one_storage(join):
    assert_matches_cpu(lambda x: join([piece * 2 for piece in x]), torch.randn(3200, 2, 3), devices=BOTH)


def keep_states(cell, x, state):
    return torch.stack([state := cell(x[:, step], state) for step in range(x.size(1))])


def assign_states(cell, x, state):
    out = x.new_empty(x.size(1), *state.shape)
    for step, inputs in enumerate(x.unbind(1)):
        out[step] = state = cell(inputs, state)
    return out


def both_ways(cell, x, state):
    for step in range(x.size(1)):
        state = cell(x[:, step] + x[:, -1 - step], state)
    return state


@on_both
@pytest.mark.parametrize("unroll", [keep_states, assign_states, both_ways])
def test_an_unrolled_cell_makes_few_plans_and_finds_them_again(unroll, device):
    cell, x = torch.nn.GRUCell(8, 8), torch.randn(2, 600, 8)

    def gradient(x):
        x = x.detach().requires_grad_()
        return torch.autograd.grad(unroll(cell.to(x.device), x, x.new_zeros(2, 8)).sum(), x)[0].cpu()

    expected, placed = gradient(x), x.to(device)
    with counting(device) as first:
        torch.testing.assert_close(gradient(placed), expected, atol=1e-4, rtol=1e-4)
    with counting(device) as second:
        gradient(placed)
    assert first["plans"] < first["submits"] / 3
    assert second["plans"] == 0


@on_both
def test_a_cache_that_is_written_further_on_and_read_whole_needs_no_new_plan(device):
    cache, rows = torch.zeros(4, 32, 8, device=device), torch.randn(32, 4, 8)
    placed, plans = rows.to(device), []
    for step in range(32):
        with counting(device) as moved:
            cache[:, step] = placed[step]
            total = cache.sum(1)
        torch.testing.assert_close(total.cpu(), rows[: step + 1].sum(0))
        plans.append(moved["plans"])
    assert sum(plans[2:]) == 0


INDEXED = {
    "gather": lambda x, labels: x.gather(1, labels[:, None]),
    "index": lambda x, labels: x[labels],
    "scatter": lambda x, labels: x.scatter_(1, labels[:, None], 1),
    "sum by index": lambda x, labels: x.index_add_(0, labels, x.clone()),
    "roll": lambda x, _: x.roll(1, 1),
    "loss": torch.nn.functional.nll_loss,
}


@on_both
@pytest.mark.parametrize("operation", INDEXED.values(), ids=INDEXED)
def test_indexing_the_next_slice_needs_no_new_plan(operation, device):
    x, labels = torch.randn(4, 12, 8), torch.tensor([3, 0, 0, 2])
    placed, placed_labels, plans = x.to(device), labels.to(device), []
    for step in range(12):
        with counting(device) as moved:
            result = operation(placed[:, step], placed_labels)
        torch.testing.assert_close(result.cpu(), operation(x[:, step], labels))
        plans.append(moved["plans"])
    assert sum(plans[2:]) == 0


@on_both
def test_rows_picked_at_random_need_no_new_plan(device):
    data = torch.randn(100, 8)
    placed, plans = data.to(device), []
    for picked in torch.randperm(100).view(10, 10).tolist():
        with counting(device) as moved:
            batch = torch.stack([placed[row] for row in picked])
        assert torch.equal(batch.cpu(), data[picked])
        plans.append(moved["plans"])
    assert sum(plans[1:]) == 0


@on_both
def test_slices_that_move_give_the_same_results_through_remembered_plans(device):
    expected = torch.arange(96)
    actual = expected.to(device)
    with counting(device) as moved:
        for starts in torch.randint(0, 11, (400, 3)).mul(8).tolist():
            for x in expected, actual:
                first, second, third = (x[start : start + 16] for start in starts)
                first.copy_(second * 3 % 101)
                third.add_(first.clone())
            assert torch.equal(actual.cpu(), expected)
    assert moved["plans"] < 200


@on_each([*BOTH, DEVICES["uhd620"], DEVICES["gtx1060"]])
def test_uploads_that_only_queued_work_holds_end_a_window(device):
    batch, total = torch.ones(8, 3, 256, 256), torch.zeros(3, device=device)
    torch.pumice.synchronize(device)
    pumice.reset_stats()
    before = pumice.stats()["device_bytes"]
    for _ in range(60):
        total += batch.to(device)[:, :, 0, 0].mean(0)
    assert total.tolist() == [60] * 3
    assert pumice.stats()["peak_device_bytes"] - before < 16 * batch.nbytes


@on_both
def test_uploads_that_the_program_holds_do_not(device):
    # In the first round, a batch may also end to wait for a compile.
    for _ in range(2):
        with counting(device) as moved:
            kept, firsts = [], []
            for _ in range(12):
                kept.append(torch.ones(2**21).to(device))
                firsts.append(kept[-1][0] + 1)
    assert moved["submits"] == 1
