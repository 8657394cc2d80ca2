"""`torch.cuda`, served by `torch.pumice`."""

import inspect
from dataclasses import asdict, dataclass
from typing import Any

import torch

from pumice.devices import DeviceInfo
from pumice.patching import around
from pumice.run.cuda.names import asker_calls_cuda, call_translated, translated
from pumice.torch import backend, devices, memory, streams
from pumice.torch.devices import Device

# Scripts take 8.0 and above as leave to use TF32 and CUDA's own attention libraries.
CAPABILITY = (7, 0)


@dataclass(frozen=True)
class Properties(DeviceInfo):
    major: int
    minor: int
    multi_processor_count: int


class Stream(torch.Stream, metaclass=streams.MakesItsBase):
    def __new__(cls, device: Device = None, priority: int = 0) -> Any:
        return streams.Stream(translated(device), priority)


class device(devices.device):
    def __init__(self, device: Device) -> None:
        super().__init__(translated(device))


def is_available() -> bool:
    return not asker_calls_cuda() and devices.is_available()


def get_device_properties(device: Device = None) -> Properties:
    info = devices.get_device_properties(translated(device))
    major, minor = CAPABILITY
    return Properties(**asdict(info), major=major, minor=minor, multi_processor_count=info.compute_units)


def redirect() -> None:
    functions: dict[str, object] = {
        name: value for name, value in vars(backend).items() if inspect.isfunction(value)
    }
    functions |= {
        "memory_cached": memory.memory_reserved,
        "max_memory_cached": memory.max_memory_reserved,
        "reset_max_memory_allocated": memory.reset_peak_memory_stats,
        "reset_max_memory_cached": memory.reset_peak_memory_stats,
        "reset_accumulated_memory_stats": torch.accelerator.reset_accumulated_memory_stats,
    }
    for module in torch.cuda, torch.cuda.memory, torch.cuda.random:
        shared = functions.keys() & vars(module).keys()
        vars(module).update({name: functions[name] for name in shared})
        around(module, *shared)(call_translated)

    vars(torch.cuda).update(
        Event=streams.Event,
        Stream=Stream,
        device=device,
        is_available=is_available,
        get_device_properties=get_device_properties,
        get_device_capability=lambda device=None: CAPABILITY,
        is_current_stream_capturing=lambda: False,
        ipc_collect=lambda: None,
    )
    for module in torch.accelerator, torch.accelerator.memory:
        around(module, "_get_device_index")(call_translated)
    around(torch.autograd.profiler.profile, "__init__")(call_translated)
    # These only annotate the timeline of NVIDIA's profiler.
    around(torch.cuda.nvtx, "mark", "range_push", "range_pop", "range_start", "range_end")(lambda *_: 0)
