"""The list of operations that fell back to PyTorch's CPU, printed when the program ends."""

import atexit
import sys

from pumice import _torch


def _report() -> None:
    counts = sorted(_torch.fallback_counts().items(), key=lambda item: -item[1])
    if counts:
        lines = [f"{count:>9} x {operation}\n" for operation, count in counts]
        title = "pumice: these operations ran on the CPU in PyTorch's own kernels, which costs copies:\n"
        sys.stderr.write(title + "".join(lines))


def report_at_exit() -> None:
    atexit.register(_report)
