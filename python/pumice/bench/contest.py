"""Runs one workload on every side, in alternating rounds, and judges what comes back."""

import math
import statistics
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from pumice.bench.checking import Evidence, allowed_error, errors_of, objection_to
from pumice.bench.entrant import Entrant
from pumice.bench.isolation import ChildError, run_isolated
from pumice.bench.options import Precision
from pumice.bench.request import Request
from pumice.bench.results import Comparison, Measurement, Outcome, Shortage
from pumice.bench.sides import COPYING, CPU, PUMICE, Side
from pumice.bench.timing import ROUNDS

# TF32 has float16's significand.
ROUNDS_LIKE: dict[str, Precision] = {"fp16": "fp16", "tf32": "fp16", "bf16": "bf16"}


def judge(
    side: Side,
    measurement: Measurement,
    errors: dict[str, float],
    rounding: Mapping[str, float] | None = None,
) -> Outcome:
    reason = objection_to(errors, measurement.precision, rounding)
    if (
        measurement.counters
        and (moved := measurement.counters.per_step["bytes_moved"]) < measurement.least_bytes
    ):
        reason = f"work was skipped: a step moved {moved:.0f} bytes, but needs {measurement.least_bytes}"
    finite = {name: error if math.isfinite(error) else None for name, error in errors.items()}
    allowed = {name: allowed_error(name, measurement.precision, rounding) for name in errors}
    return Outcome(
        side.name, "wrong" if reason else "ok", reason, measurement, finite, allowed_errors=allowed
    )


def paired_ratio(theirs: Measurement, ours: Measurement) -> float:
    """The two halves of a pair ran moments apart, so the machine's drift cancels."""
    pairs = zip(theirs.round_seconds, ours.round_seconds, strict=False)
    ratios = [their_seconds / our_seconds for their_seconds, our_seconds in pairs if our_seconds]
    return statistics.median(ratios or [theirs.step_seconds.median / ours.step_seconds.median])


class Contest:
    def __init__(self, request: Request, sides: Sequence[Side], timeout: float, interleaves: bool) -> None:
        """`request` is Pumice's, which is the first of the sides."""
        self.request, self.timeout, self.interleaves = request, timeout, interleaves
        self.sides = [side for side in sides if side.runs(request.workload) or not side.is_variant]
        self.entrants: dict[str, Entrant] = {}
        self.shortages: dict[str, Shortage] = {}
        self.rounding: dict[Precision, dict[str, float]] = {}

    def run(self) -> Comparison:
        workload, flops = self.request.workload, 0
        try:
            expected, flops = self._on_cpu("reference")
            self._time([side for side in self.sides if side.runs(workload)])
            outcomes = {side.name: self._outcome(side, expected) for side in self.sides}
        except ChildError as error:
            reason = f"the CPU gave no reference: {error}"
            outcomes = {side.name: Outcome(side.name, "failed", reason, log=error.log) for side in self.sides}
        for side in self.sides:
            outcome = outcomes[side.name]
            baseline = outcomes.get(COPYING.name if side.copies and side != COPYING else PUMICE.name)
            if baseline and baseline is not outcome and baseline.trusted and outcome.trusted:
                outcome.ratio, outcome.baseline = (
                    paired_ratio(outcome.trusted, baseline.trusted),
                    baseline.side,
                )
        return Comparison(workload.name, workload.describe(self.request.size), flops, [*outcomes.values()])

    def _on_cpu(self, task: str, precision: Precision | None = None) -> Any:  # noqa: ANN401
        request = replace(self.request, side=CPU, precision=precision)
        return run_isolated(f"pumice.bench.tasks:{task}", request, {}, self.timeout)

    def _time(self, sides: Sequence[Side]) -> None:
        with ExitStack() as stack:
            for group in [sides] if self.interleaves else [[side] for side in sides]:
                live = []
                for side in group:
                    if request := self._request_for(side):
                        live.append(stack.enter_context(closing(Entrant(request, self.timeout))))
                        self.entrants[side.name] = live[-1]
                        live[-1].start()
                for entrant in live * ROUNDS:
                    entrant.take_round()
                for entrant in live:
                    entrant.finish()
            # The native device compiles nothing, and so has no caches to fill.
            if not self.request.threads and PUMICE.name in self.entrants:
                self.entrants[PUMICE.name].time_warm_first_call()

    def _request_for(self, side: Side) -> Request | None:
        ours = self.entrants.get(PUMICE.name)
        if side.memory_share:
            if not (ours and (peak := ours.peak_device_bytes)):
                return None
            limit = int(side.memory_share * peak)
            self.shortages[side.name] = Shortage(limit, peak - limit)
            side = side.limited_to(limit)
        return replace(self.request, side=side, choices=ours.choices if ours and side.follows else None)

    def _outcome(self, side: Side, expected: Evidence) -> Outcome:
        if not side.runs(self.request.workload):
            return Outcome(side.name, "unsupported")
        if not (entrant := self.entrants.get(side.name)):
            return Outcome(side.name, "failed", "Pumice gave no peak to take a share of")
        if entrant.error:
            outcome = Outcome(side.name, "failed", str(entrant.error), log=entrant.error.log)
        else:
            assert entrant.result
            measurement, evidence = entrant.result
            rounding = self._rounding_errors(measurement.precision, expected)
            outcome = judge(side, measurement, errors_of(evidence, expected), rounding)
        outcome.shortage = self.shortages.get(side.name)
        return outcome

    def _rounding_errors(self, precision: str, expected: Evidence) -> dict[str, float] | None:
        """How far rounding to that precision takes the CPU's own training from its float32 values."""
        if "update" not in expected or not (like := ROUNDS_LIKE.get(precision)):
            return None
        if like not in self.rounding:
            self.rounding[like] = errors_of(self._on_cpu("rounded_reference", like), expected)
        return self.rounding[like]
