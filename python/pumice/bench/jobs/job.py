"""What every workload offers, and the kind that only calls a function."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from pumice.bench.checking import Evidence

Device = torch.device | str
Result = Tensor | tuple[Tensor, ...]
Step = Callable[[], Result]


def tensors_in(result: Result) -> tuple[Tensor, ...]:
    return result if isinstance(result, tuple) else (result,)


def bytes_in(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)


def to_host(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().float().numpy()


def outputs_of(result: Result) -> Evidence:
    return {f"output {number}": to_host(output) for number, output in enumerate(tensors_in(result))}


class Job(ABC):
    """Weights and inputs on the host. `place` and `evidence` move them, so a job serves one such call."""

    checked_steps = 1
    """How many steps `evidence` takes."""
    steps_per_call = 1

    def load_framework(self, device: Device) -> None:  # noqa: B027 (PyTorch is loaded already)
        """Imports, which are no part of the first call's time."""

    @abstractmethod
    def place(self, device: Device, half: bool) -> Step: ...

    @abstractmethod
    def evidence(self, place: Callable[["Job"], Step]) -> Evidence:
        """Values that depend on all of a step's work, and that every device should agree on."""

    @abstractmethod
    def least_bytes(self, result: Result) -> int:
        """The traffic that a step cannot avoid, however well it is fused. Ask after `place`."""


class Call(Job):
    """The same function of the same inputs, which stay on the device."""

    def __init__(self, function: Callable[..., Result], *inputs: Tensor) -> None:
        self.function = function
        self.inputs = inputs
        self.weights: list[Tensor] = []
        if isinstance(function, nn.Module):
            self.weights = list(function.eval().requires_grad_(False).parameters())

    def place(self, device: Device, half: bool) -> Step:
        dtype = torch.float16 if half else torch.float32
        if isinstance(self.function, nn.Module):
            self.function.to(device, dtype)
        self.inputs = tuple(tensor.to(dtype).to(device) for tensor in self.inputs)
        return partial(self.function, *self.inputs)

    def evidence(self, place: Callable[[Job], Step]) -> Evidence:
        return outputs_of(place(self)())

    def least_bytes(self, result: Result) -> int:
        return bytes_in([*self.weights, *self.inputs, *tensors_in(result)])
