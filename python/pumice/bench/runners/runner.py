from abc import ABC, abstractmethod
from collections.abc import Sequence

from pumice.bench.jobs.job import Job, Step
from pumice.bench.workloads import Workload


class Runner(ABC):
    """Constructing one must not touch the device, because opening it is part of the first call's time."""

    drops_unread_work = False

    def __init__(self, workload: Workload, wanted_device: str) -> None:
        self.workload = workload
        self.wanted_device = wanted_device

    def index_among(self, names: Sequence[str]) -> int:
        """The device that Pumice uses if it is there, and otherwise the first."""
        if not names:
            raise RuntimeError("it finds no device")
        return names.index(self.wanted_device) if self.wanted_device in names else 0

    def convert(self, job: Job) -> None:  # noqa: B027 (most sides have nothing to convert)
        """Work that is done once before a model ships, and so is not timed."""

    @abstractmethod
    def open(self) -> str:
        """Chooses the device, and returns its name."""

    @abstractmethod
    def place(self, job: Job) -> Step: ...

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def precision(self) -> str: ...

    def most_held_bytes(self) -> int:
        """What the results of one sample may add up to."""
        return 4 * 2**30

    def take_counters(self) -> dict[str, int]:
        """What has run since the last call, for a side that counts."""
        return {}
