"""What the child processes do. Each function has a fresh process to itself."""

import pkgutil
import time
import warnings

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode, sdpa_backward_flop_count, sdpa_flop_count

from pumice.bench.checking import Evidence
from pumice.bench.jobs.job import Call, Job, Result, Step, bytes_in, outputs_of, tensors_in
from pumice.bench.request import Request
from pumice.bench.results import Counters, Measurement, Spread
from pumice.bench.runners.runner import Runner
from pumice.bench.sides import CPU
from pumice.bench.timing import Loop

MOST_STEPS_PER_SAMPLE = 4096
# Counters that are amounts of memory, and not tallies.
LEVELS = {"device_bytes", "peak_device_bytes"}


def _runner(request: Request) -> Runner:
    kind: type[Runner] = pkgutil.resolve_name(f"pumice.bench.runners.{request.side.runner}")
    return kind(request.workload, request.device_name)


def _first_call(runner: Runner, job: Job) -> tuple[float, Step, Result]:
    runner.convert(job)
    start = time.perf_counter()
    runner.open()
    step = runner.place(job)
    result = step()
    runner.synchronize()
    return time.perf_counter() - start, step, result


def device_name(request: Request) -> str:
    return _runner(request).open()


def first_call(request: Request) -> float:
    return _first_call(_runner(request), request.workload.prepare(request.size))[0]


def reference(request: Request) -> tuple[Evidence, int]:
    """The CPU's values, and the floating-point operations in a step."""
    # PyTorch has no formula for the CPU's attention. All of ours is causal, which needs half of the scores.
    aten = torch.ops.aten
    attention = {
        aten._scaled_dot_product_flash_attention_for_cpu: lambda *shapes, **_: (
            sdpa_flop_count(*shapes[:3]) // 2
        ),
        aten._scaled_dot_product_flash_attention_for_cpu_backward: lambda *shapes, **_: (
            sdpa_backward_flop_count(*shapes[:4]) // 2
        ),
    }
    job = request.workload.prepare(request.size)
    with FlopCounterMode(display=False, custom_mapping=attention) as counter:
        evidence = job.evidence(lambda job: job.place("cpu", half=False))
    return evidence, counter.get_total_flops() // job.checked_steps


def _time(runner: Runner, request: Request) -> tuple[Measurement, Evidence]:
    """Also returns the last timed step's outputs."""
    job = request.workload.prepare(request.size)
    first_seconds, step, result = _first_call(runner, job)
    least_bytes = job.least_bytes(result)
    most_steps = min(MOST_STEPS_PER_SAMPLE, runner.most_held_bytes() // bytes_in(tensors_in(result)))
    del result

    # Holding a tiny result costs the host as much as making it, so there every side runs the same loop.
    loop = Loop(step, runner.synchronize, runner.drops_unread_work or request.workload.times_host)
    third_step = {}
    if runner.take_counters():
        for _ in range(2):
            loop.sample(1)
            third_step = runner.take_counters()
    steps = loop.warm_up(request.seconds, most_steps)
    warming = runner.take_counters()
    samples = loop.samples(request.seconds, steps)
    timed = runner.take_counters()

    per_sample = steps * job.steps_per_call
    counters = None
    if timed:
        per_step = {name: timed[name] / (per_sample * len(samples)) for name in timed if name not in LEVELS}
        counters = Counters(per_step, third_step, warming["compiles"] + timed["compiles"])
    wall = Spread.of([sample.seconds / per_sample for sample in samples])
    host = Spread.of([sample.host_seconds / per_sample for sample in samples])
    assert loop.last_result is not None
    measurement = Measurement(
        precision=runner.precision(),
        first_call_seconds=first_seconds,
        step_seconds=host if request.workload.times_host and host.median > 0 else wall,
        wall_seconds=wall,
        host_seconds=host,
        samples=len(samples),
        steps_per_sample=per_sample,
        least_bytes=least_bytes,
        counters=counters,
        warnings=[],
    )
    return measurement, outputs_of(loop.last_result)


def measure(request: Request) -> tuple[Measurement, Evidence]:
    runner = _runner(request)
    with warnings.catch_warnings(record=True) as caught:
        measurement, outputs = _time(runner, request)
    # Most of these say that a peer fell back to the CPU.
    user_warnings = (str(each.message) for each in caught if issubclass(each.category, UserWarning))
    measurement.warnings = list(dict.fromkeys(user_warnings))
    if not all(np.isfinite(values).all() for values in outputs.values()):
        raise RuntimeError("the last timed step's result is not finite")
    fresh = request.workload.prepare(request.size)
    if isinstance(fresh, Call):
        return measurement, outputs
    # Long runs of training drift apart, so its first steps are checked instead. The CPU's are the reference.
    return measurement, {} if request.side == CPU else fresh.evidence(runner.place)
