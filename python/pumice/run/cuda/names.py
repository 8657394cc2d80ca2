"""CUDA's names for devices, turned into Pumice's."""

import sys
from typing import Any

import torch

from pumice.patches import CALLERS_OF_CUDA
from pumice.patching import Function

_CALLERS_OF_CUDA = {library.name for library in CALLERS_OF_CUDA}


def translated(value: Any) -> Any:
    """Anything but a CUDA device, or the name of one, comes back as it is."""
    if isinstance(value, str):
        return "pumice" + value[4:] if value == "cuda" or value.startswith("cuda:") else value
    if isinstance(value, torch.device) and value.type == "cuda":
        return torch.device("pumice", value.index)
    return value


def call_translated(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    return function(*map(translated, args), **{name: translated(value) for name, value in kwargs.items()})


def asker_calls_cuda() -> bool:
    """Whether the caller's caller is part of a library that would go on to call CUDA's own."""
    asker = sys._getframe(2).f_globals.get("__name__", "")
    # torchrun only counts the devices.
    return asker.partition(".")[0] in _CALLERS_OF_CUDA and asker != "torch.distributed.run"
