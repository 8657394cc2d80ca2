"""The layers that DirectML's language models call. There each is one operator; here the stream fuses them."""

import torch
from torch import Tensor
from torch.nn import functional


def multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim: int,
    num_heads: int,
    past_key: Tensor | None,
    past_value: Tensor | None,
    mask_opt: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Takes (batch, length, embed_dim). Returns the result, and all keys and values so far, split by head.

    A query sees the keys where the mask is not 0. With no mask it sees all, even later ones.
    """
    widths = [x.size(-1) for x in (query, key, value)]
    if embed_dim % num_heads or set(widths) != {embed_dim}:
        raise ValueError(
            f"multi_head_attention expected a query, key and value of width {embed_dim} that "
            f"{num_heads} heads share equally, but got widths {widths}"
        )
    if (past_key is None) != (past_value is None):
        raise ValueError("multi_head_attention expected both past_key and past_value, or neither")
    if mask_opt is not None and mask_opt.is_floating_point():
        raise TypeError(f"multi_head_attention expected a mask of integers, but got {mask_opt.dtype}")

    query, key, value = (x.unflatten(-1, (num_heads, -1)).transpose(1, 2) for x in (query, key, value))
    if past_key is not None and past_value is not None:
        key, value = torch.cat([past_key, key], dim=2), torch.cat([past_value, value], dim=2)
    mask = None if mask_opt is None else mask_opt.bool()
    heads = functional.scaled_dot_product_attention(query, key, value, mask)
    return heads.transpose(1, 2).flatten(2), key, value


def apply_rotary_position_emb(
    query: Tensor,
    key: Tensor,
    cos: Tensor,
    sin: Tensor,
    min_input_pos: int,
    sequence_length: int,
    embed_dim: int,
) -> tuple[Tensor, Tensor]:
    """Turns the first `embed_dim` of (batch, heads, length, width). Tables are (1, 1, positions, -1)."""
    if embed_dim % 2:
        raise ValueError(f"apply_rotary_position_emb expected an even embed_dim, but got {embed_dim}")
    end = min_input_pos + sequence_length
    if min_input_pos < 0 or end > cos.size(2):
        raise IndexError(
            f"apply_rotary_position_emb has cos and sin for {cos.size(2)} positions, "
            f"but was asked for {min_input_pos} to {end - 1}"
        )
    cos, sin = cos[:, :, min_input_pos:end], sin[:, :, min_input_pos:end]

    def turned(x: Tensor) -> Tensor:
        pairs, rest = x[..., :embed_dim], x[..., embed_dim:]
        first, second = pairs.chunk(2, dim=-1)
        result = (pairs * cos + torch.cat([-second, first], dim=-1) * sin).to(x.dtype)
        return torch.cat([result, rest], dim=-1) if rest.numel() else result

    return turned(query), turned(key)


def rmsnorm(input: Tensor, weight: Tensor, eps: float) -> Tensor:
    return functional.rms_norm(input, weight.shape, weight, eps)


def mlp_llama(
    input: Tensor,
    weight1: Tensor,
    weight2: Tensor,
    weight3: Tensor,
    bias1: Tensor | None = None,
    bias2: Tensor | None = None,
    bias3: Tensor | None = None,
) -> Tensor:
    """The weights are the gate's, the way up's and the way down's."""
    gate, up = functional.linear(input, weight1, bias1), functional.linear(input, weight2, bias2)
    return functional.linear(functional.silu(gate) * up, weight3, bias3)


def mlp_phi2(
    input: Tensor, weight1: Tensor, weight2: Tensor, bias1: Tensor | None = None, bias2: Tensor | None = None
) -> Tensor:
    """The GELU is the one that Phi-2 was trained with."""
    hidden = functional.gelu(functional.linear(input, weight1, bias1), approximate="tanh")
    return functional.linear(hidden, weight2, bias2)


def mlp_phi3(
    input: Tensor, weight1: Tensor, weight2: Tensor, bias1: Tensor | None = None, bias2: Tensor | None = None
) -> Tensor:
    """The first weight holds the gate's rows, and then the way up's."""
    gate, up = functional.linear(input, weight1, bias1).chunk(2, dim=-1)
    return functional.linear(functional.silu(gate) * up, weight2, bias2)


def mlp_phi(
    input: Tensor, weight1: Tensor, weight2: Tensor, bias1: Tensor | None = None, bias2: Tensor | None = None
) -> Tensor:
    """That of whichever Phi the weights' shapes fit."""
    mlp = mlp_phi3 if weight1.size(0) == 2 * weight2.size(1) else mlp_phi2
    return mlp(input, weight1, weight2, bias1, bias2)
