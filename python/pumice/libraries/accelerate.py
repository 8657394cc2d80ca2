"""Accelerate finds the device by itself, through `torch.accelerator`. These places do not ask."""

import os
from typing import Any

import torch
from accelerate import DistributedType, PartialState
from accelerate.utils import memory

from pumice.patching import Function, around, around_everywhere
from pumice.torch import devices


def _choose_backend(
    original: Function, state: Any, cpu: bool = False, sagemaker_dp: bool = False, backend: str | None = None
) -> Any:
    chosen, kind = original(state, cpu, sagemaker_dp, backend)
    is_one_of_several = int(os.environ.get("LOCAL_RANK", -1)) != -1
    if kind == DistributedType.NO and is_one_of_several and not cpu:
        return backend or "pumice", DistributedType.MULTI_GPU
    return chosen, kind


def _take_the_ranks_device(original: Function, state: Any) -> None:
    if state.device is None and state.distributed_type == DistributedType.MULTI_GPU:
        state.device = torch.device("pumice", state.local_process_index % devices.device_count())
        devices.set_device(state.device)
    original(state)


def join_the_ranks() -> None:
    around(PartialState, "_prepare_backend")(_choose_backend)
    around(PartialState, "set_device")(_take_the_ranks_device)


def recognise_running_out() -> None:
    around_everywhere(memory, "should_reduce_batch_size")(
        lambda original, exception: isinstance(exception, torch.OutOfMemoryError) or original(exception)
    )
