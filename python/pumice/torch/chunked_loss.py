"""Has `linear_cross_entropy` keep its chunks' logits in float32, as it does on the CPU and on CUDA."""

from typing import Any

import torch

from pumice.patching import Function, around


def _as_on_the_cpu(original: Function, *args: Any, device: torch.device | None = None, **sizes: Any) -> Any:
    is_ours = device is not None and device.type == "pumice"
    return original(*args, device=torch.device("cpu") if is_ours else device, **sizes)


def register() -> None:
    # Older versions of torch have no such loss.
    if options := getattr(torch.nn, "LinearCrossEntropyOptions", None):
        around(options, "_adjust")(_as_on_the_cpu)
