"""Tile functions of NumPy arrays, which are copied to the device and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from pumice._core import HostInput
    from pumice.tile import Function

# Kernels lack these, so the next signed type holds them.
_WIDENED = {"uint16": "int32", "uint32": "int64"}


def run(function: Function, values: Sequence[object]) -> list[np.ndarray]:
    inputs = _host_inputs(values)
    types = function.compiled.output_types([named_type for named_type, _ in inputs])
    outputs = [np.empty(shape, dtype) for dtype, shape in types]
    function.compiled.run(function.device, inputs, [_bytes_of(output) for output in outputs])
    return outputs


def glsl(function: Function, values: Sequence[object]) -> list[str]:
    return function.compiled.glsl(function.device, _host_inputs(values))


def device_index(function: Function, _values: Sequence[object]) -> int:
    return function.device


def _bytes_of(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def _host_inputs(values: Sequence[object]) -> list[HostInput]:
    floats = [value.dtype for value in values if isinstance(value, np.ndarray) and value.dtype.kind == "f"]
    return [_host_input(value, np.result_type(*floats, np.float32)) for value in values]


def _host_input(value: object, float_type: np.dtype) -> HostInput:
    """A Python number does not widen the arrays that it meets."""
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return int(value), np.empty(0, np.uint8)
    array = np.asarray(value, float_type if type(value) is float else None)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"Tile takes real numbers, but got {array.dtype} from a {type(value).__name__}")
    # By name, so that it has the host's byte order.
    name = _WIDENED.get(array.dtype.name, array.dtype.name)
    return (name, array.shape), _bytes_of(np.ascontiguousarray(array, name))
