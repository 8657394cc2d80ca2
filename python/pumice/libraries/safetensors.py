"""`safe_open`, through which every other loader of the format goes."""

import os
from typing import Any

import safetensors
import torch

from pumice.patching import replace_everywhere
from pumice.torch.devices import index_of

_safe_open = safetensors.safe_open


class _MakesTheOriginal(type):
    """The original cannot be subclassed, and annotations and `isinstance` need a class in its place."""

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _safe_open)


class safe_open(metaclass=_MakesTheOriginal):
    def __new__(
        cls, filename: str | os.PathLike[str], framework: str, device: Any = "cpu", **options: Any
    ) -> Any:
        if str(device).partition(":")[0] == "pumice":
            # It hands a bare index to PyTorch.
            device = index_of(torch.device(device))
        return _safe_open(filename, framework, device, **options)


def accept_the_name() -> None:
    replace_everywhere(safetensors, "safe_open", safe_open)
