"""Compiles kernels with Mesa's real drivers, as each chip would pick them, with no card. Nothing is run.

It prints each kernel's figures, and then the tables of docs/performance.md. docs/developing.md explains the
columns. The exit status is 1 if a kernel spills to memory.
"""

import argparse
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kernel_survey import tables
from kernel_survey.chips import CHIPS, Chip
from kernel_survey.kernel import Kernel, read_kernel
from pumice.bench.workloads import USUAL_WORKLOADS, WORKLOADS

# Each takes a few gigabytes, and compiles on every core.
MOST_CHIPS_AT_ONCE = 4


def work(name: str) -> str:
    if name not in WORKLOADS and not Path(name).is_file():
        raise argparse.ArgumentTypeError(f"{name} is neither a file nor one of {', '.join(WORKLOADS)}")
    return name


def chips(names: str) -> list[Chip]:
    if unknown := [name for name in names.split(",") if name not in CHIPS]:
        raise argparse.ArgumentTypeError(f"{unknown[0]} is not one of {', '.join(CHIPS)}")
    return [CHIPS[name] for name in dict.fromkeys(names.split(","))]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev kernels", description=__doc__)
    add = parser.add_argument
    add(
        "work",
        nargs="*",
        type=work,
        help="the benchmark's workloads (default: its usual ones), or Python scripts",
    )
    add("--chips", type=chips, default=",".join(CHIPS), help="some of %(default)s")
    add(
        "--keep", type=Path, metavar="FOLDER", help="gets the GLSL, SPIR-V and machine code, in CHIP/WORKLOAD"
    )
    add("--summary", action="store_true", help="lists only the kernels that spill")
    return parser.parse_args()


def survey_chip(chip: Chip, work: list[str], keep: Path | None) -> list[Kernel]:
    with tempfile.TemporaryDirectory(prefix="pumice-") as folder:
        dump = Path(folder)
        status = chip.run_python(["-m", "kernel_survey.compiling", *work], dump)
        if keep:
            shutil.copytree(dump, keep / chip.name, dirs_exist_ok=True)
        if status != 0:
            raise ChildProcessError(f"compiling for {chip.name} ended with status {status}")
        return [read_kernel(report, chip.driver) for report in sorted(dump.glob("*/*.txt"))]


def main() -> int:
    arguments = parse_arguments()
    survey: dict[str, list[Kernel]] = {}
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_CHIPS_AT_ONCE)) as pool:
        names = arguments.work or list(USUAL_WORKLOADS)
        results = pool.map(lambda chip: survey_chip(chip, names, arguments.keep), arguments.chips)
        for chip, kernels in zip(arguments.chips, results, strict=True):
            survey[chip.name] = kernels
            listed = [kernel for kernel in kernels if kernel.has_spilled or not arguments.summary]
            print(f"## {chip.name} ({chip.card}): {len(kernels)} kernels\n", flush=True)
            if listed:
                print(tables.every_kernel(listed), end="\n\n", flush=True)
    summaries = tables.registers_by_family(survey), tables.inner_loops(survey)
    print("## Summary", *filter(None, summaries), sep="\n\n")
    return any(kernel.has_spilled for kernels in survey.values() for kernel in kernels)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ChildProcessError as error:
        print(f"dev: {error}", file=sys.stderr)
        sys.exit(2)
