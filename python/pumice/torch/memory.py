"""Memory statistics. `allocated` is what living tensors hold; `reserved` is what the driver has given."""

import torch

from pumice.torch.devices import Device, index_of


def memory_allocated(device: Device = None) -> int:
    """The bytes that living tensors hold."""
    return torch.accelerator.memory_allocated(index_of(device))


def max_memory_allocated(device: Device = None) -> int:
    return torch.accelerator.max_memory_allocated(index_of(device))


def memory_reserved(device: Device = None) -> int:
    """The bytes that the driver has given."""
    return torch.accelerator.memory_reserved(index_of(device))


def max_memory_reserved(device: Device = None) -> int:
    # The driver's total has no peak of its own, but it covered the tensors at theirs.
    return max(memory_reserved(device), max_memory_allocated(device))


def memory_stats(device: Device = None) -> dict[str, int]:
    """Has all of CUDA's keys. Those that describe its allocator's pools are 0."""
    return torch.accelerator.memory_stats(index_of(device)) | {
        "reserved_bytes.all.peak": max_memory_reserved(device)
    }


def memory_summary(device: Device = None, abbreviated: bool = False) -> str:
    rows = {
        "allocated": (memory_allocated(device), max_memory_allocated(device)),
        "reserved": (memory_reserved(device), max_memory_reserved(device)),
    }
    return "\n".join(
        f"pumice:{index_of(device)} {name}: {now / 2**20:.1f} MiB, at most {peak / 2**20:.1f} MiB"
        for name, (now, peak) in rows.items()
    )


def reset_peak_memory_stats(device: Device = None) -> None:
    torch.accelerator.reset_peak_memory_stats(index_of(device))


def mem_get_info(device: Device = None) -> tuple[int, int]:
    """The free bytes, and the total."""
    return torch.accelerator.get_memory_info(index_of(device))


def empty_cache() -> None:
    """Gives back the blocks that hold no tensor."""
    torch.accelerator.empty_cache()
