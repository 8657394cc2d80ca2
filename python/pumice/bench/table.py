"""A report as text."""

from collections.abc import Iterator

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from pumice.bench.results import Comparison, Counters, Outcome, Report, Shortage
from pumice.bench.sides import CPU, ONE_THREAD, PUMICE
from pumice.bench.speedups import over_best_other, over_eager
from pumice.bench.units import digits, quantity

LEGEND = (
    "Cold, Warm: the first call, with empty and with filled caches. Step: the median, ± half the distance "
    "between the quartiles. Ratio: that time over Pumice's, round by round; with *, over that of `copying`. "
    "Peak: the share of the device's best rate of arithmetic or bandwidth in this run. n/a: the side cannot "
    "run the workload."
)
NATIVE_LEGEND = (
    "Scaling: the time with one thread over that with all. Multiply-add: the share of the cores' float32 "
    "peak, {peak}. First step: over a steady one. Memory: the growth of the process's peak resident set."
)


def render(report: Report) -> Group:
    devices = [Text.assemble((side, "bold"), f": {device}") for side, device in report.devices.items()]
    return Group(
        *devices,
        _times(report),
        Text(LEGEND, "dim"),
        _counters(report),
        *_choices(report),
        *_native_summary(report),
        *_remarks(report),
        Text(f"Size: {report.size}. The run took {report.seconds:.0f} s."),
    )


def _table(*figures: str, names_side: bool = True) -> Table:
    columns = [Column(heading, justify="right", no_wrap=True) for heading in figures]
    return Table(
        Column("Workload", overflow="fold"),
        *([Column("Side", no_wrap=True)] if names_side else []),
        *columns,
        box=box.SIMPLE_HEAD,
        padding=0,
    )


def _times(report: Report) -> Table:
    table = _table("Type", "Cold", "Warm", "Step", "±", "Ratio", "Rate", "Peak")
    for comparison in report.comparisons:
        # One row with a line for each side, so that the size can wrap beneath the name.
        lines = [_time_cells(outcome) for outcome in comparison.outcomes]
        cells = [Text("\n").join(column) for column in zip(*lines, strict=True)]
        table.add_row(Text.assemble((comparison.workload, "bold"), "\n", (comparison.size, "dim")), *cells)
    return table


def _time_cells(outcome: Outcome) -> list[Text]:
    figures, rate = outcome.trusted, outcome.rate
    if not figures:
        status = Text("n/a", "dim") if outcome.status == "unsupported" else Text(outcome.status, "red")
        return [Text(outcome.side), *[Text()] * 3, status, *[Text()] * 4]
    step, warm = figures.step_seconds, figures.warm_first_call_seconds
    cells = [
        outcome.side,
        figures.precision,
        quantity(figures.first_call_seconds, "s"),
        quantity(warm, "s") if warm else "",
        quantity(step.median, "s"),
        f"{(step.upper_quartile - step.lower_quartile) / 2 / step.median:.0%}" if figures.samples > 1 else "",
        _ratio(outcome.ratio) + ("" if outcome.baseline == PUMICE.name else "*") if outcome.ratio else "",
        quantity(rate.per_second, f"{rate.unit}/s") if rate else "",
        f"{rate.share_of_peak:.0%}" if rate and rate.share_of_peak else "",
    ]
    return [Text(cell) for cell in cells]


def _ratio(value: float) -> str:
    return f"{value:.3f}" if value < 1 else digits(value)


def _choices(report: Report) -> Iterator[Text]:
    for comparison in report.comparisons:
        sides: dict[str, list[str]] = {}
        for outcome in comparison.outcomes:
            if outcome.measurement and outcome.measurement.choices:
                sides.setdefault(" and ".join(outcome.measurement.choices.values()), []).append(outcome.side)
        if sides:
            winners = "; ".join(f"{choice} on {', '.join(names)}" for choice, names in sides.items())
            yield Text(f"{comparison.workload} ran as {winners}", "dim")


def _native_summary(report: Report) -> Iterator[Table | Text]:
    if not report.threads:
        return
    headings = "Over\neager", "Over the best\nother peer", "Scaling", "Multiply-\nadd", "First\nstep"
    table = _table(*headings, "Memory", "Eager's\nmemory", names_side=False)
    for comparison in report.comparisons:
        table.add_row(comparison.workload, *_native_cells(comparison))
    yield table
    yield Text(NATIVE_LEGEND.format(peak=quantity(report.multiply_add_peaks[PUMICE.name], "FLOP/s")), "dim")


def _native_cells(comparison: Comparison) -> list[str]:
    outcomes = {outcome.side: outcome for outcome in comparison.outcomes}
    figures = {side: outcome.trusted for side, outcome in outcomes.items() if outcome.trusted}
    ours, one_thread = figures.get(PUMICE.name), outcomes.get(ONE_THREAD.name)
    eager, other = over_eager(comparison), over_best_other(comparison)
    share = outcomes[PUMICE.name].share_of_multiply_add_peak
    memories = (each and each.peak_resident_bytes for each in (ours, figures.get(CPU.name)))
    return [
        f"{eager.ratio:.2f}" if eager else "",
        f"{other.side} {other.ratio:.2f}" if other else "",
        f"{one_thread.ratio:.2f}" if one_thread and one_thread.ratio else "",
        f"{share:.0%}" if share else "",
        digits(ours.first_step_ratio) if ours and ours.first_step_ratio else "",
        *(quantity(memory, "B") if memory else "" for memory in memories),
    ]


def _counters(report: Report) -> Table | Text:
    table = _table(
        "Dispatches\na step",
        "Split\nsums",
        "Submits",
        "Barriers",
        "Host\nreads",
        "Moved",
        "Late\ncompiles",
        "Peak\nmemory",
    )
    for comparison in report.comparisons:
        for outcome in comparison.outcomes:
            if outcome.measurement and outcome.measurement.counters:
                table.add_row(
                    comparison.workload, outcome.side, *_counter_cells(outcome.measurement.counters)
                )
    return table if table.rows else Text()


def _counter_cells(counters: Counters) -> list[str]:
    names = "dispatches", "split_sums", "submits", "barriers", "host_reads"
    tallies = [counters.per_step.get(name) for name in names]
    return [
        *("" if tally is None else digits(tally) for tally in tallies),
        quantity(counters.per_step["bytes_moved"], "B"),
        str(counters.compiles_after_third_step),
        quantity(counters.third_step["peak_device_bytes"], "B"),
    ]


def _traffic(shortage: Shortage, counters: Counters) -> str:
    out, back = (counters.per_step[name] for name in ("evicted_bytes", "restored_bytes"))
    shortfall = shortage.shortfall_bytes
    return (
        f"within {quantity(shortage.limit_bytes, 'B')}, a step moves {quantity(out, 'B')} to the host and "
        f"{quantity(back, 'B')} back, which is "
        f"{out / shortfall:.2f} and {back / shortfall:.2f} times the shortfall"
    )


def _remarks(report: Report) -> Iterator[Text]:
    for comparison in report.comparisons:
        for outcome in comparison.outcomes:
            subject = f"{comparison.workload} on {outcome.side}"
            if outcome.reason:
                yield Text.assemble((f"{subject}, {outcome.status}: ", "red"), outcome.reason)
            if outcome.shortage and outcome.trusted and outcome.trusted.counters:
                yield Text(f"{subject}: {_traffic(outcome.shortage, outcome.trusted.counters)}")
            for warning in outcome.measurement.warnings if outcome.measurement else []:
                yield Text.assemble((f"{subject}, warning: ", "yellow"), warning)
