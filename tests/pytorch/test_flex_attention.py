"""`flex_attention`, against the formula in its documentation, in float64 on PyTorch's CPU."""

import pytest
import torch
from torch.nn.attention.flex_attention import AuxRequest, BlockMask, create_block_mask, flex_attention

import pumice
from harness import DEVICE, on_either
from pumice.torch import flex_attention as ours

QUERIES, KEYS, BLOCK = 37, 45, 8


def by_the_formula(query, key, value, score_mod, is_seen):
    key, value = (x.repeat_interleave(query.size(1) // x.size(1), 1) for x in (key, value))
    scores = query @ key.mT / query.size(-1) ** 0.5
    places = torch.meshgrid([torch.arange(size) for size in scores.shape], indexing="ij")
    scores = score_mod(scores, *places) if score_mod else scores
    hidden = ~is_seen(*places) if is_seen else torch.zeros_like(scores, dtype=torch.bool)
    is_blind = hidden.all(-1)
    scores = scores.masked_fill(hidden & ~is_blind[..., None], -torch.inf)
    return scores.softmax(-1) @ value * ~is_blind[..., None], scores.logsumexp(-1).masked_fill(
        is_blind, -torch.inf
    )


def operands():
    """Grouped heads, and a table for `score_mod` to learn."""
    shapes = (2, 4, QUERIES, 8), (2, 2, KEYS, 8), (2, 2, KEYS, 6), (4, QUERIES + KEYS)
    return [torch.randn(shape) for shape in shapes]


def capped_and_biased(table):
    return lambda score, b, h, q, k: (score / 3).tanh() * 3 + table[h, q - k + KEYS]


def causal(b, h, q, k):
    return q >= k


def window(b, h, q, k):
    """It differs by batch and head, and the first queries see nothing."""
    return (q - k > 10) & (q - k < 14 + b + h)


def with_gradients(results, inputs):
    loss = sum((x.nan_to_num(neginf=0) * torch.arange(x.size(-1)).to(x).cos()).sum() for x in results)
    found = *results, *torch.autograd.grad(loss, inputs, materialize_grads=True)
    return [x.detach().cpu().float() for x in found]


@on_either
@pytest.mark.parametrize("in_pieces", [False, True])
@pytest.mark.parametrize("mask_mod", [None, causal, window])
@pytest.mark.parametrize("modifies", [False, True])
def test_results_and_gradients(modifies, mask_mod, in_pieces, device, monkeypatch):
    if in_pieces:
        monkeypatch.setattr(ours, "SCORES_AT_ONCE", 1)
        monkeypatch.setattr(ours, "FEWEST_QUERIES", 16)
    inputs = operands()
    *wide, table = exact = [x.double().requires_grad_() for x in inputs]
    expected = by_the_formula(*wide, modifies and capped_and_biased(table), mask_mod)

    *tensors, table = placed = [x.to(device).requires_grad_() for x in inputs]
    blocks = mask_mod and create_block_mask(mask_mod, 2, 4, QUERIES, KEYS, device, BLOCK)
    if modifies:
        results = flex_attention(*tensors, capped_and_biased(table), blocks, enable_gqa=True, return_lse=True)
    else:
        results, expected = [flex_attention(*tensors, block_mask=blocks, enable_gqa=True)], expected[:1]
    torch.testing.assert_close(
        with_gradients(results, placed), with_gradients(expected, exact), rtol=1e-5, atol=2e-5
    )


def test_only_the_listed_blocks_are_seen():
    query, key, value = torch.randn(3, 1, 2, 16, 4)
    counts, indices = (
        torch.ones(1, 1, 2, dtype=torch.int),
        torch.tensor([[[[1, 0], [0, 1]]]], dtype=torch.int),
    )
    blocks = BlockMask.from_kv_blocks(counts.to(DEVICE), indices.to(DEVICE), BLOCK_SIZE=8)
    output, extras = flex_attention(
        *(x.to(DEVICE) for x in (query, key, value)),
        block_mask=blocks,
        return_aux=AuxRequest(max_scores=True),
    )
    torch.testing.assert_close(
        output.cpu(), by_the_formula(query, key, value, None, lambda b, h, q, k: q // 8 != k // 8)[0]
    )
    torch.testing.assert_close(
        extras.max_scores[..., :8].cpu(), (query[:, :, :8] @ key[:, :, 8:].mT).amax(-1) / 2
    )
    assert extras.lse is None


def test_blocks_that_are_not_listed_cost_nothing(monkeypatch):
    monkeypatch.setattr(ours, "SCORES_AT_ONCE", 1)
    x = torch.randn(1, 1, 1024, 8).to(DEVICE)
    blocks = create_block_mask(lambda b, h, q, k: q // 128 == k // 128, None, None, 1024, 1024, DEVICE)

    def work(blocks):
        with pumice.profile() as taken:
            _kept = flex_attention(x, x, x, lambda score, *_: score * 2, blocks)
        return sum(run.flops for run in taken.runs if run.kernel == "matmul")

    assert work(blocks) * 8 == work(None)


@pytest.mark.parametrize(
    "backend", ["inductor", *(pytest.param(x, marks=pytest.mark.conformance) for x in ("eager", "aot_eager"))]
)
def test_it_compiles(backend):
    *inputs, _ = operands()
    exact, placed = ([x.to(each).requires_grad_() for x in inputs] for each in (torch.double, DEVICE))
    blocks = create_block_mask(causal, None, None, QUERIES, KEYS, DEVICE)

    def alibi(score, b, h, q, k):
        return score + (k - q) / (h + 2)

    output = torch.compile(flex_attention, backend=backend)(*placed, alibi, blocks, enable_gqa=True)
    expected = by_the_formula(*exact, alibi, causal)[:1]
    torch.testing.assert_close(
        with_gradients([output], placed), with_gradients(expected, exact), rtol=1e-5, atol=2e-5
    )


def test_it_follows_autocast():
    x = torch.randn(1, 2, 5, 8).to(DEVICE)
    with torch.autocast("pumice", torch.bfloat16):
        output, extras = flex_attention(x, x, x, return_aux=AuxRequest(lse=True))
    assert (output.dtype, extras.lse.dtype) == (torch.bfloat16, torch.float32)


def test_mistakes_are_named():
    query, key, value, _ = (x.to(DEVICE) for x in operands())
    with pytest.raises(ValueError, match="enable_gqa=False"):
        flex_attention(query, key, value)
    with pytest.raises(ValueError, match="block_mask was created for"):
        flex_attention(key, key, value, block_mask=create_block_mask(causal, None, None, 8, 8, DEVICE))
