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
    taken = take_profile(options)
    Console().print(taken.table(options.rows))
    if options.trace:
        taken.save_trace(options.trace)
    return 0


def take_profile(options: argparse.Namespace) -> Profile:
    steps = [programs.build_workload(name) for name in options.workload or []]
    # Some drivers compile a kernel at its first run, so the steps warm up in the same windows.
    for _ in range(WARM_UP_STEPS + 1 if steps else 1):
        with profile() as taken:
            _kept_until_they_have_run = [step() for step in steps] or programs.run_script(options)
    return taken
