"""Jagged nested tensors, against the same layer on each sequence alone, on PyTorch's CPU."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from harness import DEVICE, on_either

LENGTHS, OTHER_LENGTHS = [3, 7, 1, 5], [6, 2, 4, 5]


def jagged(values, lengths):
    offsets = torch.tensor([0, *lengths], device=values.device).cumsum(0)
    return torch.nested.nested_tensor_from_jagged(values, offsets)


def assert_matches_each_alone(layer, lengths, device):
    """`layer` is a module or a function. It takes an input of (batch, position, 12) for each of `lengths`."""
    inputs = [torch.randn(sum(each), 12, requires_grad=True) for each in lengths]
    pieces = zip(*(x.split(each) for x, each in zip(inputs, lengths, strict=True)), strict=True)
    expected = torch.cat([layer(*(x[None] for x in sequences))[0] for sequences in pieces])

    placed = [x.detach().to(device).requires_grad_() for x in inputs]
    layer = copy.deepcopy(layer).to(device) if isinstance(layer, nn.Module) else layer
    result = layer(*map(jagged, placed, lengths)).values()
    seed = torch.randn_like(expected)
    got = result, *torch.autograd.grad(result, placed, seed.to(device))
    torch.testing.assert_close(
        [x.cpu() for x in got], [expected, *torch.autograd.grad(expected, inputs, seed)]
    )


def heads(x, count):
    return x.unflatten(-1, [-1, 12 // count]).transpose(1, 2)


class Block(nn.Module):
    def __init__(self, is_causal):
        super().__init__()
        self.is_causal, self.first = is_causal, nn.Sequential(nn.LayerNorm(12), nn.Linear(12, 36))
        self.last = nn.Sequential(nn.RMSNorm(12), nn.Linear(12, 20), nn.GELU(), nn.Linear(20, 12))

    def forward(self, x):
        parts = (heads(part, 3) for part in self.first(x).chunk(3, -1))
        x = x + F.scaled_dot_product_attention(*parts, is_causal=self.is_causal).transpose(1, 2).flatten(-2)
        return x + self.last(x)


@on_either
@pytest.mark.parametrize("is_causal", [False, True])
def test_a_transformer_block(is_causal, device):
    assert_matches_each_alone(Block(is_causal), [LENGTHS], device)


@on_either
@pytest.mark.parametrize("is_causal", [False, True])
def test_attention_to_other_sequences_with_fewer_heads(is_causal, device):
    def attend(x, memory):
        key, value = (heads(part, 4) for part in memory.chunk(2, -1))
        output = F.scaled_dot_product_attention(heads(x, 4), key, value, is_causal=is_causal, enable_gqa=True)
        return output.transpose(1, 2)

    assert_matches_each_alone(attend, [LENGTHS, OTHER_LENGTHS], device)


@on_either
@pytest.mark.parametrize(
    "layer",
    [
        lambda x: F.scaled_dot_product_attention(x, x, x, scale=0.2),
        lambda x: F.silu(x).softmax(-1) * x.relu(),
        lambda x: x @ torch.eye(12, 5, device=x.device),
        lambda x: x - x.mean(-1, keepdim=True),
        lambda x: torch.cat([x, F.dropout(x, 0)], -1),
    ],
    ids=["one_head", "activations", "product", "mean", "cat"],
)
def test_a_layer(layer, device):
    assert_matches_each_alone(layer, [LENGTHS], device)


@on_either
def test_operations_along_the_jagged_dimension(device):
    def results(device):
        x = torch.nested.nested_tensor(sequences, layout=torch.jagged).to(device)
        ids = (x[..., 0] > 0).long()
        along = x.sum(1), x.mean(1), x.amax(1), x.argmin(1), x.softmax(1).values(), x.transpose(1, 2) @ x
        return (
            *along,
            x.to_padded_tensor(-1),
            ids.amin(1),
            F.embedding(ids, table.to(device)).values(),
            *x.unbind(),
        )

    sequences, table = [torch.randn(length, 4) for length in LENGTHS], torch.randn(2, 3)
    torch.testing.assert_close([x.cpu() for x in results(device)], list(results("cpu")))


def test_a_mask_is_refused_as_elsewhere():
    x = jagged(torch.ones(16, 4, device=DEVICE), LENGTHS)
    with pytest.raises(ValueError, match="Masks are not yet supported"):
        F.scaled_dot_product_attention(x, x, x, torch.ones(1, dtype=torch.bool, device=DEVICE))
