"""The survey's tables, in Markdown."""

from collections.abc import Iterable, Mapping, Sequence

from kernel_survey.chips import CHIPS
from kernel_survey.kernel import Kernel
from kernel_survey.machine_code import Kind, Mix

Survey = Mapping[str, Sequence[Kernel]]
"""By the name of the chip."""

COLUMNS = {
    Kind.MATRIX: "matrix",
    Kind.DOT: "dot",
    Kind.MULTIPLY_ADD: "fma",
    Kind.VECTOR: "other",
    Kind.SHARED_LOAD: "shared",
    Kind.GLOBAL_LOAD: "global",
}
HEADLINE_WORKLOADS = "matmul", "matmul-fp16", "attention"


def _markdown(header: Sequence[str], rows: Iterable[Sequence[object]], aligned: bool = False) -> str:
    lines = [header, ["---"] * len(header), *([("" if x is None else str(x)) for x in row] for row in rows)]
    widths = [max(map(len, column)) * aligned for column in zip(*lines, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _spills(kernel: Kernel) -> str:
    return f"{kernel.spills}" + (f" ({kernel.scratch_bytes} B)" if kernel.scratch_bytes else "")


def every_kernel(kernels: Iterable[Kernel]) -> str:
    """The columns from "matrix" on count the inner loop, or all of a kernel that has no loop."""

    def row(kernel: Kernel) -> list[object]:
        mix = kernel.loop or kernel.whole
        return [
            *(kernel.workload, kernel.name, kernel.lanes, kernel.registers, _spills(kernel)),
            *(
                kernel.scalar_spills,
                kernel.occupancy,
                kernel.whole.arithmetic,
                "yes" if kernel.loop else "no",
            ),
            *(mix.counts[kind] for kind in COLUMNS),
            mix.waits,
        ]

    figures = "lanes", "registers", "spills", "scalar spills", "waves", "vector", "loop"
    return _markdown(["workload", "kernel", *figures, *COLUMNS.values(), "waits"], map(row, kernels), True)


def registers_by_family(survey: Survey) -> str:
    def most_registers(kernels: Sequence[Kernel]) -> str | None:
        if not kernels:
            return None
        spilled = sum(kernel.has_spilled for kernel in kernels)
        return f"{max(kernel.registers for kernel in kernels)}" + (
            f", **{spilled} spill**" if spilled else ""
        )

    families = sorted({kernel.family for kernels in survey.values() for kernel in kernels})
    rows = (
        [
            *(f"`{chip}`", CHIPS[chip].card, len(kernels), sum(kernel.has_spilled for kernel in kernels)),
            *(most_registers([each for each in kernels if each.family == family]) for family in families),
        ]
        for chip, kernels in survey.items()
    )
    return _markdown(["chip", "card", "kernels", "that spill", *families], rows)


def inner_loops(survey: Survey) -> str | None:
    """Of the kernel with the most products, in each of the workloads that are one operation."""

    def busiest(kernels: Iterable[Kernel], workload: str) -> Mix | None:
        loops = (kernel.loop for kernel in kernels if kernel.workload == workload and kernel.loop)
        return max(loops, key=lambda loop: loop.products, default=None)

    def describe(loop: Mix | None) -> str | None:
        counts = loop.counts if loop else {}
        return ", ".join(f"{counts[kind]} {name}" for kind, name in COLUMNS.items() if kind in counts)

    seen = {kernel.workload for kernels in survey.values() for kernel in kernels}
    workloads = [workload for workload in HEADLINE_WORKLOADS if workload in seen]
    rows = (
        [f"`{chip}`", *(describe(busiest(kernels, workload)) for workload in workloads)]
        for chip, kernels in survey.items()
    )
    return _markdown(["chip", *(f"`{workload}`" for workload in workloads)], rows) if workloads else None
