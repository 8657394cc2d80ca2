"""A linear map along one axis, in which each output is a weighted sum of a few inputs.

Its transpose has the same form, so a backward pass gathers too, and gives the same bits every time.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

import torch
from torch import Tensor


@dataclass(frozen=True)
class Taps:
    sources: Tensor
    """As (tap, output)."""
    weights: Tensor | None = None
    """Likewise. With none, there is one tap, which copies."""
    crowded: "tuple[Tensor, Taps] | None" = None
    """Outputs with far more taps than the rest, such as a padded edge's gradient, and their own table."""

    def apply(self, tensor: Tensor, dim: int) -> Tensor:
        picked = tensor.index_select(dim, self.sources.reshape(-1))
        if self.weights is None:
            return picked
        weights = self.weights.view(*self.weights.shape, *[1] * (tensor.dim() - 1 - dim))
        # A spare tap adds nothing, even if it reads an infinity.
        sums = torch.where(weights == 0, 0, picked.unflatten(dim, self.sources.shape) * weights).sum(dim)
        if self.crowded is None:
            return sums
        outputs, taps = self.crowded
        return sums.index_copy_(dim, outputs, taps.apply(tensor, dim))

    def transposed(self, inputs: int) -> "Taps":
        weights = torch.ones(self.sources.shape) if self.weights is None else self.weights
        tap, output = weights.nonzero(as_tuple=True)
        source, weight = self.sources[tap, output], weights[tap, output]
        is_crowded = source.bincount(minlength=inputs) > 2 * len(source) // inputs + 4
        apart = is_crowded[source]
        usual = _tabulated(source[~apart], output[~apart], weight[~apart], inputs)
        if not apart.any():
            return usual
        crowded, place = source[apart].unique(return_inverse=True)
        return replace(
            usual, crowded=(crowded, _tabulated(place, output[apart], weight[apart], len(crowded)))
        )

    def to(self, device: torch.device, dtype: torch.dtype) -> "Taps":
        weights = None if self.weights is None else self.weights.to(dtype).to(device)
        crowded = self.crowded and (self.crowded[0].to(device), self.crowded[1].to(device, dtype))
        return Taps(self.sources.contiguous().int().to(device), weights, crowded)

    @property
    def nbytes(self) -> int:
        parts = self.sources, self.weights, *(self.crowded or ())
        return sum(part.nbytes for part in parts if part is not None)


def _tabulated(output: Tensor, source: Tensor, weight: Tensor, outputs: int) -> Taps:
    """From a list of the taps."""
    output, order = output.sort(stable=True)
    rank = torch.arange(len(output)) - torch.searchsorted(output, output)
    shape = int(output.bincount(minlength=1).max().clamp_min(1)), outputs
    return Taps(
        source.new_zeros(shape).index_put((rank, output), source[order]),
        weight.new_zeros(shape).index_put((rank, output), weight[order]),
    )


class RecentTaps:
    """Keeps the tables that were used last, within a number of bytes. Threads may share it."""

    OVERHEAD = 4096
    """What a table is charged for its Python objects and its tensors' alignment."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._kept: dict[Hashable, Taps] = {}

    def get(self, key: Hashable, make: Callable[[], Taps]) -> Taps:
        if taps := self._kept.pop(key, None):
            self._kept[key] = taps
            return taps
        taps = make()
        if taps.nbytes + self.OVERHEAD <= self._limit:
            self._kept[key] = taps
            self._trim()
        return taps

    def _trim(self) -> None:
        room = self._limit
        for key, taps in reversed(self._kept.copy().items()):
            room -= taps.nbytes + self.OVERHEAD
            if room < 0:
                self._kept.pop(key, None)


def cubic_weight(distance: Tensor, sharpness: float = -0.75) -> Tensor:
    """Keys's kernel."""
    x, a = distance.abs(), sharpness
    outer = torch.where(x < 2, a * (((x - 5) * x + 8) * x - 4), 0)
    return torch.where(x <= 1, ((a + 2) * x - (a + 3)) * x * x + 1, outer)
