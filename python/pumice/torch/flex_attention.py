"""`flex_attention`, for which PyTorch has only generated kernels and a form that stores every score.

Here the queries go in pieces, and each meets only the span of keys that the block mask lists for it. The
stream fuses the user's functions like any other elementwise work.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import flex_attention as flex
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import checkpoint

from pumice.patching import Function, around, around_everywhere

SCORES_AT_ONCE = 2**23
FEWEST_QUERIES = 128


class _GatheringSubscripts(TorchFunctionMode):
    """`table[index]` would read a lone index on the host, which `vmap` cannot do."""

    def __torch_function__(self, function: Function, _: object, args: Any = (), kwargs: Any = None) -> Any:
        if function is Tensor.__getitem__:
            table, indices = args[0], args[1] if isinstance(args[1], tuple) else (args[1],)
            if all(isinstance(index, Tensor | int) for index in indices):
                return torch.ops.aten.index(table, [torch.as_tensor(x, device=table.device) for x in indices])
        return function(*args, **(kwargs or {}))


def _for_each_score(function: Function, places: list[Tensor], *scores: Tensor) -> Tensor:
    with _GatheringSubscripts():
        result: Tensor = flex._vmap_for_bhqkv(function, prefix=(0,) * len(scores))(*scores, *places)
    return result


def _listed_blocks(counts: Tensor | None, indices: Tensor | None, width: int) -> Tensor | None:
    """As a table of flags."""
    if counts is None or indices is None:
        return None
    is_listed = torch.arange(indices.size(-1), device=indices.device) < counts.unsqueeze(-1)
    table = is_listed.new_zeros(*counts.shape, width + 1)
    return table.scatter_(-1, indices.long().where(is_listed, width).clamp_max(width), True)[..., :width]


class _Mask:
    """A key is seen if its block is full, or is listed and `mask_mod` allows it."""

    def __init__(self, blocks: flex.BlockMask, keys: int) -> None:
        self.allows = blocks.mask_mod
        self.height, self.width = blocks.BLOCK_SIZE
        columns = -(-keys // self.width)
        partial = _listed_blocks(blocks.kv_num_blocks, blocks.kv_indices, columns)
        full = _listed_blocks(blocks.full_kv_num_blocks, blocks.full_kv_indices, columns)
        assert partial is not None
        self.full = torch.zeros_like(partial) if full is None else full
        self.listed = partial | self.full

    def spans(self, pieces: list[slice]) -> list[slice]:
        """Of the keys that each piece of the queries sees. The host waits for this."""
        listed, spans = self.listed.flatten(0, -3).any(0).cpu(), []
        for rows in pieces:
            blocks = listed[rows.start // self.height : -(-rows.stop // self.height)]
            seen = blocks.any(0).nonzero().flatten().tolist() or [0]
            spans.append(slice(seen[0] * self.width, (seen[-1] + 1) * self.width))
        return spans

    def at(self, places: list[Tensor]) -> Tensor:
        blocks = ..., (places[2] // self.height).unsqueeze(1), places[3] // self.width
        allowed = _for_each_score(self.allows, places)
        # What is the same for every batch or head is worked out once.
        allowed = allowed[tuple(slice(None if stride else 1) for stride in allowed.stride()[:2])]
        return self.full[blocks] | (self.listed[blocks] & allowed)


@dataclass(frozen=True)
class _Attention:
    score_mod: Callable[..., Tensor] | None
    mask: _Mask | None
    scale: float
    wants_statistics: bool

    def piece(self, query: Tensor, key: Tensor, value: Tensor, row: int, column: int) -> tuple[Tensor, ...]:
        """The output, and perhaps the log-sum-exps and the largest scores, from `row` and `column` on."""
        batch, heads, rows = query.shape[:3]
        ranges = (0, batch), (0, heads), (row, row + rows), (column, column + key.size(2))
        places = [torch.arange(*bounds, device=query.device) for bounds in ranges]
        is_seen = None if self.mask is None else self.mask.at(places)
        if self.score_mod is None and not self.wants_statistics:
            return (
                F.scaled_dot_product_attention(query, key, value, is_seen, scale=self.scale, enable_gqa=True),
            )

        # The queries that share a key's head are rows of one product.
        grouped = batch, key.size(1), heads // key.size(1) * rows
        wide = torch.promote_types(query.dtype, torch.float32)
        scores = query.to(wide).reshape(*grouped, -1) @ key.to(wide).mT
        scores = scores.view(batch, heads, rows, -1) * self.scale
        if self.score_mod is not None:
            scores = _for_each_score(self.score_mod, places, scores).to(wide)
        if is_seen is not None:
            scores = scores.where(is_seen, -math.inf)
        largest = scores.detach().amax(-1, keepdim=True)
        is_blind = largest == -math.inf
        weights = (scores - largest.masked_fill(is_blind, 0)).exp()
        totals = weights.sum(-1, keepdim=True).masked_fill(is_blind, 1)
        output = (weights / totals).to(value.dtype).reshape(*grouped, -1) @ value
        return output.view(batch, heads, rows, -1), (totals.log() + largest)[..., 0], largest[..., 0]

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, ...]:
        batch, heads, queries = query.shape[:3]
        step = FEWEST_QUERIES * max(SCORES_AT_ONCE // max(FEWEST_QUERIES * batch * heads * key.size(2), 1), 1)
        if queries <= step:
            return self.piece(query, key, value, 0, 0)
        pieces = [slice(first, first + step) for first in range(0, queries, step)]
        spans = [slice(0, None)] * len(pieces) if self.mask is None else self.mask.spans(pieces)
        # The backward pass works out each piece's scores again, so that they are never all held.
        results = [
            checkpoint(
                self.piece,
                part,
                key[:, :, span],
                value[:, :, span],
                rows.start,
                span.start,
                use_reentrant=False,
            )
            for part, rows, span in zip(query.split(step, 2), pieces, spans, strict=True)
        ]
        return tuple(torch.cat(parts, 2) for parts in zip(*results, strict=True))


def _check(query: Tensor, key: Tensor, value: Tensor, blocks: flex.BlockMask | None, grouped: bool) -> None:
    shapes = f"query {list(query.shape)}, key {list(key.shape)} and value {list(value.shape)}"
    if any(each.is_nested or each.dim() != 4 for each in (query, key, value)):
        raise NotImplementedError(f"flex_attention: expected dense 4-D tensors, but got {shapes}")
    if key.shape[:3] != value.shape[:3] or query.size(3) != key.size(3) or len(key) not in (1, len(query)):
        raise ValueError(f"flex_attention: {shapes} do not fit each other")
    if query.size(1) % key.size(1) if grouped else query.size(1) != key.size(1):
        raise ValueError(f"flex_attention: with enable_gqa={grouped}, the heads of {shapes} do not fit")
    if blocks is not None and blocks.shape[-2:] != (query.size(2), key.size(2)):
        raise ValueError(f"flex_attention: block_mask was created for {blocks.shape}, but got {shapes}")


def _flex_attention(original: Function, query: Tensor, *args: Any, **kwargs: Any) -> Any:
    # A tracer needs PyTorch's own operator.
    if query.device.type != "pumice" or torch.compiler.is_compiling():
        return original(query, *args, **kwargs)
    return _on_the_device(query, *args, **kwargs)


def _on_the_device(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    score_mod: Callable[..., Tensor] | None = None,
    block_mask: flex.BlockMask | None = None,
    scale: float | None = None,
    enable_gqa: bool = False,
    return_lse: bool = False,
    kernel_options: object = None,
    *,
    return_aux: flex.AuxRequest | None = None,
) -> Any:
    if block_mask is not None and block_mask.BLOCK_SIZE[0] == flex._LARGE_SPARSE_BLOCK_SIZE:
        block_mask = None
    _check(query, key, value, block_mask, enable_gqa)
    if return_lse and return_aux is not None:
        raise ValueError("flex_attention: cannot take both return_lse and return_aux")
    attention = _Attention(
        score_mod,
        None if block_mask is None else _Mask(block_mask, key.size(2)),
        query.size(3) ** -0.5 if scale is None else scale,
        return_lse or any(return_aux or ()),
    )
    casts = torch.is_autocast_enabled("pumice") and query.dtype != torch.float64
    dtype = torch.get_autocast_dtype("pumice") if casts else query.dtype
    with torch.autocast("pumice", enabled=False):
        output, *statistics = attention(
            *(x.to(dtype).expand(len(query), -1, -1, -1) for x in (query, key, value))
        )
    if return_aux is None:
        return (output, statistics[0]) if return_lse else output
    return output, flex.AuxOutput(*(statistics[i] if wanted else None for i, wanted in enumerate(return_aux)))


def _accept_the_device(original: Function, query: Tensor, *others: Tensor) -> None:
    if query.device.type != "pumice":
        original(query, *others)


def register() -> None:
    around(flex, "_validate_device")(_accept_the_device)
    around_everywhere(flex, "flex_attention")(_flex_attention)
