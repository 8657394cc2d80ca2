"""PyTorch's profilers. They record operations on the host, and this adds the current device's kernels."""

import gzip
import json
import time
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch._C._autograd import DeviceType
from torch.autograd.profiler import profile as HostProfile
from torch.autograd.profiler_util import FunctionEvent

from pumice import profiling
from pumice.patching import Function, around
from pumice.torch import devices


class _Kernels:
    """Those that run until `stack` is closed."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack, self.device = stack, devices.current_device()
        self.taken = self.stack.enter_context(profiling.profile(self.device))
        # The end of one kernel that the host waits for ties the device's clock to the host's.
        _marker = torch.zeros(1, device=torch.device("pumice", self.device))
        devices.synchronize(self.device)
        self.marker_end_ns = time.time_ns()

    def since(self, origin_ns: int) -> list[tuple[profiling.KernelRun, float]]:
        """Each with its start, in microseconds."""
        marker, *runs = self.taken.runs
        shift = (self.marker_end_ns - origin_ns) / 1000 - (marker.start_ms + marker.duration_ms) * 1000
        return [(run, run.start_ms * 1000 + shift) for run in runs]


_kernels: WeakKeyDictionary[HostProfile, _Kernels] = WeakKeyDictionary()


def _name_of(run: profiling.KernelRun) -> str:
    return f"{run.operations} ({run.kernel})"


def _configure(original: Function, /, *args: Any, **options: Any) -> None:
    # Without Kineto, PyTorch asks the device to time each operation, but operations here run fused and later.
    if options.get("use_device") == "pumice":
        options["use_kineto"] = True
    original(*args, **options)


def _start(original: Function, host: HostProfile) -> None:
    _kernels.pop(host, None)
    stack = ExitStack()
    if host.use_device == "pumice":
        try:
            _kernels[host] = _Kernels(stack)
        except RuntimeError as error:
            warnings.warn(f"The profile will lack Pumice's kernels, because {error}", stacklevel=1)
    try:
        original(host)
    except BaseException:
        stack.close()
        raise


def _stop(original: Function, host: HostProfile, *exception: object) -> Any:
    try:
        if host in _kernels:
            _kernels[host].stack.close()
    finally:
        original(host, *exception)
    return False


def _with_kernels(original: Function, host: HostProfile, result: Any, *args: Any, **options: Any) -> Any:
    events: list[FunctionEvent] = original(host, result, *args, **options)
    if host not in _kernels:
        return events
    kernels, first_id = _kernels[host], max((event.id for event in events), default=0) + 1
    events += [
        FunctionEvent(
            id=number,
            name=_name_of(run),
            trace_name=_name_of(run),
            overload_name="",
            thread=0,
            start_us=start,
            end_us=start + run.duration_ms * 1000,
            input_shapes=[],
            stack=[],
            use_device="pumice",
            device_type=DeviceType.PrivateUse1,
            device_index=kernels.device,
            device_resource_id=0,
        )
        for number, (run, start) in enumerate(kernels.since(result.trace_start_ns()), first_id)
    ]
    return sorted(events, key=lambda event: (event.time_range.start, -event.time_range.end))


def _export(original: Function, host: HostProfile, path: str, *args: Any, **options: Any) -> None:
    original(host, path, *args, **options)
    if host not in _kernels:
        return
    contents = Path(path).read_bytes()
    is_packed = contents.startswith(b"\x1f\x8b")
    trace, device = json.loads(gzip.decompress(contents) if is_packed else contents), _kernels[host].device
    # As for CUDA, a device is a process, and its stream a thread.
    track = {"pid": device, "tid": 0}
    trace["traceEvents"] += [
        {"name": "process_labels", "ph": "M", "args": {"labels": f"pumice:{device}"}} | track,
        *(
            run.as_trace_event() | {"name": _name_of(run), "cat": "kernel", "ts": start} | track
            for run, start in _kernels[host].since(trace.get("baseTimeNanoseconds", 0))
        ),
    ]
    contents = json.dumps(trace).encode()
    Path(path).write_bytes(gzip.compress(contents) if is_packed else contents)


def register() -> None:
    around(HostProfile, "__init__")(_configure)
    around(HostProfile, "_start_trace")(_start)
    around(HostProfile, "__exit__")(_stop)
    around(HostProfile, "_parse_kineto_results")(_with_kernels)
    around(HostProfile, "export_chrome_trace")(_export)
