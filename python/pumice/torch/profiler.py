"""PyTorch's profilers. They record operations on the host; `pumice.profile` times the kernels."""

from typing import Any

import torch

from pumice.patching import Function, around


def _start(original: Function, /, *args: Any, **options: Any) -> None:
    # Without Kineto, PyTorch asks the device to time each operation, but operations here run fused and later.
    if options.get("use_device") == "pumice":
        options["use_kineto"] = True
    original(*args, **options)


def register() -> None:
    around(torch.autograd.profiler.profile, "__init__")(_start)
