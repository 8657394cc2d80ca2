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


class Search:
    """Holds a contest for each problem that calls lead to on `pumice:0`, and leaves the winners in force."""

    def __init__(self, seconds: float, announce: Callable[[str], object]) -> None:
        self.seconds = seconds
        self.announce = announce
        self.contests: dict[str, Contest] = {}
        self._chosen: dict[str, str] = {}
        _core.set_winners(0, {})

    def tune(self, call: Call) -> None:
        self._settle(call.on("pumice:0"), call.on("cpu")())

    def _settle(self, run: Callable[[], torch.Tensor], expected: torch.Tensor) -> None:
        for problem, candidates in _core.survey(0, run).items():
            if problem in self.contests:
                continue
            contest = self.contests[problem] = Contest(problem)
            for candidate in candidates:
                self._choose(problem, candidate)
                # A way to convolve may lead to products of its own.
                self._settle(run, expected)
                self.announce(f"{problem}: {candidate}")
                result = run().cpu()
                is_right = torch.equal(result, expected.to(result.dtype))
                contest.milliseconds[candidate] = self._time(run) if is_right else math.inf
            self._choose(problem, contest.winner)

    def _choose(self, problem: str, candidate: str) -> None:
        self._chosen[problem] = candidate
        _core.set_winners(0, self._chosen)

    def _time(self, run: Callable[[], torch.Tensor]) -> float:
        """The best of several runs, by the device's clock."""
        times: list[float] = []
        deadline = time.perf_counter() + self.seconds
        while len(times) < 2 or time.perf_counter() < deadline:
            with profile() as taken:
                _kept_until_it_has_run = run()
            times.append(taken.total_ms)
        return min(times)
