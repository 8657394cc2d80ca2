"""Process groups, and `DataParallel`."""

import re
from datetime import timedelta
from typing import Any

import torch
from torch import distributed
from torch.distributed import distributed_c10d
from torch.distributed.constants import default_pg_timeout
from torch.distributed.utils import _to_kwargs

from pumice.patching import Function, around
from pumice.run.cuda.names import call_translated
from pumice.torch.distributed import HostStagedGroup


def _backend(name: str | None) -> str | None:
    """Also takes the form "cpu:gloo,cuda:nccl"."""
    return "pumice" if name and re.search(r"\b(nccl|gloo)\b", name.lower()) else name


def _init_process_group(original: Function, backend: str | None = None, *args: Any, **kwargs: Any) -> Any:
    return call_translated(original, _backend(backend), *args, **kwargs)


def _new_group(
    original: Function,
    ranks: object = None,
    timeout: object = None,
    backend: str | None = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    return call_translated(original, ranks, timeout, _backend(backend), *args, **kwargs)


def _monitored_barrier(
    original: Function, group: Any = None, timeout: timedelta | None = None, wait_all_ranks: bool = False
) -> Any:
    """PyTorch allows it only for a group that is called "gloo"."""
    group = group or distributed.group.WORLD
    if not isinstance(group, HostStagedGroup):
        return original(group, timeout, wait_all_ranks)
    return group.on_host.monitored_barrier(timeout or default_pg_timeout, wait_all_ranks=wait_all_ranks)


def _forward_on_first_device(_: Function, wrapper: Any, *inputs: Any, **options: Any) -> Any:
    """PyTorch scatters and gathers through CUDA itself, so the whole batch runs on one device."""
    if not inputs and not options:
        return wrapper.module()
    moved_inputs, moved_options = _to_kwargs(inputs, options, wrapper.src_device_obj, False)
    return wrapper.module(*moved_inputs[0], **moved_options[0])


def redirect() -> None:
    for module in distributed, distributed_c10d:
        around(module, "init_process_group")(_init_process_group)
        around(module, "new_group")(_new_group)
        around(module, "monitored_barrier")(_monitored_barrier)
    around(distributed, "is_nccl_available")(lambda _: True)
    around(torch.nn.DataParallel, "forward")(_forward_on_first_device)
