"""`grid_sample`, in two or three dimensions."""

import itertools
import math

import torch
from torch import Tensor

from pumice.torch.composed.registry import aten, compose, widened
from pumice.torch.composed.taps import cubic_weight

# PyTorch's numbers for the modes.
LINEAR, NEAREST, CUBIC = range(3)
ZEROS, BORDER, REFLECTION = range(3)


def _fold_inside(place: Tensor, size: int, padding: int, aligns_corners: bool) -> Tensor:
    if padding == ZEROS:
        return place
    low, span = (0.0, size - 1) if aligns_corners else (-0.5, size)
    if padding == REFLECTION and span > 0:
        # These steps are exact, so a place that is halfway between two pixels stays there.
        phase = (place - low).abs().fmod(2 * span)
        place = low + torch.where(phase <= span, phase, 2 * span - phase)
    # Unlike `clamp`, this gives no gradient at the edges themselves.
    return torch.where(place <= 0, 0, torch.where(place >= size - 1, size - 1, place))


def _taps_along(
    unit: Tensor, size: int, mode: int, padding: int, aligns_corners: bool
) -> list[tuple[Tensor, Tensor]]:
    """The places that each point takes, with their weights."""
    place = (unit + 1) / 2 * (size - 1) if aligns_corners else ((unit + 1) * size - 1) / 2
    if mode == CUBIC:
        near = [place.detach().floor() + step for step in range(-1, 3)]
        return [
            (_fold_inside(each, size, padding, aligns_corners), cubic_weight(place - each)) for each in near
        ]
    place = _fold_inside(place, size, padding, aligns_corners)
    if mode == NEAREST:
        nearest = place.round()
        return [(nearest.detach(), nearest * 0 + 1)]
    below = place.detach().floor()
    return [(below, below + 1 - place), (below + 1, place - below)]


@compose(aten.grid_sampler_2d.default, aten.grid_sampler_3d.default, differentiable=True)
@widened
def grid_sample(image: Tensor, grid: Tensor, mode: int, padding: int, aligns_corners: bool) -> Tensor:
    sizes = image.shape[2:]
    if grid.dim() != image.dim() or len(grid) != len(image) or grid.size(-1) != len(sizes):
        raise RuntimeError(f"grid_sampler: a grid of {grid.shape} does not fit an input of {image.shape}")
    units = reversed(grid.to(image.dtype).flatten(1, -2).unsqueeze(1).unbind(-1))
    axes = [
        _taps_along(unit, size, mode, padding, aligns_corners)
        for unit, size in zip(units, sizes, strict=True)
    ]

    pixels, total = image.flatten(2), image.new_zeros([])
    for corner in itertools.product(*axes):
        index, inside = image.new_zeros([], dtype=torch.long), image.new_ones([], dtype=torch.bool)
        for (place, _), size in zip(corner, sizes, strict=True):
            index, inside = index * size + place.long(), inside & (place >= 0) & (place < size)
        values = pixels.gather(2, torch.where(inside, index, 0).expand(-1, image.size(1), -1))
        weight = math.prod(torch.where(inside, weight, 0) for _, weight in corner)
        total = total + torch.where(inside, values, 0) * weight
    return total.view(*image.shape[:2], *grid.shape[1:-1])
