"""What a run finds. These classes are also the layout of its JSON."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Spread:
    """Seconds a step, over the samples."""

    median: float
    lower_quartile: float
    upper_quartile: float

    @staticmethod
    def of(values: Sequence[float]) -> "Spread":
        # Doubled, because `quantiles` wants two values and a very slow step may have one sample.
        lower, median, upper = statistics.quantiles([*values, *values], method="inclusive")
        return Spread(median, lower, upper)


@dataclass(frozen=True)
class Counters:
    per_step: dict[str, float]
    """Means over the timed steps."""
    third_step: dict[str, int]
    """That step alone, between two synchronisations, with no other step's result held."""
    compiles_after_third_step: int


@dataclass
class Measurement:
    precision: str
    first_call_seconds: float
    """With empty caches."""
    step_seconds: Spread
    """The workload's figure: `wall_seconds`, or `host_seconds` where it times the host."""
    wall_seconds: Spread
    host_seconds: Spread
    samples: int
    steps_per_sample: int
    least_bytes: int
    counters: Counters | None
    warnings: list[str]
    warm_first_call_seconds: float | None = None


@dataclass(frozen=True)
class Rate:
    per_second: float
    unit: Literal["FLOP", "B"]
    share_of_peak: float | None


@dataclass(frozen=True)
class Shortage:
    limit_bytes: int
    shortfall_bytes: int
    """How far the limit is below Pumice's peak without one."""


@dataclass
class Outcome:
    """One workload on one side."""

    side: str
    status: Literal["ok", "wrong", "failed"]
    reason: str | None = None
    measurement: Measurement | None = None
    errors: dict[str, float | None] = field(default_factory=dict)
    """Relative to the CPU's values. None stands for a wrong shape, or a value that is not finite."""
    rate: Rate | None = None
    log: str | None = None
    """After a failure, the traceback and whatever else the process printed."""
    shortage: Shortage | None = None

    @property
    def trusted(self) -> Measurement | None:
        return self.measurement if self.status == "ok" else None


@dataclass
class Comparison:
    """One workload on every side that runs it, Pumice first."""

    workload: str
    size: str
    flops: int
    outcomes: list[Outcome]


@dataclass
class Report:
    size: str
    devices: dict[str, str]
    """Each side's."""
    driver: str
    versions: dict[str, str]
    settings: dict[str, str]
    seconds: float
    comparisons: list[Comparison]
