"""CUDA's names for devices, turned into Pumice's."""

import sys
from typing import Any

import torch

from pumice.patching import Function


def translated(value: Any) -> Any:
    """Anything but a CUDA device, or the name of one, comes back as it is."""
    if isinstance(value, str):
        return "pumice" + value[4:] if value == "cuda" or value.startswith("cuda:") else value
    if isinstance(value, torch.device) and value.type == "cuda":
        return torch.device("pumice", value.index)
    return value


def call_translated(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    return function(*map(translated, args), **{name: translated(value) for name, value in kwargs.items()})


def is_asked_by_pytorch() -> bool:
    """Whether the caller's caller is part of PyTorch, which would go on to call CUDA's own libraries."""
    asker = sys._getframe(2).f_globals.get("__name__", "")
    # torchrun only counts the devices.
    return bool(asker.startswith("torch.") and asker != "torch.distributed.run")
