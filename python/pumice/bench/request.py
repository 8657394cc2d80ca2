from dataclasses import dataclass

from pumice.bench.options import Choices, Precision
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
    threads: int | None = None
    """Those of the native device, if it is Pumice's."""
    precision: Precision | None = None
    """Every side's, beside the native device. Otherwise each side has its own."""
    choices: Choices | None = None
    """Without these, the side tries what is on offer and keeps the fastest."""
