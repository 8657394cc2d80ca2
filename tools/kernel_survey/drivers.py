"""Mesa's Vulkan drivers, and what each calls the figures that it reports."""

from collections.abc import Callable
from dataclasses import dataclass

from kernel_survey.listings import read_amd, read_intel, read_nvidia
from kernel_survey.machine_code import Block


@dataclass(frozen=True)
class Driver:
    manifest: str
    kernel_module: str
    read_listing: Callable[[str], list[Block]]
    registers: str
    spills: str
    """To memory."""
    scratch: str
    """The bytes that those take, with any array that could not stay in registers."""
    scalar_spills: str | None
    """To other registers, which costs an instruction and no memory."""
    occupancy: str | None


RADV = Driver(
    manifest="radeon",
    kernel_module="amdgpu",
    read_listing=read_amd,
    registers="VGPRs",
    spills="Spilled VGPRs",
    scratch="Scratch size",
    scalar_spills="Spilled SGPRs",
    occupancy="Subgroups per SIMD",
)
NVK = Driver(
    manifest="nouveau",
    kernel_module="nouveau",
    read_listing=read_nvidia,
    registers="Number of GPRs",
    spills="Spills to memory",
    scratch="SLM size",
    scalar_spills="Spills to reg",
    occupancy="Max warps/SM",
)
# Every thread has the same registers, so its compiler narrows the subgroup instead of lowering occupancy.
ANV = Driver(
    manifest="intel",
    kernel_module="intel",
    read_listing=read_intel,
    registers="Max live registers",
    spills="Spills",
    scratch="Scratch Memory Size",
    scalar_spills=None,
    occupancy=None,
)
