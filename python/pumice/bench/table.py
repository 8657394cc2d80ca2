"""A report as text."""

from collections.abc import Iterator

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from pumice.bench.results import Comparison, Counters, Outcome, Report, Shortage
from pumice.bench.units import digits, quantity

LEGEND = (
    "Cold, Warm: the first call, with empty and with filled caches. Step: the median, ± half the distance "
    "between the quartiles. Ratio: that time over Pumice's. Peak: the share of the best matmul rate or "
    "bandwidth on that device in this run."
)


def render(report: Report) -> Group:
    devices = [Text.assemble((side, "bold"), f": {device}") for side, device in report.devices.items()]
    return Group(
        *devices,
        _times(report),
        Text(LEGEND, "dim"),
        _counters(report),
        *_remarks(report),
        Text(f"Size: {report.size}. The run took {report.seconds:.0f} s."),
    )


def _table(*figures: str) -> Table:
    columns = [Column(heading, justify="right", no_wrap=True) for heading in figures]
    return Table(
        Column("Workload", overflow="fold"),
        Column("Side", no_wrap=True),
        *columns,
        box=box.SIMPLE_HEAD,
        padding=0,
    )


def _times(report: Report) -> Table:
    table = _table("Type", "Cold", "Warm", "Step", "±", "Ratio", "Rate", "Peak")
    for comparison in report.comparisons:
        # One row with a line for each side, so that the size can wrap beneath the name.
        lines = [_time_cells(outcome, comparison) for outcome in comparison.outcomes]
        cells = [Text("\n").join(column) for column in zip(*lines, strict=True)]
        table.add_row(Text.assemble((comparison.workload, "bold"), "\n", (comparison.size, "dim")), *cells)
    return table


def _time_cells(outcome: Outcome, comparison: Comparison) -> list[Text]:
    figures, ours, rate = outcome.trusted, comparison.outcomes[0].trusted, outcome.rate
    if not figures:
        return [Text(outcome.side), *[Text()] * 3, Text(outcome.status, "red"), *[Text()] * 4]
    step, warm = figures.step_seconds, figures.warm_first_call_seconds
    cells = [
        outcome.side,
        figures.precision,
        quantity(figures.first_call_seconds, "s"),
        quantity(warm, "s") if warm else "",
        quantity(step.median, "s"),
        f"{(step.upper_quartile - step.lower_quartile) / 2 / step.median:.0%}" if figures.samples > 1 else "",
        _ratio(step.median / ours.step_seconds.median) if ours and figures is not ours else "",
        quantity(rate.per_second, f"{rate.unit}/s") if rate else "",
        f"{rate.share_of_peak:.0%}" if rate and rate.share_of_peak else "",
    ]
    return [Text(cell) for cell in cells]


def _ratio(value: float) -> str:
    return f"{value:.3f}" if value < 1 else digits(value)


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
