"""Streams and events. A device runs the work of all its streams in the order that it was issued."""

from contextlib import AbstractContextManager, nullcontext

import torch

from pumice.torch.devices import Device, index_of

# PyTorch's methods reject subclasses of its streams and events, so these two make plain ones.


def Stream(device: Device = None, priority: int = 0) -> torch.Stream:
    return torch.Stream(torch.device("pumice", index_of(device)), priority=priority)


def Event(enable_timing: bool = False, blocking: bool = False) -> torch.Event:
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
