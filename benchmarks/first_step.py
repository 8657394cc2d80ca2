"""Times a workload's first step beside its steady ones, with empty caches and then with filled ones."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time

from pumice.bench.sides import CACHE_VARIABLES
from pumice.bench.workloads import WORKLOADS, size_for


def report(workload: str) -> None:
    import pumice.torch
    from pumice.devices import in_use
    from pumice.torch.devices import synchronize

    step = WORKLOADS[workload].build("pumice", size_for(in_use()[0]))
    synchronize()

    def take_step() -> tuple[float, float]:
        start, processor_start = time.perf_counter(), time.process_time()
        _result = step()
        synchronize()
        return time.perf_counter() - start, time.process_time() - processor_start

    first, first_processor = take_step()
    pipelines = pumice.stats()["compiles"]
    steady, steady_processor = map(statistics.median, zip(*(take_step() for _ in range(5)), strict=True))
    print(
        f"{first:.2f} s, or {first / steady:.2f} steady steps of {steady:.2f} s. {pipelines} pipelines. "
        f"Processor time: {first_processor:.2f} s against {steady_processor:.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS, nargs="?", default="resnet50-train")
    parser.add_argument("--once", action="store_true", help="in this process, with the caches as they are")
    arguments = parser.parse_args()
    if arguments.once:
        report(arguments.workload)
        return
    with tempfile.TemporaryDirectory() as caches:
        environment = os.environ | dict.fromkeys(CACHE_VARIABLES, caches)
        for state in "cold", "warm":
            print(f"{state}: ", end="", flush=True)
            subprocess.run(
                [sys.executable, __file__, arguments.workload, "--once"], env=environment, check=True
            )


if __name__ == "__main__":
    main()
