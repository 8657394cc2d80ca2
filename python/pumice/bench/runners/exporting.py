"""The base of the sides that load a network as ONNX."""

import io
import warnings
from abc import abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from pumice.bench.jobs.job import Call, Job, Step
from pumice.bench.options import Options
from pumice.bench.runners.runner import Runner

CHANNELS_LAST, CHANNELS_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


def exported(model: nn.Module, *inputs: Tensor) -> bytes:
    file = io.BytesIO()
    # The tracing exporter is deprecated, but it is several times quicker and needs no other package.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(model, inputs, file, dynamo=False)  # type: ignore[arg-type]
    return file.getvalue()


def _permuted(tensor: Tensor, order: tuple[int, ...]) -> Tensor:
    return tensor.permute(order) if tensor.dim() == len(order) else tensor


class ChannelsLast(nn.Module):
    """ONNX has no strides. An engine picks its inner layouts, and can cancel these against its own."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        return _permuted(self.model(images.permute(CHANNELS_FIRST)), CHANNELS_LAST)


class Engine(Runner):
    @abstractmethod
    def loaded(self, model: bytes, array: np.ndarray) -> Callable[[], np.ndarray]:
        """A function that runs the model on that input."""

    def convert(self, job: Job, options: Options) -> None:
        assert isinstance(job, Call)
        assert isinstance(job.function, nn.Module)
        model, (tensor,) = job.function, job.inputs
        if options.channels_last:
            model, tensor = ChannelsLast(model).eval(), tensor.permute(CHANNELS_LAST).contiguous()
        self.model, self.array = exported(model, tensor), tensor.numpy()

    def place(self, job: Job, options: Options) -> Step:
        run = self.loaded(self.model, self.array)
        if options.channels_last:
            return lambda: _permuted(torch.from_numpy(run()), CHANNELS_FIRST)
        return lambda: torch.from_numpy(run())
