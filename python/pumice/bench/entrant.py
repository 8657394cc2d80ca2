"""The command's handle on one side's session."""

import tempfile
from pathlib import Path
from typing import Any

from pumice.bench.checking import Evidence
from pumice.bench.isolation import ChildError, Worker, run_isolated
from pumice.bench.options import Choices
from pumice.bench.request import Request
from pumice.bench.results import Measurement
from pumice.bench.timing import PATIENCE_SECONDS


class Entrant:
    """After a failure, `error` is set and every call does nothing."""

    def __init__(self, request: Request, timeout: float) -> None:
        self.request, self.timeout = request, timeout
        self.error: ChildError | None = None
        self.choices: Choices | None = None
        self.peak_device_bytes: int | None = None
        self.result: tuple[Measurement, Evidence] | None = None
        self._timed_seconds = 0.0
        self._caches = tempfile.TemporaryDirectory(prefix="pumice-")
        self._environment = request.side.environment(Path(self._caches.name))
        self._worker = Worker("pumice.bench.session:Session", request, self._environment, timeout)

    def _ask(self, method: str) -> Any:  # noqa: ANN401
        if self.error:
            return None
        try:
            return self._worker.ask(method)
        except ChildError as error:
            self.error = error
            # One that ran out of time is still using the cores.
            self._worker.close()
            return None

    def start(self) -> None:
        self.choices, self.peak_device_bytes = self._ask("start") or (None, None)

    def take_round(self) -> None:
        if self._timed_seconds < max(self.request.seconds, PATIENCE_SECONDS):
            self._timed_seconds += self._ask("take_round") or 0

    def finish(self) -> None:
        self.result = self._ask("finish")
        self._worker.close()

    def time_warm_first_call(self) -> None:
        """After `finish`, by when drivers have had time to write their caches."""
        if not self.result:
            return
        try:
            self.result[0].warm_first_call_seconds = run_isolated(
                "pumice.bench.tasks:first_call", self.request, self._environment, self.timeout
            )
        except ChildError as error:
            self.error, self.result = error, None

    def close(self) -> None:
        self._worker.close()
        self._caches.cleanup()
