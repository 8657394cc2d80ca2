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
    """With plain settings, and with empty caches but for Inductor's."""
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
    round_seconds: list[float] = field(default_factory=list)
    """The median of `step_seconds` in each round."""
    choices: dict[str, str] = field(default_factory=dict)
    """The memory format and the form of the optimizer that were timed, where there was a choice."""
    trial_seconds: dict[str, float] = field(default_factory=dict)
    """The quickest step with each set of choices that was tried."""
    first_step_ratio: float | None = None
    """The first step, with its weights already placed, over the median of the next few."""
    peak_resident_bytes: int | None = None
    """The growth of the process's peak, from before the weights were made until after those steps."""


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
    status: Literal["ok", "wrong", "failed", "unsupported"]
    reason: str | None = None
    measurement: Measurement | None = None
    errors: dict[str, float | None] = field(default_factory=dict)
    """Relative to the CPU's values. None stands for a wrong shape, or a value that is not finite."""
    rate: Rate | None = None
    log: str | None = None
    """After a failure, the traceback and whatever else the process printed."""
    shortage: Shortage | None = None
    allowed_errors: dict[str, float] = field(default_factory=dict)
    ratio: float | None = None
    """Its time over the baseline's: the median over the rounds."""
    baseline: str | None = None
    """Pumice's side that makes the same copies as this one."""
    share_of_multiply_add_peak: float | None = None

    @property
    def trusted(self) -> Measurement | None:
        return self.measurement if self.status == "ok" else None


@dataclass
class Comparison:
    """One workload on every side, Pumice first."""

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
    threads: dict[str, int] = field(default_factory=dict)
    """Of each side that shares the native device's cores. Empty if Pumice is on another device."""
    multiply_add_peaks: dict[str, float] = field(default_factory=dict)
    """What those threads can do in float32, in FLOP/s."""
