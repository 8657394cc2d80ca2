import pytest
import torch

from harness import DISTINCT_DEVICES, assert_matches_cpu, on_both

SELECTIONS = {
    "rows": lambda x, i: x[i],
    "negative": lambda x, i: x[:, -1 - i],
    "adjacent": lambda x, i: x[:, i[:, None], i],
    "apart": lambda x, i: x[i, :, i],
    "list": lambda x, i: x[[2, 0]],
    "mask": lambda x, i: x[x[:, :, 0] > 0],
    "none": lambda x, i: x[i[:0]],
    "index_select": lambda x, i: x.index_select(1, i),
    "gather": lambda x, i: x.gather(2, i.expand(3, 2, -1)),
    "masked_select": lambda x, i: x.masked_select(x[0] > 0),
    "nonzero": lambda x, i: x.relu().nonzero(),
    "masked_fill": lambda x, i: x.masked_fill(x[0] > 0, -1.5),
    "flip": lambda x, i: x.flip(0, 2),
    "cat": lambda x, i: torch.cat([x, x[:, :0], x[:, 1:]], dim=1),
    "stack": lambda x, i: torch.stack([i, i.int()], dim=1),
}


@pytest.mark.parametrize("name", SELECTIONS)
def test_selection(name):
    assert_matches_cpu(
        SELECTIONS[name], torch.randn(4, 9, 12), torch.tensor([3, 0, 0, 2, 1]), layout=len(name)
    )


@pytest.mark.parametrize("index", [4, -5, 2**40])
@on_both
def test_a_bad_index_reads_nothing_and_names_the_operation(index, device):
    picked = torch.ones(4, device=device)[torch.tensor([1, index], device=device)]
    with pytest.raises(IndexError, match="index: an index was out of range"):
        picked.cpu()
    assert picked.tolist() == [1, 0]


@on_both
def test_a_wild_index_that_all_threads_share_reads_nothing(device):
    picked = torch.ones(4, device=device)[torch.tensor([2**29], device=device)]
    with pytest.raises(IndexError):
        picked.cpu()
    assert picked.tolist() == [0]


@pytest.mark.parametrize("options", [{}, {"padding_idx": 2, "scale_grad_by_freq": True}], ids=str)
def test_an_embedding_sums_the_gradients_of_repeated_rows(options):
    def embed(table, indices):
        return torch.nn.functional.embedding(indices, table, **options)

    indices = torch.randint(7, (3, 50))
    assert_matches_cpu(embed, torch.randn(9, 13), indices, layout=1, gradients=True)
    assert_matches_cpu(
        embed, torch.randn(9, 4).half(), indices.int(), gradients=True, devices=DISTINCT_DEVICES
    )


@on_both
def test_an_embedding_index_equal_to_the_tables_size(device):
    table = torch.nn.Embedding(4, 3).to(device)
    with pytest.raises(IndexError, match="embedding: an index was out of range"):
        table(torch.tensor([1, 4], device=device)).cpu()
    assert torch.equal(table(torch.tensor(3, device=device)), table.weight[3])
