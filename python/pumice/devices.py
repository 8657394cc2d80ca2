"""The devices that Vulkan's drivers offer, the CPU, and which of them this process uses."""

from dataclasses import dataclass, field

from pumice import _core


@dataclass(frozen=True)
class DeviceInfo:
    """One device, as `pumice devices --json` prints it."""

    index: int
    """Its position in `discovered()`, which is what PUMICE_DEVICE takes."""
    name: str
    kind: str
    """A kind of GPU, "software" for a Vulkan driver that runs on the processor, or "cpu"."""
    vendor: str
    driver: str
    """For the CPU, the instruction set."""
    vulkan_version: str
    """Empty for the CPU."""
    total_memory: int
    largest_tensor: int
    """The driver's limit on one allocation, in bytes."""
    unified_memory: bool
    compute_units: int
    """For the CPU, its threads."""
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
    favours_float16: bool = field(default=False, kw_only=True)
    """Whether products are much faster in float16 than in bfloat16."""

    @property
    def is_gpu(self) -> bool:
        return self.kind not in ("software", "cpu")

    @property
    def is_vulkan(self) -> bool:
        return self.kind != "cpu"


def discovered() -> list[DeviceInfo]:
    """Every device that a driver lists, usable or not, and then the CPU."""
    return [DeviceInfo(**fields) for fields in _core.adapters()]


def usable_vulkan(devices: list[DeviceInfo]) -> list[DeviceInfo]:
    """Those of `devices` that are Vulkan's, and have no problem."""
    return [device for device in devices if device.is_vulkan and not device.problem]


def in_use() -> list[DeviceInfo]:
    """`pumice:0`, `pumice:1` and so on, as PUMICE_DEVICE and PUMICE_EMULATE make them."""
    return [DeviceInfo(**fields) for fields in _core.devices()]


def chosen_by(wanted: str | None, asker: str = "") -> list[DeviceInfo]:
    """What PUMICE_DEVICE would choose with this value. `asker` is what an error calls the value."""
    return [DeviceInfo(**fields) for fields in _core.choose_adapters([wanted] if wanted else [], asker)]
