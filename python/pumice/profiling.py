"""Where a device's time goes, kernel by kernel."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from rich import box
from rich.table import Column, Table
from rich.text import Text

from pumice import _core


@dataclass(frozen=True)
class KernelRun:
    """One dispatch, timed by the device's clock."""

    kernel: str
    """The kernel's family, such as "matmul"."""
    operations: str
    """What was fused into it, joined by "+"."""
    extent: str
    """The shape of its result, or how many tensors it took at once."""
    bytes_moved: int
    flops: int
    start_ms: float
    duration_ms: float

    def as_trace_event(self) -> dict[str, object]:
        """In Chrome's trace format."""
        return {
            "name": self.operations,
            "cat": self.kernel,
            "ph": "X",
            "pid": 0,
            "tid": 0,
            "ts": self.start_ms * 1000,
            "dur": self.duration_ms * 1000,
            "args": {"extent": self.extent, "bytes": self.bytes_moved, "flops": self.flops},
        }


@dataclass
class Profile:
    """Empty until the block that takes it ends."""

    runs: list[KernelRun] = field(default_factory=list)

    @property
    def total_ms(self) -> float:
        return sum(run.duration_ms for run in self.runs)

    def table(self, rows: int | None = None) -> Table:
        """A row for each kernel, slowest first. Print it with `rich.print`."""
        groups: dict[tuple[str, str, str], list[KernelRun]] = defaultdict(list)
        for run in self.runs:
            groups[run.kernel, run.operations, run.extent].append(run)
        slowest = sorted(map(Profile, groups.values()), key=lambda group: group.total_ms, reverse=True)

        figures = ("ms", "share", "runs", "MB", "GB/s", "MFLOP", "GFLOP/s")
        table = Table(
            Column("kernel", overflow="fold"),
            *(Column(name, justify="right", no_wrap=True) for name in figures),
            box=box.SIMPLE_HEAD,
            pad_edge=False,
            collapse_padding=True,
        )
        for group in slowest[:rows]:
            first = group.runs[0]
            name = Text.assemble(first.operations, (f" {first.kernel} {first.extent}", "dim"))
            table.add_row(name, *group._figures(self.total_ms))
        table.add_row(f"all {len(slowest)} kernels", *self._figures(self.total_ms), style="bold")
        return table

    def save_trace(self, path: str | PathLike[str]) -> None:
        """Writes Chrome's trace format, which Perfetto and chrome://tracing open."""
        events = [run.as_trace_event() for run in self.runs]
        Path(path).write_text(json.dumps({"traceEvents": events}), encoding="utf-8")

    def _figures(self, whole_ms: float) -> list[str]:
        time = self.total_ms
        figures = [f"{time:.3f}", f"{time / whole_ms:.1%}" if whole_ms else "", str(len(self.runs))]
        for amount in sum(run.bytes_moved for run in self.runs), sum(run.flops for run in self.runs):
            figures += f"{amount / 1e6:.1f}", f"{amount / 1e6 / time:.1f}" if time else ""
        return figures


@contextmanager
def profile(device: int = 0) -> Iterator[Profile]:
    """Times each kernel that the block queues on `pumice:<device>`. They run one at a time meanwhile."""
    taken = Profile()
    _core.start_profile(device)
    try:
        yield taken
    finally:
        taken.runs = [KernelRun(*row) for row in _core.stop_profile(device)]
