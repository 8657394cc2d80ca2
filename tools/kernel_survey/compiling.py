"""The process that has a chip. It runs the given workloads and scripts, and so dumps their kernels."""

import os
import runpy
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch

import pumice.torch  # noqa: F401 (registers the device)
from pumice.bench.options import PLAIN, Options
from pumice.bench.workloads import WORKLOADS, Workload

# The second has the optimizer's state, and so other kernels.
STEPS = 2


def take_steps(workload: Workload, options: Options) -> None:
    step = workload.prepare("full").place("pumice", workload.half, options)
    for _ in range(STEPS):
        _kept_until_it_has_run = step()
        torch.accelerator.synchronize()


def run_script(path: Path) -> None:
    sys.argv = [str(path)]
    _kept_until_it_has_run = runpy.run_path(str(path), run_name="__main__")
    torch.accelerator.synchronize()


def runs_of(name: str) -> Iterator[tuple[str, Callable[[], None]]]:
    if workload := WORKLOADS.get(name):
        yield name, partial(take_steps, workload, PLAIN)
        if workload.takes_images:
            yield f"{name}-nhwc", partial(take_steps, workload, Options(memory_format="channels-last"))
    else:
        yield Path(name).stem, partial(run_script, Path(name))


def main() -> None:
    # A child that closed its files in this process's memory would make the stand-in forget the device.
    vars(subprocess)["_USE_VFORK"] = False
    dump = Path(os.environ["PUMICE_DUMP"])
    for label, run in [each for name in sys.argv[1:] for each in runs_of(name)]:
        (dump / label).mkdir(parents=True, exist_ok=True)
        run()
        for path in [path for path in dump.iterdir() if path.is_file()]:
            path.replace(dump / label / path.name)


if __name__ == "__main__":
    main()
