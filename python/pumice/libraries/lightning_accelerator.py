"""The device as Lightning's interface for accelerators describes it."""

import sys
from collections.abc import Sequence

import torch

from pumice.torch import devices, memory


class PumiceAccelerator:
    """Lightning comes as four packages, each with its own base class, so this is registered with them."""

    @staticmethod
    def name() -> str:
        return "pumice"

    is_available = staticmethod(devices.is_available)

    @staticmethod
    def auto_device_count() -> int:
        # A notebook would fork for each device, and a forked child cannot use Vulkan.
        return 1 if hasattr(sys, "ps1") else devices.device_count()

    @staticmethod
    def parse_devices(wanted: int | str | Sequence[int]) -> list[int]:
        """Takes a count, -1 for all, or indices, each also as text."""
        if isinstance(wanted, str):
            wanted = [int(index) for index in wanted.split(",") if index] if "," in wanted else int(wanted)
        if isinstance(wanted, int):
            wanted = range(devices.device_count() if wanted == -1 else wanted)
        indices, present = list(wanted), list(range(devices.device_count()))
        if not indices or sorted(indices) != sorted(set(indices) & set(present)):
            raise ValueError(f"Expected different pumice devices out of {present}, but got {indices}")
        return indices

    @staticmethod
    def get_parallel_devices(indices: list[int]) -> list[torch.device]:
        return [torch.device("pumice", index) for index in indices]

    def setup_device(self, device: torch.device) -> None:
        devices.set_device(device)

    def setup(self, trainer: object) -> None:
        """The device needs nothing more."""

    def get_device_stats(self, device: devices.Device) -> dict[str, int]:
        return memory.memory_stats(device)

    def teardown(self) -> None:
        memory.empty_cache()
