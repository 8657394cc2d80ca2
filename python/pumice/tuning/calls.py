"""Records the products and convolutions of a PyTorch program, so that each can be run again alone."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
TUNABLE = {aten.mm, aten.addmm, aten.bmm, aten.baddbmm, aten.convolution, aten.convolution_backward}
PATIENCE = 2000
"""A program is stopped once it has made this many calls in a row that were all seen before."""


@dataclass(frozen=True)
class Layout:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype

    def make(self, seed: int, device: str) -> torch.Tensor:
        """Holds -1, 0 and 1, whose sums are exact in any order. The CPU gets 16-bit floats as float32."""
        extent = 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        values = torch.randint(-1, 2, [max(extent, 0)], generator=torch.Generator().manual_seed(seed))
        dtype = torch.promote_types(self.dtype, torch.float32) if device == "cpu" else self.dtype
        return values.to(dtype).to(device).as_strided(self.shape, self.strides)


@dataclass(frozen=True)
class Call:
    operator: OpOverload
    arguments: tuple[Any, ...]

    def on(self, device: str) -> Callable[[], torch.Tensor]:
        """The call, with tensors that hold the same values on every device."""
        arguments = [
            argument.make(seed, device) if isinstance(argument, Layout) else argument
            for seed, argument in enumerate(self.arguments)
        ]

        def run() -> torch.Tensor:
            result: torch.Tensor = self.operator(*arguments)
            return result[arguments[-1].index(True)] if isinstance(result, tuple) else result

        return run


def record(program: Callable[[], object]) -> list[Call]:
    """The distinct calls that `program` makes on a Pumice device."""
    recorder = _Recorder()
    with suppress(_SeenEnough), recorder:
        program()
    return list(recorder.calls)


class _SeenEnough(BaseException):
    """Like an interrupt, so that the program's own handlers let it pass."""


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: dict[Call, None] = {}
        self.repeats = 0

    def __torch_dispatch__(
        self,
        func: OpOverload,
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        kwargs = kwargs or {}
        if func.overloadpacket in TUNABLE and args[0].device.type == "pumice":
            known = len(self.calls)
            self.calls |= dict.fromkeys(_calls_in(func.overloadpacket.default, args))
            self.repeats = self.repeats + 1 if len(self.calls) == known else 0
            if self.repeats >= PATIENCE:
                raise _SeenEnough
        elif torch.is_inference_mode_enabled():
            # There, `linear` and `conv2d` arrive whole.
            with self:
                if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        return func(*args, **kwargs)


def _calls_in(operator: OpOverload, given: tuple[Any, ...]) -> Iterator[Call]:
    arguments: tuple[Any, ...] = tuple(map(_describe, given))
    if operator is not aten.convolution_backward.default:
        yield Call(operator, arguments)
        return
    for gradient in 0, 1:
        if arguments[-1][gradient]:
            yield Call(operator, (*arguments[:-1], (gradient == 0, gradient == 1, False)))


def _describe(argument: object) -> object:
    if isinstance(argument, torch.Tensor):
        return Layout(tuple(argument.shape), argument.stride(), argument.dtype)
    return tuple(argument) if isinstance(argument, list) else argument
