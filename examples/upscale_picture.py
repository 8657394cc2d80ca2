"""Enlarges a picture with an ONNX super-resolution model, and saves it beside a bicubic enlargement.

The model takes the brightness, from 0 to 1, as (1, 1, height, width). ESPCN from ONNX's model zoo is one.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import onnxruntime as ort
from PIL import Image, ImageDraw, ImageOps

import pumice.onnx

MARGIN = 8
"""The pixels at each edge of a tile that are only there for their neighbours to see."""


def enlarge(session: ort.InferenceSession, brightness: np.ndarray) -> np.ndarray:
    """A model whose input has a fixed size gets the picture in overlapping tiles."""
    source = session.get_inputs()[0]
    size = np.array(brightness.shape)
    tile = np.array(
        [
            side if isinstance(side, int) else whole + 2 * MARGIN
            for side, whole in zip(source.shape[2:], size, strict=True)
        ]
    )
    step = tile - 2 * MARGIN
    padded = np.pad(brightness, [(MARGIN, MARGIN + extra) for extra in -size % step], mode="edge")

    def enlarge_tile(top: int, left: int) -> np.ndarray:
        piece = padded[None, None, top : top + tile[0], left : left + tile[1]]
        large: np.ndarray = session.run(None, {source.name: piece})[0][0, 0]
        margin = MARGIN * len(large) // tile[0]
        return large[margin:-margin, margin:-margin]

    tiles = [
        [enlarge_tile(top, left) for left in range(0, size[1], step[1])] for top in range(0, size[0], step[0])
    ]
    height, width = size * len(tiles[0][0]) // step[0]
    return np.block(tiles)[:height, :width]


def side_by_side(pictures: dict[str, Image.Image]) -> Image.Image:
    width, height = next(iter(pictures.values())).size
    sheet = Image.new("RGB", (width * len(pictures), height))
    draw = ImageDraw.Draw(sheet)
    for number, (label, picture) in enumerate(pictures.items()):
        sheet.paste(picture.convert("RGB"), (number * width, 0))
        draw.text((number * width + 12, 8), label, font_size=24, stroke_width=2, stroke_fill="black")
    return sheet


def read_picture(path: Path) -> Image.Image:
    picture = ImageOps.exif_transpose(Image.open(path))
    # Pillow would clip 16-bit greys to white.
    if picture.mode.startswith("I;16"):
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    return picture.convert("RGB").convert("YCbCr")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--output", type=Path, default=Path("upscaled.png"))
    options = parser.parse_args()
    for path in options.model, options.picture:
        if not path.is_file():
            parser.error(f"there is no file {path}")

    try:
        picture = read_picture(options.picture)
    except OSError as error:
        parser.error(str(error))
    session = pumice.onnx.session(options.model)
    shape = session.get_inputs()[0].shape
    if len(shape) != 4 or shape[1] != 1:
        parser.error(
            f"expected a model that takes one channel, as (1, 1, height, width), but it takes {shape}"
        )

    start = time.perf_counter()
    large = enlarge(session, np.asarray(picture.getchannel("Y"), np.float32) / 255)
    seconds = time.perf_counter() - start

    # The eye sees little detail in colour, so that is just interpolated.
    brightness = Image.fromarray((large * 255).round().clip(0, 255).astype(np.uint8))
    bicubic = picture.resize(brightness.size, Image.Resampling.BICUBIC)
    enlarged = Image.merge("YCbCr", [brightness, *bicubic.split()[1:]])
    side_by_side({"bicubic": bicubic, options.model.name: enlarged}).save(options.output)
    print(f"{picture.size} to {enlarged.size} in {seconds:.2f} s: {options.output}")


if __name__ == "__main__":
    main()
