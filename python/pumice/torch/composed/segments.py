"""Reductions over runs of an axis, which `lengths` or `offsets` give."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from pumice.torch.composed.registry import aten, compose

# What `scatter_reduce` calls each, and its neutral value.
REDUCTIONS = {
    "sum": ("sum", 0),
    "mean": ("sum", 0),
    "prod": ("prod", 1),
    "max": ("amax", -math.inf),
    "amax": ("amax", -math.inf),
    "min": ("amin", math.inf),
    "amin": ("amin", math.inf),
}


class _Segments:
    """What lies outside them all belongs to one more, which is dropped."""

    def __init__(self, data: Tensor, lengths: Tensor | None, offsets: Tensor | None, axis: int) -> None:
        if offsets is None:
            if lengths is None:
                raise RuntimeError("segment_reduce(): Either lengths or offsets must be defined.")
            offsets = F.pad(lengths.to(data.device).cumsum(-1), (1, 0))
        self.axis, self.count = range(data.dim())[axis], offsets.size(-1) - 1
        if offsets.shape[:-1] != data.shape[: self.axis]:
            raise RuntimeError(f"segment_reduce(): the segments' last dimension must be axis {self.axis}")
        places = torch.arange(data.size(axis), device=data.device).expand(*offsets.shape[:-1], -1)
        owners = torch.searchsorted(offsets, places, right=True) - 1
        trailing = (..., *[None] * (data.dim() - offsets.dim()))
        self.owners = owners.masked_fill(owners < 0, self.count)[trailing].expand_as(data)
        self.lengths = offsets.diff()[trailing]

    def reduce(self, values: Tensor, how: str, initial: float) -> Tensor:
        shape = *values.shape[: self.axis], self.count + 1, *values.shape[self.axis + 1 :]
        totals = values.new_full(shape, initial).scatter_reduce_(self.axis, self.owners, values, how)
        return totals.narrow(self.axis, 0, self.count)

    def spread(self, totals: Tensor) -> Tensor:
        """Gives each element its segment's value."""
        padding = [0, 0] * (totals.dim() - self.axis - 1) + [0, 1]
        return F.pad(totals, padding).gather(self.axis, self.owners)


@compose(aten.segment_reduce.default)
def segment_reduce(
    data: Tensor,
    reduction: str,
    *,
    lengths: Tensor | None = None,
    indices: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: float | None = None,
) -> Tensor:
    if indices is not None or reduction not in REDUCTIONS or not data.is_floating_point():
        raise RuntimeError(f"segment_reduce(): expected floats, no indices, and one of {list(REDUCTIONS)}")
    if offsets is None and lengths is not None and not unsafe:
        is_valid = (lengths >= 0).all() & (lengths.sum(-1) == data.size(axis)).all()
        torch._assert_async(
            is_valid, "segment_reduce(): lengths must not be negative, and must sum to the axis"
        )
    segments, (how, neutral) = _Segments(data, lengths, offsets, axis), REDUCTIONS[reduction]
    wide = data.to(torch.promote_types(data.dtype, torch.float32))
    totals = segments.reduce(wide, how, neutral if initial is None else initial)
    if reduction == "mean":
        totals = totals / (segments.lengths if initial is None else segments.lengths.clamp_min(1))
    return totals.to(data.dtype).contiguous()


@compose(aten._segment_reduce_backward.default)
def segment_reduce_backward(
    grad: Tensor,
    output: Tensor,
    data: Tensor,
    reduction: str,
    *,
    lengths: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    initial: float | None = None,
) -> Tensor:
    segments = _Segments(data, lengths, offsets, axis)
    if reduction in ("sum", "mean"):
        return segments.spread(grad / segments.lengths if reduction == "mean" else grad)
    grads, wide = segments.spread(grad), data.to(torch.promote_types(data.dtype, torch.float32))

    def how_many(flags: Tensor) -> Tensor:
        return segments.spread(segments.reduce(flags.int(), "sum", 0))

    if reduction == "prod":
        is_zero = data == 0
        factors = wide.masked_fill(is_zero, 1)
        others = (
            segments.spread(segments.reduce(factors, "prod", 1 if initial is None else initial)) / factors
        )
        return (grads * others.masked_fill(how_many(is_zero) > is_zero, 0)).to(data.dtype)
    wins = (data == segments.spread(output)) | data.isnan()
    # As in PyTorch's own kernels, equal extremes share a gradient only if it is positive.
    return torch.where(grads > 0, grads / how_many(wins), grads).masked_fill(~wins, 0)
