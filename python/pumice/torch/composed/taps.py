"""A linear map along one axis, in which each output is a weighted sum of a few inputs.

Its transpose has the same form, so a backward pass gathers too, and gives the same bits every time.
"""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Taps:
    sources: Tensor
    """As (tap, output)."""
    weights: Tensor | None = None
    """Likewise. With none, there is one tap, which copies."""

    def apply(self, tensor: Tensor, dim: int) -> Tensor:
        picked = tensor.index_select(dim, self.sources.reshape(-1))
        if self.weights is None:
            return picked
        weights = self.weights.view(*self.weights.shape, *[1] * (tensor.dim() - 1 - dim))
        # A spare tap adds nothing, even if it reads an infinity.
        return torch.where(weights == 0, 0, picked.unflatten(dim, self.sources.shape) * weights).sum(dim)

    def transposed(self, inputs: int) -> "Taps":
        weights = torch.ones(self.sources.shape) if self.weights is None else self.weights
        tap, output = weights.nonzero(as_tuple=True)
        source, order = self.sources[tap, output].sort(stable=True)
        rank = torch.arange(len(source)) - torch.searchsorted(source, source)
        shape = int(rank.max()) + 1, inputs
        return Taps(
            source.new_zeros(shape).index_put((rank, source), output[order]),
            weights.new_zeros(shape).index_put((rank, source), weights[tap, output][order]),
        )

    def to(self, device: torch.device, dtype: torch.dtype) -> "Taps":
        weights = None if self.weights is None else self.weights.to(dtype).to(device)
        return Taps(self.sources.contiguous().int().to(device), weights)


def cubic_weight(distance: Tensor, sharpness: float = -0.75) -> Tensor:
    """Keys's kernel."""
    x, a = distance.abs(), sharpness
    outer = torch.where(x < 2, a * (((x - 5) * x + 8) * x - 4), 0)
    return torch.where(x <= 1, ((a + 2) * x - (a + 3)) * x * x + 1, outer)
