"""What a driver reported of one kernel."""

from dataclasses import dataclass
from pathlib import Path

from kernel_survey.drivers import Driver
from kernel_survey.machine_code import Mix, inner_loop, mix_of


@dataclass(frozen=True)
class Kernel:
    workload: str
    """The first that needed it."""
    name: str
    lanes: int
    registers: int
    spills: int
    scratch_bytes: int
    scalar_spills: int | None
    occupancy: int | None
    whole: Mix
    loop: Mix | None

    @property
    def family(self) -> str:
        return self.name.partition("-")[0]

    @property
    def has_spilled(self) -> bool:
        return self.spills > 0 or self.scratch_bytes > 0


def read_kernel(report: Path, driver: Driver) -> Kernel:
    """`report` is from PUMICE_DUMP, and is in a folder that is named for its workload."""
    statistics, _, listing = report.read_text().partition("\n\n")
    figures = dict(line.split(": ") for line in statistics.splitlines())
    blocks = driver.read_listing(listing)
    return Kernel(
        workload=report.parent.name,
        name=report.stem,
        lanes=int(figures["Subgroup size"]),
        registers=int(figures[driver.registers]),
        spills=int(figures[driver.spills]),
        scratch_bytes=int(figures[driver.scratch]),
        scalar_spills=int(figures[driver.scalar_spills]) if driver.scalar_spills else None,
        occupancy=int(figures[driver.occupancy]) if driver.occupancy else None,
        whole=mix_of(blocks),
        loop=inner_loop(blocks),
    )
