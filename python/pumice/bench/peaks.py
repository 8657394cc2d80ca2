"""Rates, and their share of the best that any side reached on the same device."""

from collections.abc import Sequence

from pumice.bench.results import Rate, Report
from pumice.bench.workloads import WORKLOADS, Workload

MATMUL, HALF_MATMUL, BANDWIDTH = "matmul", "matmul-fp16", "bandwidth"


def with_peaks(workloads: Sequence[Workload]) -> list[Workload]:
    """Puts first the workloads that measure the peaks which these are judged by."""
    names = []
    for workload in workloads:
        if workload.name not in (MATMUL, HALF_MATMUL, BANDWIDTH) and not workload.times_host:
            names += [MATMUL, BANDWIDTH, *([HALF_MATMUL] if workload.half else [])]
    return [
        *(WORKLOADS[name] for name in dict.fromkeys(names) if WORKLOADS[name] not in workloads),
        *workloads,
    ]


def _best_rate(report: Report, device: str, *workloads: str) -> float | None:
    rates = [
        (figures.least_bytes if comparison.workload == BANDWIDTH else comparison.flops)
        / figures.step_seconds.median
        for comparison in report.comparisons
        for outcome in comparison.outcomes
        if comparison.workload in workloads
        and report.devices[outcome.side] == device
        and (figures := outcome.trusted)
    ]
    return max(rates, default=None)


def add_rates(report: Report) -> None:
    """Each outcome gets its FLOP rate or its byte rate, whichever is nearer to the device's peak."""
    for comparison in report.comparisons:
        for outcome in comparison.outcomes:
            if not (figures := outcome.trusted) or WORKLOADS[comparison.workload].times_host:
                continue
            device = report.devices[outcome.side]
            flop_rate = comparison.flops / figures.step_seconds.median
            flop_peak = _best_rate(
                report, device, MATMUL, *([] if figures.precision == "fp32" else [HALF_MATMUL])
            )
            byte_rate = figures.least_bytes / figures.step_seconds.median
            byte_peak = _best_rate(report, device, BANDWIDTH)
            flops = Rate(flop_rate, "FLOP", flop_rate / flop_peak if flop_peak else None)
            traffic = Rate(byte_rate, "B", byte_rate / byte_peak if byte_peak else None)
            is_memory_bound = flop_peak and byte_peak and byte_rate / byte_peak > flop_rate / flop_peak
            outcome.rate = traffic if is_memory_bound or not comparison.flops else flops
