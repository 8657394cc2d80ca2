"""A report as a picture."""

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from pumice.bench.results import Comparison, Outcome, Report
from pumice.bench.speedup_chart import speedup_figure
from pumice.bench.units import quantity


class Bar(NamedTuple):
    length: float
    label: str
    whiskers: tuple[float, float] | None = None


def _steady_speed(outcome: Outcome, comparison: Comparison) -> Bar:
    if not (figures := outcome.trusted):
        return Bar(0, outcome.status)
    best = min(other.trusted.step_seconds.median for other in comparison.outcomes if other.trusted)
    step = figures.step_seconds
    label = f"{quantity(step.median, 's')}, {figures.precision}"
    return Bar(
        best / step.median, label, (best / step.upper_quartile, best / (step.lower_quartile or step.median))
    )


def _first_call(outcome: Outcome, _: Comparison) -> Bar:
    if not (figures := outcome.trusted):
        return Bar(0, "")
    cold, warm = figures.first_call_seconds, figures.warm_first_call_seconds
    return Bar(cold, quantity(cold, "s") + (f" ({quantity(warm, 's')} warm)" if warm else ""))


def _share_of_peak(outcome: Outcome, _: Comparison) -> Bar:
    rate = outcome.rate
    return Bar(rate.share_of_peak or 0, quantity(rate.per_second, f"{rate.unit}/s")) if rate else Bar(0, "")


# The title, the bars and the axis's format.
PANELS: list[tuple[str, Callable[[Outcome, Comparison], Bar], str]] = [
    ("Steady speed, as a share of the fastest side's", _steady_speed, "{x:.0%}"),
    ("Cold first call (shorter is better)", _first_call, "{x:g} s"),
    ("Share of the device's measured peak", _share_of_peak, "{x:.0%}"),
]


def _draw(axes: Axes, bar: Bar, row: float, colour: str) -> None:
    axes.barh(row, bar.length, height=0.85, color=colour)
    if bar.whiskers:
        axes.plot(bar.whiskers, (row, row), color="black", linewidth=1)
    end = bar.whiskers[1] if bar.whiskers else bar.length
    axes.annotate(bar.label, (end, row), xytext=(3, 0), textcoords="offset points", va="center", fontsize=8)


def _sides_figure(report: Report) -> Figure:
    colours = {side: f"C{number}" for number, side in enumerate(report.devices)}
    rows = sum(max(len(comparison.outcomes), 2) + 1 for comparison in report.comparisons)
    figure = Figure(figsize=(14, 1.5 + 0.17 * (rows + len(colours))), layout="constrained")
    names = [f"{each.workload}\n{textwrap.fill(each.size, 28)}" for each in report.comparisons]
    rates = (outcome.rate for comparison in report.comparisons for outcome in comparison.outcomes)
    shown = PANELS if any(rate and rate.share_of_peak for rate in rates) else PANELS[:-1]
    panels = figure.subplots(1, len(shown), sharey=True)
    for axes, (title, bar_of, tick_format) in zip(panels, shown, strict=True):
        top, middles = 0, []
        for comparison in report.comparisons:
            for row, outcome in enumerate(comparison.outcomes, start=top):
                _draw(axes, bar_of(outcome, comparison), row, colours[outcome.side])
            middles.append(top + (len(comparison.outcomes) - 1) / 2)
            top += max(len(comparison.outcomes), 2) + 1
        axes.set_yticks(middles, names, fontsize=9)
        # The room on the right is for the labels, and has no ticks.
        longest = axes.get_xlim()[1]
        axes.set_xticks([tick for tick in axes.get_xticks() if 0 <= tick <= longest])
        axes.set(xlim=(0, 1.4 * longest), ylim=(rows - 1, -1))
        axes.set_title(title, loc="left", fontsize=11)
        axes.xaxis.set_major_formatter(tick_format)
        axes.locator_params("x", nbins=5)
        axes.spines[["top", "right"]].set_visible(False)
    keys = [Patch(color=colours[side], label=f"{side}: {device}") for side, device in report.devices.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False)
    return figure


def save_chart(report: Report, path: Path) -> None:
    figure = speedup_figure(report) if report.threads else None
    (figure or _sides_figure(report)).savefig(path, dpi=110)
