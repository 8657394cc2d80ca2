"""Mixed precision. `torch.cuda.amp` is written in terms of what is wrapped here."""

from typing import Any

import torch

from pumice.patching import Function, around
from pumice.run.cuda.names import call_translated, translated


def _start_scaler(
    original: Function, scaler: object, device: str = "cuda", *args: Any, **kwargs: Any
) -> None:
    original(scaler, translated(device), *args, **kwargs)


def _is_enabled(original: Function, device_type: str = "cuda") -> Any:
    return original(translated(device_type))


def redirect() -> None:
    around(torch.autocast, "__init__")(call_translated)
    around(torch.amp.GradScaler, "__init__")(_start_scaler)
    # `custom_fwd` and `custom_bwd` compare this with each tensor's device.
    around(torch.amp, "custom_fwd", "custom_bwd")(call_translated)
    around(torch, "is_autocast_enabled")(_is_enabled)
    around(torch, "get_autocast_dtype", "set_autocast_dtype", "set_autocast_enabled")(call_translated)
    around(torch, "get_autocast_gpu_dtype")(lambda _: torch.get_autocast_dtype("pumice"))
