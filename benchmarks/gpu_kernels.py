"""Saves the GLSL and SPIR-V of large matmul and of the three passes of a convolution, for each GPU tile.

With no GPU at hand, a vendor's offline compiler can then report their registers, spills and inner loop.
"""

import argparse
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

import pumice.torch  # noqa: F401 (registers the device)
from pumice import _core


def convolution_passes(memory_format: torch.memory_format) -> dict[str, Callable[[], object]]:
    """A padded 3 by 3 layer. Rows of 14 allow no vector loads, which takes the most registers."""
    image = torch.empty(2, 128, 14, 14, device="pumice", memory_format=memory_format)
    weight = torch.empty(128, 128, 3, 3, device="pumice", memory_format=memory_format)
    geometry = [1, 1], [1, 1], [1, 1], False, [0, 0], 1
    backward = partial(torch.ops.aten.convolution_backward, image, image, weight, None, *geometry)
    return {
        "forward": partial(torch.convolution, image, weight, None, *geometry),
        "input-gradient": partial(backward, [True, False, False]),
        "weight-gradient": partial(backward, [False, True, False]),
    }


def workloads() -> dict[str, Callable[[], object]]:
    square = torch.empty(512, 512, device="pumice")
    work: dict[str, Callable[[], object]] = {
        "matmul": lambda: square @ square,
        "matmul-transposed": lambda: square @ square.T,
    }
    for layout, memory_format in [("nchw", torch.contiguous_format), ("nhwc", torch.channels_last)]:
        work |= {f"conv-{layout}-{name}": run for name, run in convolution_passes(memory_format).items()}
    return work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to save TILE-KERNEL.comp and .spv")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as dump:
        os.environ.update(PUMICE_DUMP=dump, PUMICE_EMULATE="rx580")
        for tile in (name for name in _core.tile_names() if name.startswith("gpu")):
            _core.pin_tile(0, tile)
            for name, run in workloads().items():
                result = run()
                torch.accelerator.synchronize()
                del result
                for path in Path(dump).glob("matmul-*"):
                    shutil.move(path, folder / f"{tile}-{name}{path.suffix}")


if __name__ == "__main__":
    main()
