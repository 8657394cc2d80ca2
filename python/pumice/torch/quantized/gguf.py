"""Errors for damaged GGUF files that say where the damage is."""

import math
from typing import Any

from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, GGUFReader

from pumice.patching import Function, around


def _read_tensors(original: Function, reader: GGUFReader, start: int, fields: list[Any]) -> Any:
    for field in fields:
        *_, shape, (number,), (offset,) = field.parts
        if number not in GGML_QUANT_SIZES:
            raise ValueError(f"the GGUF tensor {field.name} is in a format of the unknown number {number}")
        format = GGMLQuantizationType(number)
        elements, size = GGML_QUANT_SIZES[format]
        damage = f"the GGUF tensor {field.name} is not {format.name}"
        if len(shape) > 0 and shape[0] % elements != 0:
            raise ValueError(f"{damage}: its rows have {shape[0]} elements, and a block has {elements}")
        end = int(start) + int(offset) + math.prod(shape.tolist()) // elements * size
        if end > len(reader.data):
            raise ValueError(f"{damage}: the file ends {end - len(reader.data)} bytes before it does")
    return original(reader, start, fields)


def register() -> None:
    around(GGUFReader, "_build_tensors")(_read_tensors)
