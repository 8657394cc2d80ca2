"""Ultralytics lets any `torch.device` through, but checks names and indices against a list of its own."""

import re
import warnings
from typing import Any

import torch

from pumice.patching import Function, around, around_everywhere
from pumice.torch import backend, devices


def _select(original: Function, device: Any = "", newline: bool = False, verbose: bool = True) -> Any:
    from ultralytics.utils import LOGGER
    from ultralytics.utils.torch_utils import parse_device

    name = parse_device(device)
    # Under `pumice run`, its own code for CUDA serves the rest.
    if not name.startswith("pumice") and (torch.cuda.is_available() or not re.fullmatch(r"[\d,]*", name)):
        return original(device, newline, verbose)
    if "," in name:
        raise ValueError(
            f"Expected one device, but got device={name}. For several, give their indices alone, "
            "and start the script with `pumice run`."
        )
    index = name.removeprefix("pumice").removeprefix(":")
    chosen = torch.device(f"pumice:{index or devices.current_device()}")
    devices.set_device(chosen)
    if verbose:
        LOGGER.info(f"Ultralytics on {chosen} ({devices.get_device_name(chosen)})")
    return chosen


def select_the_device() -> None:
    from ultralytics.utils import torch_utils

    around_everywhere(torch_utils, "select_device")(_select)


def _start_timer(original: Function, timer: Any, *args: Any, **kwargs: Any) -> None:
    original(timer, *args, **kwargs)
    if str(timer.device).startswith("pumice"):
        timer.accelerator = backend


def time_queued_work() -> None:
    from ultralytics.utils.ops import Profile

    around(Profile, "__init__")(_start_timer)


def _replace_scaler(original: Function, trainer: Any, *args: Any, **kwargs: Any) -> None:
    if trainer.device.type == "pumice":
        trainer.scaler = torch.amp.GradScaler("pumice", enabled=trainer.amp and trainer.args.amp != "bf16")
    original(trainer, *args, **kwargs)


def scale_the_loss() -> None:
    from ultralytics.engine.trainer import BaseTrainer

    # Every training calls this, after making its scaler and before restoring that one's state.
    around(BaseTrainer, "resume_training")(_replace_scaler)
    warnings.filterwarnings("ignore", r"torch\.cuda\.amp\.GradScaler is enabled", module=r"ultralytics\.")
