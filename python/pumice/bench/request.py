from dataclasses import dataclass

from pumice.bench.sides import Side
from pumice.bench.workloads import Size, Workload


@dataclass(frozen=True)
class Request:
    """All that a child process is told."""

    workload: Workload
    side: Side
    size: Size
    device_name: str
    """Pumice's device, which peers take too if they can."""
    seconds: float
    """How long to warm up, and then how long to time."""
