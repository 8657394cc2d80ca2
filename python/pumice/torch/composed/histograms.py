"""Histograms of any number of dimensions, with bins of any widths."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from pumice.torch.composed.registry import aten, compose


def _points(self: Tensor, bins: Sequence[object]) -> Tensor:
    if self.dim() < 2 or self.size(-1) != len(bins) or not self.is_floating_point():
        raise RuntimeError(
            f"histogramdd: expected floats whose last of several dimensions has size {len(bins)}, "
            f"but got {self.dtype} {list(self.shape)}"
        )
    return self.flatten(0, -2)


@compose(aten._histogramdd_bin_edges.default)
def even_edges(
    self: Tensor, bins: list[int], *, range: list[float] | None = None, **_: object
) -> list[Tensor]:
    points = _points(self, bins)
    if range is None:
        range = (
            torch.stack(points.aminmax(dim=0), 1).flatten().tolist() if len(points) else [0, 1] * len(bins)
        )
    if len(range) != 2 * len(bins):
        raise RuntimeError(f"histogramdd: expected a range of {2 * len(bins)} numbers, but got {len(range)}")
    edges = []
    for count, low, high in zip(bins, range[::2], range[1::2], strict=True):
        if count < 1 or not -math.inf < low <= high < math.inf:
            raise RuntimeError(
                f"histogram: expected bins over a finite range, but got {count} from {low} to {high}"
            )
        margin = 0.5 if low == high else 0
        edges.append(
            torch.linspace(low - margin, high + margin, count + 1, dtype=self.dtype, device=self.device)
        )
    return edges


@compose(aten._histogramdd_from_bin_tensors.default)
def count_between(
    self: Tensor, bins: list[Tensor], *, weight: Tensor | None = None, density: bool = False
) -> Tensor:
    points = _points(self, bins)
    if any(edges.dim() != 1 or len(edges) < 2 or edges.dtype != self.dtype for edges in bins):
        raise RuntimeError(
            f"histogram: expected each dimension's edges as a vector of two or more {self.dtype}"
        )
    if weight is not None and (weight.shape, weight.dtype) != (self.shape[:-1], self.dtype):
        raise RuntimeError(
            f"histogram: expected a {self.dtype} weight for each of {list(self.shape[:-1])} points"
        )
    shape = torch.Size(len(edges) - 1 for edges in bins)
    places = points.new_zeros(len(points), dtype=torch.long)
    is_inside, volumes = torch.ones_like(places, dtype=torch.bool), self.new_ones([])
    for x, edges, count in zip(points.T, bins, shape, strict=True):
        # The last bin holds both of its edges.
        places = places * count + (torch.searchsorted(edges, x, right=True) - 1).clamp(0, count - 1)
        is_inside = is_inside & (x >= edges[0]) & (x <= edges[-1])
        volumes = volumes.unsqueeze(-1) * edges.diff()
    amounts = is_inside.long() if weight is None else weight.flatten().where(is_inside, 0)
    counts = amounts.new_zeros(shape.numel()).index_add_(0, places, amounts).view(shape).to(self.dtype)
    return counts / counts.sum() / volumes if density else counts


@compose(aten._histogramdd_from_bin_cts.default)
def count_evenly(
    self: Tensor,
    bins: list[int],
    *,
    range: list[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Tensor:
    return count_between(self, even_edges(self, bins, range=range), weight=weight, density=density)


@compose(aten.histogram.bins_tensor, aten.histogram.bin_ct)
def histogram(
    self: Tensor,
    bins: Tensor | int = 100,
    *,
    range: list[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> tuple[Tensor, Tensor]:
    points = self.reshape(-1, 1)
    edges = [bins.clone()] if isinstance(bins, Tensor) else even_edges(points, [bins], range=range)
    weights = None if weight is None else weight.flatten()
    return count_between(points, edges, weight=weights, density=density), edges[0]
