"""Streams and events. A device runs the work of all its streams in the order that it was issued."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

from pumice.torch.devices import Device, index_of


class MakesItsBase(type):
    """For a class that only constructs its base, because PyTorch's methods reject subclasses."""

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, cls.__bases__)


class Stream(torch.Stream, metaclass=MakesItsBase):
    """All of a device's streams share one queue, so their work never overlaps."""

    def __new__(cls, device: Device = None, priority: int = 0) -> Any:
        return torch.Stream(torch.device("pumice", index_of(device)), priority=priority)


class Event(torch.Event, metaclass=MakesItsBase):
    """A point in the queue, which can be waited for and timed."""

    def __new__(cls, enable_timing: bool = False, blocking: bool = False) -> Any:
        return torch.Event("pumice", enable_timing=enable_timing, blocking=blocking)


def current_stream(device: Device = None) -> torch.Stream:
    return torch.accelerator.current_stream(index_of(device))


def default_stream(device: Device = None) -> torch.Stream:
    current = current_stream(device)
    return torch.Stream(stream_id=0, device_index=current.device_index, device_type=current.device_type)


def set_stream(stream: torch.Stream) -> None:
    torch.accelerator.set_stream(stream)


def stream(stream: torch.Stream | None) -> AbstractContextManager[object]:
    return nullcontext() if stream is None else stream
