"""Custom operations in index notation. docs/tile.md describes the language.

>>> matmul = pumice.tile.compile("function (A[M,K], B[K,N]) -> (C) { C[i,j : M,N] = +(A[i,k] * B[k,j]); }")
"""

import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from pumice import _core
from pumice._core import TileError
from pumice.devices import in_use
from pumice.tile import arrays

__all__ = ["Function", "TileError", "compile"]


class Function:
    """Takes NumPy arrays or tensors on a Pumice device, by position or by name, and gives the same kind.

    A function with several outputs gives a tuple.
    """

    def __init__(self, source: str | bytes, device: int = 0) -> None:
        if not isinstance(source, str | bytes):
            raise TypeError(f"expected Tile source as str or bytes, but got {type(source).__name__}")
        # A comment may be in any encoding.
        self.source = source.decode(errors="replace") if isinstance(source, bytes) else source
        self.device = device
        self.compiled = _core.TileFunction(self.source)
        self.inputs = tuple(self.compiled.input_names())
        self.outputs = tuple(self.compiled.output_names())

    def __call__(self, *values: object, **named: object) -> Any:  # noqa: ANN401 (it depends on the source)
        inputs = self._in_order(values, named)
        outputs = _library_for(inputs).run(self, inputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def glsl(self, *values: object, **named: object) -> str:
        """Runs the function, and gives the source of the kernels that these inputs lead to.

        Only a Vulkan device has any, so on the CPU device this is an error.
        """
        inputs = self._in_order(values, named)
        library = _library_for(inputs)
        sources = library.glsl(self, inputs)
        index = library.device_index(self, inputs)
        if not in_use()[index].is_vulkan:
            raise RuntimeError(
                f"glsl needs a Vulkan device, but pumice:{index} is the CPU, which runs no GLSL. "
                "Choose one with PUMICE_DEVICE, or set PUMICE_EMULATE=native to take the best one"
            )
        return "\n".join(sources)

    def __repr__(self) -> str:
        return f"<Tile function ({', '.join(self.inputs)}) -> ({', '.join(self.outputs)})>"

    def __reduce__(self) -> tuple[type["Function"], tuple[str, int]]:
        return Function, (self.source, self.device)

    def _in_order(self, values: Sequence[object], named: dict[str, object]) -> list[object]:
        rest = self.inputs[len(values) :]
        if len(values) > len(self.inputs) or named.keys() != set(rest):
            given = " and ".join([f"{len(values)} by position", *named])
            raise TypeError(f"this Tile function takes ({', '.join(self.inputs)}), but was given {given}")
        # A Keras variable holds its tensor as `value`.
        return [getattr(value, "value", value) for value in (*values, *(named[name] for name in rest))]


def compile(source: str | bytes, *, device: int = 0) -> Function:
    """Raises TileError for a mistake. Arrays go to `pumice:<device>`, and tensors stay on theirs."""
    return Function(source, device)


def _library_for(inputs: Sequence[object]) -> ModuleType:
    torch = sys.modules.get("torch")
    if torch is None or not any(isinstance(value, torch.Tensor) for value in inputs):
        return arrays
    from pumice.tile import tensors

    return tensors
