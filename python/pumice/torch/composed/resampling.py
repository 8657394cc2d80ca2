"""Interpolation and padding, one axis at a time. The host works out which inputs each output takes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

import torch
from torch import Tensor

from pumice.torch.composed.registry import aten, compose, in_format_of
from pumice.torch.composed.taps import RecentTaps, Taps, cubic_weight

Filter = Callable[[Tensor], Tensor]


class Kernel(Enum):
    """PyTorch's CPU has several kernels for a mode, and each rounds positions in its own way."""

    GENERAL = auto()
    CHANNELS_LAST = auto()
    GENERAL_BACKWARD = auto()


@dataclass(frozen=True)
class Axis:
    inputs: int
    outputs: int
    precision: torch.dtype
    """PyTorch works out positions in it, and the same roundings pick the same inputs."""
    aligns_corners: bool = False
    magnification: float | None = None
    kernel: Kernel = Kernel.GENERAL
    start: int = 0
    """For padding, the first output's position."""

    @property
    def step(self) -> Tensor:
        inputs = torch.tensor(self.inputs - self.aligns_corners, dtype=self.precision)
        if self.aligns_corners:
            return inputs / (self.outputs - 1) if self.outputs > 1 else inputs * 0
        return inputs.new_tensor(1 / self.magnification) if self.magnification else inputs / self.outputs

    def places(self, offset: float, shift: float = 0) -> Tensor:
        """Rounded once, as the CPU's fused multiply-add is."""
        indices = torch.arange(self.outputs).to(self.precision) + offset
        return (indices.double() * self.step.double() + shift).to(self.precision)

    def held(self, sources: Tensor) -> Tensor:
        return sources.long().clamp(0, self.inputs - 1)


def _triangle(distance: Tensor) -> Tensor:
    return (1 - distance.abs()).clamp_min(0)


def _lanczos(distance: Tensor) -> Tensor:
    return torch.where(distance.abs() < 3, distance.sinc() * (distance / 3).sinc(), 0)


def _unchanged(axis: Axis) -> Taps:
    return Taps(torch.arange(axis.inputs)[None])


