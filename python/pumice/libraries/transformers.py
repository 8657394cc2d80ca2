"""Transformers loads each of its parts only when it is used, so each function here imports only its own."""

import inspect
import os
from pathlib import Path
from typing import Any

import torch

from pumice.patching import Function, around, around_everywhere
from pumice.torch import devices, random


def use_no_hub_kernels() -> None:
    os.environ.setdefault("USE_HUB_KERNELS", "0")


def _follow_accelerate(original: Function, arguments: Any) -> Any:
    device = original(arguments)
    state = arguments.distributed_state
    if state is None or state.device.type != "pumice" or arguments.use_cpu:
        return device
    # More would mean DataParallel, and a batch for each device that all runs on the first.
    arguments._n_gpu = 1
    return torch.device("pumice", devices.index_of(state.device))


def train_on_the_device() -> None:
    from transformers import training_args

    around(training_args.TrainingArguments._setup_devices, "func")(_follow_accelerate)
    around_everywhere(training_args, "is_torch_bf16_gpu_available")(lambda _: devices.is_available())


def _generator_file(trainer: Any, checkpoint: str) -> Path:
    return Path(checkpoint, f"rng_state_pumice_{trainer.args.process_index}.pth")


def _save_generator(original: Function, trainer: Any, output_dir: str) -> None:
    original(trainer, output_dir)
    if trainer.args.device.type == "pumice":
        torch.save(random.get_rng_state(trainer.args.device), _generator_file(trainer, output_dir))


def _load_generator(original: Function, trainer: Any, checkpoint: str | None) -> None:
    original(trainer, checkpoint)
    if checkpoint and trainer.args.device.type == "pumice" and _generator_file(trainer, checkpoint).exists():
        state = torch.load(_generator_file(trainer, checkpoint), weights_only=True)
        random.set_rng_state(state, trainer.args.device)


def checkpoint_the_generator() -> None:
    from transformers.trainer import Trainer

    around(Trainer, "_save_rng_state")(_save_generator)
    around(Trainer, "_load_rng_state")(_load_generator)


def _numbered(device: Any) -> Any:
    return torch.device("pumice", device) if isinstance(device, int) and device >= 0 else device


def _start_pipeline(original: Function, pipeline: Any, model: Any, *args: Any, **kwargs: Any) -> None:
    call = inspect.signature(original).bind(pipeline, model, *args, **kwargs)
    device_map = getattr(model, "hf_device_map", None)
    if device_map is None:
        device = call.arguments.get("device")
        call.arguments["device"] = _numbered(0 if device is None else device)
    original(*call.args, **call.kwargs)
    # A model that is spread over devices may be given none, and takes its inputs on the first.
    if device_map and isinstance(first := next(iter(device_map.values())), int):
        pipeline.device = _numbered(first)


def number_pipelines_devices() -> None:
    from transformers.pipelines.base import Pipeline

    around(Pipeline, "__init__")(_start_pipeline)
