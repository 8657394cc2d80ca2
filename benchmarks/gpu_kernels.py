"""Saves the GLSL and SPIR-V for GPUs: products for each tile, attention and direct convolution.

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


def products() -> dict[str, Callable[[], object]]:
    square = torch.empty(512, 512, device="pumice")
    work: dict[str, Callable[[], object]] = {
        "matmul": lambda: square @ square,
        "matmul-transposed": lambda: square @ square.T,
    }
    for layout, memory_format in [("nchw", torch.contiguous_format), ("nhwc", torch.channels_last)]:
        work |= {f"conv-{layout}-{name}": run for name, run in convolution_passes(memory_format).items()}
    return work


def untiled() -> dict[str, Callable[[], object]]:
    heads = torch.empty(1, 2, 128, 64, device="pumice", dtype=torch.float16, requires_grad=True)
    image, weight = torch.empty(2, 3, 64, 64, device="pumice"), torch.empty(8, 3, 3, 3, device="pumice")

    def attend() -> object:
        output = torch.nn.functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
        return torch.autograd.grad(output, heads, output)

    return {"attention": attend, "direct_convolution": lambda: torch.conv2d(image, weight, padding=1)}


def dumped_by(run: Callable[[], object], dump: Path, family: str) -> list[Path]:
    _kept_until_it_has_run = run()
    torch.accelerator.synchronize()
    return list(dump.glob(f"{family}-*"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to save each .comp and .spv")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as dump:
        os.environ.update(PUMICE_DUMP=dump, PUMICE_EMULATE="rx7900")
        for tile in (name for name in _core.tile_names() if name.startswith("gpu")):
            _core.pin_tile(0, tile)
            for name, run in products().items():
                for path in dumped_by(run, Path(dump), "matmul"):
                    shutil.move(path, folder / f"{tile}-{name}{path.suffix}")
        for family, run in untiled().items():
            for path in dumped_by(run, Path(dump), family):
                shutil.move(path, folder / path.name)


if __name__ == "__main__":
    main()
