"""Printing and `GradScaler` convert to float64 on the device, which many GPUs lack. Neither needs to."""

import torch
from torch import Tensor

from pumice.patching import Function, around


def _choose_format(original: Function, formatter: object, shown: Tensor) -> None:
    original(formatter, shown.cpu() if shown.device.type == "pumice" else shown)


class _StaysFloat32(Tensor):
    def double(self) -> Tensor:
        return self.as_subclass(Tensor)


def _unscale(original: Function, scaler: torch.amp.GradScaler, optimizer: torch.optim.Optimizer) -> None:
    """PyTorch takes the scale's reciprocal in float64 for fear of coarse division, and Pumice's is not."""
    scale = getattr(scaler, "_scale", None)
    if scale is None or scale.device.type != "pumice":
        original(scaler, optimizer)
        return
    scaler._scale = scale.as_subclass(_StaysFloat32)
    try:
        original(scaler, optimizer)
    finally:
        scaler._scale = scale


def register() -> None:
    around(torch._tensor_str._Formatter, "__init__")(_choose_format)
    around(torch.amp.GradScaler, "unscale_")(_unscale)
