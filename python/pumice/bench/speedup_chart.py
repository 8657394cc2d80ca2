"""The picture of a run on the native device: its speed over its peers', for each workload."""

from matplotlib.figure import Figure

from pumice.bench.results import Report
from pumice.bench.sides import PUMICE
from pumice.bench.speedups import over_best_other, over_eager

SERIES = {"over PyTorch eager": over_eager, "over the best other peer": over_best_other}
BAR_HEIGHT = 0.38


def speedup_figure(report: Report) -> Figure | None:
    """None if there is no such peer."""
    comparisons = [each for each in report.comparisons if over_eager(each) or over_best_other(each)]
    if not comparisons:
        return None
    figure = Figure(figsize=(9, 1.5 + 0.42 * len(comparisons)), layout="constrained")
    axes = figure.subplots()
    for number, (label, speedup_of) in enumerate(SERIES.items()):
        found = {row: speedup for row, each in enumerate(comparisons) if (speedup := speedup_of(each))}
        if not found:
            continue
        rows = [row + (number - 0.5) * BAR_HEIGHT for row in found]
        bars = axes.barh(rows, [each.ratio for each in found.values()], BAR_HEIGHT, label=label)
        texts = [f"{each.ratio:.2f}" + (f" ({each.side})" if number else "") for each in found.values()]
        axes.bar_label(bars, texts, padding=3, fontsize=8, bbox={"color": "white", "pad": 0})
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(comparisons)), [f"{each.workload}\n{each.size}" for each in comparisons])
    axes.tick_params("y", labelsize=8)
    # The room on the right is for the labels.
    axes.set(xlim=(0, 1.15 * axes.get_xlim()[1]), ylim=(len(comparisons) - 0.4, -0.6))
    axes.set_xlabel("The peer's time over Pumice's: above 1, Pumice is faster")
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"Pumice on {report.devices[PUMICE.name]}, threads: {report.threads[PUMICE.name]}")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
