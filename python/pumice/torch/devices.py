"""Finding and choosing devices."""

import torch

from pumice import _core, _torch  # noqa: F401 (loading the plug-in registers the device)
from pumice.devices import DeviceInfo, in_use

Device = torch.device | str | int | None


def index_of(device: Device) -> int:
    """The index that `device` names, or else the current one."""
    if device is None or isinstance(device, int):
        return current_device() if device is None or device < 0 else device
    device = torch.device(device)
    if device.type != "pumice":
        raise ValueError(f"Expected a pumice device, but got: {device}")
    return index_of(device.index)


def device_count() -> int:
    """Those that the settings choose: by default every GPU, or the CPU device if there is none."""
    return len(_core.devices())


def is_available() -> bool:
    """True with no GPU too, because the CPU device then serves."""
    return device_count() > 0


def _lazy_init() -> None:
    """PyTorch calls this before the device's first use, while it still holds the GIL, as drivers need.

    Of several devices, it cannot tell which will be used.
    """
    _core.open_lone_device()


def init() -> None:
    """Opens the current device, which its first use would also do."""
    _core.open_device(current_device())


def is_initialized() -> bool:
    return _core.is_any_device_open()


def current_device() -> int:
    return torch.accelerator.current_device_index()


def set_device(device: Device) -> None:
    index = index_of(device)
    _core.open_device(index)
    torch.accelerator.set_device_index(index)


class device:
    """Makes a device current within a `with` block."""

    def __init__(self, device: Device) -> None:
        self.idx = index_of(device)

    def __enter__(self) -> None:
        self._previous = current_device()
        set_device(self.idx)

    def __exit__(self, *_: object) -> None:
        torch.accelerator.set_device_index(self._previous)


def get_device_properties(device: Device = None) -> DeviceInfo:
    """Opens the device, and describes it."""
    index = index_of(device)
    _core.open_device(index)
    return in_use()[index]


def get_device_name(device: Device = None) -> str:
    return get_device_properties(device).name


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """It always works. As on CUDA, `including_emulation=False` asks whether it is as fast as float16."""
    return including_emulation or not get_device_properties().favours_float16


def synchronize(device: Device = None) -> None:
    """Runs what is queued, waits for it, and raises any error that a kernel met."""
    torch.accelerator.current_stream(index_of(device)).synchronize()
