"""What Vulkan's drivers offer, and which of it this process uses."""

from dataclasses import dataclass

from pumice import _core


@dataclass(frozen=True)
class DeviceInfo:
    index: int
    """Its position in the drivers' list, which is what PUMICE_DEVICE takes."""
    name: str
    kind: str
    vendor: str
    driver: str
    vulkan_version: str
    total_memory: int
    largest_tensor: int
    """The driver's limit on one allocation, in bytes."""
    unified_memory: bool
    compute_units: int
    storage_8bit: bool
    storage_16bit: bool
    float64: bool
    float16_matrix: tuple[int, int, int] | None
    """The m, n and k of the cooperative matrix that kernels would use."""
    bfloat16_matrix: tuple[int, int, int] | None
    fast_matrix_units: bool
    """Whether those are used without tuning."""
    problem: str | None
    """Why it cannot be used."""


def discovered() -> list[DeviceInfo]:
    """Every device that a driver lists, usable or not."""
    return [DeviceInfo(**fields) for fields in _core.adapters()]


def in_use() -> list[DeviceInfo]:
    """`pumice:0`, `pumice:1` and so on, as PUMICE_DEVICE and PUMICE_EMULATE make them."""
    return [DeviceInfo(**fields) for fields in _core.devices()]


def chosen_by(wanted: str | None, asker: str = "") -> list[DeviceInfo]:
    """What PUMICE_DEVICE would choose with this value. `asker` is what an error calls the value."""
    return [DeviceInfo(**fields) for fields in _core.choose_adapters([wanted] if wanted else [], asker)]
