"""Runs workloads on each side in turn, and judges what comes back."""

import math
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from pumice.bench.checking import Evidence, errors_of, objection_to
from pumice.bench.isolation import ChildError, run_isolated
from pumice.bench.peaks import add_rates
from pumice.bench.request import Request
from pumice.bench.results import Comparison, Measurement, Outcome, Report, Shortage
from pumice.bench.sides import CPU, PUMICE, Side
from pumice.bench.workloads import Size, Workload
from pumice.devices import DeviceInfo


def judge(side: Side, measurement: Measurement, errors: dict[str, float]) -> Outcome:
    reason = objection_to(errors, measurement.precision)
    if (
        measurement.counters
        and (moved := measurement.counters.per_step["bytes_moved"]) < measurement.least_bytes
    ):
        reason = f"work was skipped: a step moved {moved:.0f} bytes, but needs {measurement.least_bytes}"
    finite = {name: error if math.isfinite(error) else None for name, error in errors.items()}
    return Outcome(side.name, "wrong" if reason else "ok", reason, measurement, finite)


@dataclass(frozen=True)
class Suite:
    sides: Sequence[Side]
    device: DeviceInfo
    size: Size
    seconds: float
    timeout: float

    def run(self, workloads: Sequence[Workload], announce: Callable[[str], None]) -> Report:
        """Raises before anything is timed if a side has no device."""
        start = time.perf_counter()
        devices = {side.name: self._device_name(side, workloads[0]) for side in self.sides}
        comparisons = []
        for number, workload in enumerate(workloads, start=1):
            announce(f"[{number}/{len(workloads)}] {workload.name}")
            comparisons.append(self._compare(workload))
        packages = ["torch", *(package for side in self.sides for package in side.packages)]
        report = Report(
            size=self.size,
            devices=devices,
            driver=self.device.driver,
            versions={package: metadata.version(package) for package in packages},
            settings={name: value for name, value in os.environ.items() if name.startswith("PUMICE_")},
            seconds=time.perf_counter() - start,
            comparisons=comparisons,
        )
        add_rates(report)
        return report

    def _ask(self, task: str, side: Side, workload: Workload, caches: Path | None = None) -> Any:  # noqa: ANN401
        request = Request(workload, side, self.size, self.device.name, self.seconds)
        environment = side.environment(caches) if caches else side.settings
        return run_isolated(f"pumice.bench.tasks:{task}", request, environment, self.timeout)

    def _device_name(self, side: Side, workload: Workload) -> str:
        try:
            return str(self._ask("device_name", side, workload))
        except ChildError as error:
            raise RuntimeError(f"{side.name} cannot be used: {error}") from error

    def _compare(self, workload: Workload) -> Comparison:
        sides = [side for side in self.sides if side.runs(workload)]
        try:
            expected, flops = self._ask("reference", CPU, workload)
        except ChildError as error:
            flops = 0
            outcomes = [
                Outcome(side.name, "failed", f"the CPU gave no reference: {error}", log=error.log)
                for side in sides
            ]
        else:
            outcomes = []
            for side in sides:
                outcomes.append(
                    self._outcome_short_of_memory(side, workload, expected, outcomes[0])
                    if side.memory_share
                    else self._outcome(side, workload, expected)
                )
        return Comparison(workload.name, workload.describe(self.size), flops, outcomes)

    def _outcome(self, side: Side, workload: Workload, expected: Evidence) -> Outcome:
        with tempfile.TemporaryDirectory(prefix="pumice-") as caches:
            try:
                # The long process goes first, which gives drivers time to write their caches.
                measurement, evidence = self._ask("measure", side, workload, Path(caches))
                if side == PUMICE:
                    measurement.warm_first_call_seconds = self._ask(
                        "first_call", side, workload, Path(caches)
                    )
            except ChildError as error:
                return Outcome(side.name, "failed", str(error), log=error.log)
        return judge(side, measurement, errors_of(evidence, expected))

    def _outcome_short_of_memory(
        self, side: Side, workload: Workload, expected: Evidence, unlimited: Outcome
    ) -> Outcome:
        if not (unlimited.trusted and unlimited.trusted.counters and side.memory_share):
            return Outcome(side.name, "failed", "Pumice gave no peak to take a share of")
        peak = unlimited.trusted.counters.third_step["peak_device_bytes"]
        limit = int(side.memory_share * peak)
        outcome = self._outcome(side.limited_to(limit), workload, expected)
        outcome.shortage = Shortage(limit, peak - limit)
        return outcome
