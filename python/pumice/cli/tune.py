"""`pumice tune`."""

from __future__ import annotations

import argparse
import math
from functools import partial
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Column, Table

from pumice import _core
from pumice.bench.sides import require_packages
from pumice.bench.workloads import USUAL_WORKLOADS
from pumice.cli import programs
from pumice.cli.arguments import duration

if TYPE_CHECKING:
    from pumice.tuning.search import Contest


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seconds",
        type=duration,
        default=0.05,
        help="how long to time each candidate (default: %(default)s)",
    )
    programs.configure(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    require_packages("tune", "torch")
    # These import PyTorch, which the other commands do without.
    from pumice.tuning.calls import record
    from pumice.tuning.saving import save_winners
    from pumice.tuning.search import Search

    if options.script and options.workload:
        raise RuntimeError("tune takes a script or --workload, not both")
    # Fails now, rather than after the search, if the file cannot be read or written.
    save_winners({})
    if options.script:
        calls = record(partial(programs.run_script, options))
    else:
        calls = [
            call
            for name in options.workload or USUAL_WORKLOADS
            for call in record(programs.build_workload(name))
        ]
    if not calls:
        raise RuntimeError("there is nothing to tune: no product or convolution ran on a Pumice device")

    status = TextColumn("{task.description}", markup=False, table_column=Column(ratio=1, no_wrap=True))
    columns = BarColumn(20), MofNCompleteColumn(), TimeRemainingColumn(), status
    with Progress(*columns, console=Console(stderr=True), expand=True) as progress:
        task = progress.add_task("")
        search = Search(options.seconds, lambda text: progress.update(task, description=text))
        for call in progress.track(dict.fromkeys(calls), task_id=task):
            search.tune(call)
            # After each call, so that an interrupt loses little.
            save_winners({problem: contest.winner for problem, contest in search.contests.items()})
    return report(list(search.contests.values()))


def report(contests: list[Contest]) -> int:
    console = Console(markup=False, highlight=False)
    if not contests:
        console.print("This device has one kernel for each of these calls, so there is nothing to choose.")
        return 0
    improved = [contest for contest in contests if contest.winner != contest.default]
    table = Table(
        Column("problem", overflow="fold"),
        "default",
        "winner",
        "speed-up",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
    )
    for contest in improved:
        gain = contest.milliseconds[contest.default] / contest.milliseconds[contest.winner]
        table.add_row(
            contest.problem, contest.default, contest.winner, f"{gain:.2f}" if math.isfinite(gain) else ""
        )
    if improved:
        console.print(table)
    console.print(
        f"{len(improved)} of {len(contests)} problems beat the default. Saved in {_core.tuning_file()}",
        soft_wrap=True,
    )

    wrong = [f"{name} for {contest.problem}" for contest in contests for name in contest.wrong]
    if wrong:
        raise RuntimeError(
            "these kernels gave wrong results, so please report them:\n  " + "\n  ".join(wrong)
        )
    return 0
