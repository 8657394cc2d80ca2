"""The list of operations that ran on the CPU, printed when the program ends."""

import atexit
import sys

from pumice import _torch


def _report() -> None:
    counts = sorted(_torch.fallback_counts().items(), key=lambda item: -item[1])
    if counts:
        lines = [f"{count:>9} x {operation}\n" for operation, count in counts]
        sys.stderr.write("pumice: these operations ran on the CPU, which is slow:\n" + "".join(lines))


def report_at_exit() -> None:
    atexit.register(_report)