def _nearest(axis: Axis) -> Taps:
    # That kernel ignores the magnification for these sizes. So does the CPU's backward pass, always, which
    # then is no gradient of the general kernel.
    if axis.kernel == Kernel.CHANNELS_LAST and axis.outputs in (axis.inputs, 2 * axis.inputs):
        return Taps(torch.arange(axis.outputs)[None] * axis.inputs // axis.outputs)
    return Taps(axis.held(axis.places(0).float())[None])


def _nearest_exact(axis: Axis) -> Taps:
    if axis.kernel == Kernel.GENERAL:
        return Taps(axis.held((axis.places(0.5, -0.5) + 0.5).float())[None])
    return Taps(axis.held(axis.places(0.5))[None])


def _interpolated(weigh: Filter, radius: int, axis: Axis) -> Taps:
    if radius == 1 and axis.inputs == axis.outputs:
        return _unchanged(axis)
    places = axis.places(0) if axis.aligns_corners else axis.places(0.5, -0.5)
    # The CPU's cubic gradient is compiled without fused multiply-adds.
    if radius == 2 and axis.kernel == Kernel.GENERAL_BACKWARD and not axis.aligns_corners:
        places = axis.places(0.5) - 0.5
    steps = torch.arange(1 - radius, 1 + radius)[:, None]
    return Taps(axis.held(places.floor().long() + steps), weigh(steps - (places - places.floor())))


def _antialiased(weigh: Filter, radius: int, axis: Axis) -> Taps:
    if axis.inputs == axis.outputs:
        return _unchanged(axis)
    width, centres = axis.step.clamp_min(1), axis.places(0.5)
    first = (centres - radius * width + 0.5).long().clamp_min(0)
    sources = first + torch.arange(2 * math.ceil(radius * width) + 1)[:, None]
    weights = weigh((sources - centres + 0.5) / width) * (sources < axis.inputs)
    return Taps(axis.held(sources), (weights / weights.sum(0)).nan_to_num())


def _replicated(axis: Axis) -> Taps:
    return Taps(axis.held(axis.start + torch.arange(axis.outputs))[None])


def _reflected(axis: Axis) -> Taps:
    last = axis.inputs - 1
    if max(-axis.start, axis.start + axis.outputs - axis.inputs) > last:
        raise RuntimeError(
            f"Padding size should be less than the corresponding input dimension, {axis.inputs}"
        )
    return Taps(last - (last - (axis.start + torch.arange(axis.outputs)).abs()).abs()[None])


Method = Callable[[Axis], Taps]


_recent = RecentTaps(limit=4 << 20)


def _taps(method: Method, axis: Axis, backward: bool, device: torch.device) -> Taps:
    def make() -> Taps:
        # The result is kept, so it must not depend on the caller's modes.
        with torch.inference_mode(False), torch.device("cpu"):
            taps = method(axis)
            return (taps.transposed(axis.inputs) if backward else taps).to(device, axis.precision)

    return _recent.get((method, axis, backward, device), make)


def _resample(tensor: Tensor, method: Method, axes: Sequence[Axis], backward: bool = False) -> Tensor:
    if any(min(axis.inputs, axis.outputs) < 1 for axis in axes):
        sizes = [axis.inputs for axis in axes], [axis.outputs for axis in axes]
        raise RuntimeError(
            "Input and output sizes should be greater than 0, but got {} and {}".format(*sizes)
        )
    steps = list(enumerate(axes, start=tensor.dim() - len(axes)))[::-1]
    # Shrinking first keeps every step within the larger end's size. Bytes must round in the CPU's order.
    if tensor.is_floating_point() or method in (_nearest, _nearest_exact, _replicated, _reflected):
        steps.sort(key=lambda step: (step[1].inputs if backward else step[1].outputs) > tensor.size(step[0]))
    result = tensor
    for dim, axis in steps:
        result = _taps(method, axis, backward, tensor.device).apply(result, dim)
        if result.dtype != tensor.dtype and not tensor.is_floating_point():
            if tensor.dtype != torch.uint8:
                raise NotImplementedError(f"interpolate: expected floats or uint8, but got {tensor.dtype}")
            # As on the CPU, an image is bytes again between the axes.
            result = (result + 0.5).clamp(0, 255).to(torch.uint8)
    return in_format_of(tensor, result.to(tensor.dtype))


def _precision(tensor: Tensor) -> torch.dtype:
    return torch.float64 if tensor.dtype in (torch.float64, torch.complex128) else torch.float32


def _takes_channels_last_kernel(tensor: Tensor, size: Sequence[int]) -> bool:
    layout = {2: torch.channels_last, 3: torch.channels_last_3d}.get(len(size))
    has_channels_last = layout is not None and tensor.is_contiguous(memory_format=layout)
    return (has_channels_last and tensor.size(1) > 3) or (len(size) == 2 and sum(size) <= 128)


def _add_interpolation(name: str, method: Method) -> None:
    def axes_of(
        tensor: Tensor, shape: Sequence[int], size: Sequence[int], options: Sequence[float], backward: bool
    ) -> list[Axis]:
        aligns, *scales = (False, *options) if "nearest" in name else options
        kernel = Kernel.GENERAL_BACKWARD if backward else Kernel.GENERAL
        if "nearest" in name and _takes_channels_last_kernel(tensor, size):
            kernel = Kernel.CHANNELS_LAST
        precision = torch.float32 if "nearest" in name and kernel != Kernel.GENERAL else _precision(tensor)
        scales += [0] * (len(size) - len(scales))
        return [
            Axis(inputs, outputs, precision, bool(aligns), max(scale or 0, 0), kernel)
            for inputs, outputs, scale in zip(shape[2:], size, scales, strict=True)
        ]

    @compose(getattr(aten, name).default)
    def forward(self: Tensor, size: list[int], *options: float) -> Tensor:
        return _resample(self, method, axes_of(self, self.shape, size, options, backward=False))

    @compose(getattr(aten, f"{name}_backward").default)
    def backward(grad: Tensor, size: list[int], shape: list[int], *options: float) -> Tensor:
        return _resample(grad, method, axes_of(grad, shape, size, options, backward=True), backward=True)


def _add_padding(name: str, method: Method) -> None:
    def axes_of(self: Tensor, padding: list[int]) -> list[Axis]:
        pairs = zip(reversed(self.shape), padding[::2], padding[1::2], strict=False)
        return [
            Axis(size, before + size + after, _precision(self), start=-before)
            for size, before, after in pairs
        ][::-1]

    @compose(getattr(aten, name).default)
    def forward(self: Tensor, padding: list[int]) -> Tensor:
        return _resample(self, method, axes_of(self, padding))

    @compose(getattr(aten, f"{name}_backward").default)
    def backward(grad: Tensor, self: Tensor, padding: list[int]) -> Tensor:
        return _resample(grad, method, axes_of(self, padding), backward=True)


for rank, linear in enumerate(["linear", "bilinear", "trilinear"], start=1):
    _add_interpolation(f"upsample_nearest{rank}d", _nearest)
    _add_interpolation(f"_upsample_nearest_exact{rank}d", _nearest_exact)
    _add_interpolation(f"upsample_{linear}{rank}d", partial(_interpolated, _triangle, 1))
    _add_padding(f"reflection_pad{rank}d", _reflected)
    _add_padding(f"replication_pad{rank}d", _replicated)
_add_interpolation("upsample_bicubic2d", partial(_interpolated, cubic_weight, 2))
_add_interpolation("_upsample_bilinear2d_aa", partial(_antialiased, _triangle, 1))
_add_interpolation("_upsample_bicubic2d_aa", partial(_antialiased, partial(cubic_weight, sharpness=-0.5), 2))
if hasattr(aten, "_upsample_lanczos2d_aa"):  # Older versions of torch lack it.
    _add_interpolation("_upsample_lanczos2d_aa", partial(_antialiased, _lanczos, 3))
