"""Pooling whose windows are unevenly spaced, and unpooling."""

from functools import partial

import torch
from torch import Tensor

from pumice.torch.composed.registry import aten, compose, compose_out, in_format_of


def _max_pool(self: Tensor, windows: list[Tensor]) -> tuple[Tensor, Tensor]:
    """`windows` has each pooled axis's coordinates, as (..., output, tap). They broadcast over the planes."""
    rank = len(windows)
    positions = self.new_zeros([], dtype=torch.long)
    for axis, (window, size) in enumerate(zip(windows, self.shape[-rank:], strict=True)):
        shape = [1] * 2 * rank
        shape[axis], shape[rank + axis] = window.shape[-2:]
        positions = positions * size + window.reshape(*window.shape[:-2], *shape)
    planes = self.flatten(-rank)
    positions = positions.flatten(-rank).expand(*planes.shape[:-1], *[-1] * (rank + 1))
    values, taps = planes.gather(-1, positions.flatten(-rank - 1)).view(positions.shape).max(-1)
    return values, positions.gather(-1, taps.unsqueeze(-1)).squeeze(-1)


def _max_pool_backward(grad: Tensor, self: Tensor, indices: Tensor, rank: int) -> Tensor:
    result = self.new_zeros(self.shape)
    result.flatten(-rank).scatter_add_(-1, indices.flatten(-rank), grad.flatten(-rank))
    return result


@compose(aten.adaptive_max_pool2d.default, aten.adaptive_max_pool3d.default)
def adaptive_max_pool(self: Tensor, output_size: list[int]) -> tuple[Tensor, Tensor]:
    if self.dim() - len(output_size) not in (1, 2) or 0 in self.shape[1:]:
        raise RuntimeError(f"adaptive_max_pool: shape {self.shape} cannot be pooled to {output_size}")
    windows = []
    for inputs, outputs in zip(self.shape[-len(output_size) :], output_size, strict=True):
        bins = torch.arange(outputs, device=self.device)[:, None]
        widest = -(-inputs // max(outputs, 1)) + bool(outputs and inputs % outputs)
        # A narrower window repeats its last element.
        taps = bins * inputs // outputs + torch.arange(widest, device=self.device)
        windows.append(taps.minimum(((bins + 1) * inputs - 1) // outputs))
    values, indices = _max_pool(self, windows)
    return (
        (in_format_of(self, values), in_format_of(self, indices)) if len(windows) == 2 else (values, indices)
    )


@compose(aten.fractional_max_pool2d.default, aten.fractional_max_pool3d.default)
def fractional_max_pool(
    self: Tensor, kernel_size: list[int], output_size: list[int], random_samples: Tensor
) -> tuple[Tensor, Tensor]:
    rank = len(output_size)
    samples = (random_samples if self.dim() == rank + 2 else random_samples[0]).split(1, -1)
    windows = []
    for inputs, width, outputs, sample in zip(
        self.shape[-rank:], kernel_size, output_size, samples[::-1] if rank == 2 else samples, strict=True
    ):
        if outputs + width - 1 > inputs:
            raise RuntimeError(f"fractional_max_pool: {outputs} windows of {width} do not fit in {inputs}")
        step = (inputs - width) / max(outputs - 1, 1)
        starts = ((torch.arange(outputs, device=self.device) + sample) * step).long() - (sample * step).long()
        starts[..., -1] = inputs - width
        windows.append(starts.unsqueeze(-1) + torch.arange(width, device=self.device))
    return _max_pool(self, windows)


compose(aten.adaptive_max_pool2d_backward.default)(partial(_max_pool_backward, rank=2))
compose(aten.adaptive_max_pool3d_backward.default)(partial(_max_pool_backward, rank=3))


@compose(aten.fractional_max_pool2d_backward.default, aten.fractional_max_pool3d_backward.default)
def fractional_max_pool_backward(
    grad: Tensor, self: Tensor, kernel_size: list[int], output_size: list[int], indices: Tensor
) -> Tensor:
    return _max_pool_backward(grad, self, indices, len(output_size))


@compose(aten.max_unpool2d.default, aten.max_unpool3d.default)
def max_unpool(self: Tensor, indices: Tensor, output_size: list[int], *_geometry: list[int]) -> Tensor:
    rank = len(output_size)
    if indices.shape != self.shape or self.dim() - rank not in (1, 2):
        raise RuntimeError(f"max_unpool: shape {self.shape} does not fit indices of shape {indices.shape}")
    result = self.new_zeros(*self.shape[:-rank], *output_size)
    result.flatten(-rank).scatter_(-1, indices.flatten(-rank), self.flatten(-rank))
    return in_format_of(self, result) if rank == 2 else result


compose_out(aten.adaptive_avg_pool2d.out, aten.adaptive_avg_pool2d.default)
compose_out(aten.adaptive_avg_pool3d.out, aten.adaptive_avg_pool3d.default)
compose_out(aten.adaptive_avg_pool3d_backward.grad_input, aten._adaptive_avg_pool3d_backward.default)
