"""`pumice profile`."""

import argparse

from rich.console import Console

from pumice.cli import programs
from pumice.cli.arguments import count, writable
from pumice.profiling import Profile, profile

WARM_UP_STEPS = 3


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trace", type=writable, metavar="FILE", help="also save a Chrome trace")
    parser.add_argument(
        "--rows", type=count, default=25, help="how many kernels to list (default: %(default)s)"
    )
    programs.configure(parser)
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> int:
    if bool(options.script) == bool(options.workload):
        raise RuntimeError("profile needs either a script or --workload")
    steps = [programs.build_workload(name) for name in options.workload or []]
    # Some drivers compile a kernel at its first run, so the steps warm up in the same windows.
    for _ in range(WARM_UP_STEPS if steps else 0):
        with profile():
            _kept_until_they_have_run = [step() for step in steps]
    taken = Profile()
    try:
        with profile() as taken:
            _kept = [step() for step in steps] or programs.run_script(options)
    finally:
        # An interrupt is the usual way to end a long script.
        report(taken, options)
    return 0


def report(taken: Profile, options: argparse.Namespace) -> None:
    Console().print(taken.table(options.rows))
    if options.trace:
        taken.save_trace(options.trace)
