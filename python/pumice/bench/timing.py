"""Times a step as a user's loop runs it: several at a time, with one synchronisation after them."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

T = TypeVar("T")

LONGEST_SAMPLE_SECONDS = 0.2
FEWEST_SAMPLES = 5
ROUNDS = FEWEST_SAMPLES
# Steps that take seconds get fewer samples than that, rather than hold up the run.
PATIENCE_SECONDS = 8
# Longer than a tick of the coarsest clock for processor time.
IDLE_SECONDS = 0.02
LONGEST_SPIN_SECONDS = 2


def wait_until_idle() -> None:
    """OpenMP's, ONNX Runtime's and TBB's threads spin after their work, on the cores that others need."""
    end = time.perf_counter() + LONGEST_SPIN_SECONDS
    while time.perf_counter() < end:
        before = time.process_time()
        time.sleep(IDLE_SECONDS)
        if time.process_time() - before < IDLE_SECONDS / 20:
            return


@dataclass(frozen=True)
class Sample:
    steps: int
    seconds: float
    host_seconds: float


@dataclass
class Loop(Generic[T]):
    step: Callable[[], T]
    synchronize: Callable[[], None]
    holds_results: bool
    """Until the synchronisation, for a device that would otherwise skip them. Others reuse their memory."""
    last_result: T | None = field(default=None, init=False)

    def sample(self, steps: int) -> Sample:
        step, self.last_result = self.step, None
        results: deque[T] = deque(maxlen=None if self.holds_results else 1)
        start, host_start = time.perf_counter(), time.thread_time()
        for _ in range(steps):
            results.append(step())
        self.synchronize()
        self.last_result = results.pop()
        results.clear()
        return Sample(steps, time.perf_counter() - start, time.thread_time() - host_start)

    def warm_up(self, seconds: float, most_steps: int) -> int:
        """Runs for at least `seconds`, and returns how many steps should make a sample."""
        long_enough = min(LONGEST_SAMPLE_SECONDS, seconds / FEWEST_SAMPLES)
        steps, is_settled, end = 1, True, time.perf_counter() + seconds
        while True:
            if 2 * self.sample(steps).seconds < long_enough and 2 * steps <= most_steps:
                # A new length may compile new kernels, so one slow sample of it proves nothing.
                steps, is_settled = 2 * steps, False
            elif is_settled and time.perf_counter() >= end:
                return steps
            else:
                is_settled = True

    def samples(self, seconds: float, steps: int, fewest: int = FEWEST_SAMPLES) -> list[Sample]:
        samples: list[Sample] = []
        spent = 0.0
        while spent < seconds or (len(samples) < fewest and spent < PATIENCE_SECONDS):
            samples.append(self.sample(steps))
            spent += samples[-1].seconds
        return samples
