"""Times and checks each candidate kernel for a call."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from pumice import _core
from pumice.profiling import profile
from pumice.tuning.calls import Call

MARGIN = 1.03
"""How much faster than the default a candidate must be, so that noise picks no winner."""
INEXACT_METHOD = "winograd-4"
"""Its transforms round, so it only comes near to a whole number."""
NEAR = 1 / 16


@dataclass
class Contest:
    problem: str
    milliseconds: dict[str, float] = field(default_factory=dict)
    """For each candidate, the default first. One that gave a wrong result takes for ever."""

    @property
    def default(self) -> str:
        return next(iter(self.milliseconds))

    @property
    def winner(self) -> str:
        fastest = min(self.milliseconds, key=self.milliseconds.__getitem__)
        return (
            fastest if self.milliseconds[fastest] * MARGIN < self.milliseconds[self.default] else self.default
        )

    @property
    def wrong(self) -> list[str]:
        return [name for name, taken in self.milliseconds.items() if math.isinf(taken)]


def _is_within(distance: float, result: torch.Tensor, expected: torch.Tensor) -> bool:
    """Whether `result` could be the rounding, to its dtype, of values that near to `expected`."""
    least, most = ((expected + offset).to(result.dtype) for offset in (-distance, distance))
    return result.shape == expected.shape and bool(((least <= result) & (result <= most)).all())


class Search:
    """Holds a contest for each problem that calls lead to on a device, and leaves the winners in force."""

    def __init__(self, seconds: float, announce: Callable[[str], object], device: int = 0) -> None:
        self.device = device
        self.seconds = seconds
        self.announce = announce
        self.contests: dict[str, Contest] = {}
        self._chosen: dict[str, str] = {}
        _core.set_winners(self.device, {})

    def tune(self, call: Call) -> None:
        run = call.on(f"pumice:{self.device}")
        # On the CPU device most calls have no choice, and so need no reference.
        if _core.survey(self.device, run).keys() - self.contests.keys():
            self._settle(run, call.on("cpu")())

    def _settle(self, run: Callable[[], torch.Tensor], expected: torch.Tensor, leeway: float = 0) -> None:
        for problem, candidates in _core.survey(self.device, run).items():
            if problem in self.contests:
                continue
            contest = self.contests[problem] = Contest(problem)
            for candidate in candidates:
                self._choose(problem, candidate)
                distance = NEAR if candidate == INEXACT_METHOD else leeway
                # A way to convolve may lead to products of its own.
                self._settle(run, expected, distance)
                self.announce(f"{problem}: {candidate}")
                is_right = _is_within(distance, run().cpu(), expected)
                contest.milliseconds[candidate] = self._time(run) if is_right else math.inf
            self._choose(problem, contest.winner)

    def _choose(self, problem: str, candidate: str) -> None:
        self._chosen[problem] = candidate
        _core.set_winners(self.device, self._chosen)

    def _time(self, run: Callable[[], torch.Tensor]) -> float:
        """The best of several runs, by the device's clock."""
        times: list[float] = []
        deadline = time.perf_counter() + self.seconds
        while len(times) < 2 or time.perf_counter() < deadline:
            with profile(self.device) as taken:
                _kept_until_it_has_run = run()
            times.append(taken.total_ms)
        return min(times)
