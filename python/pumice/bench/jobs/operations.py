"""Single operations."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from pumice.bench.jobs.job import Call, CallWithGradients, Device, Job, Result, Step
from pumice.bench.options import Options

HEAD_WIDTH = 64


class LargeSum(Call):
    def step_of(self, function: Callable[..., Result], device: Device, options: Options) -> Step:
        # Devices keep their freed memory. PyTorch's CPU would fault in a new result's pages at every step.
        if torch.device(device).type == "cpu":
            function = partial(function, out=torch.empty_like(self.inputs[0]))
        return super().step_of(function, device, options)


def matmul(side: int) -> Job:
    return Call(torch.mm, torch.randn(side, side), torch.randn(side, side))


def small_add(elements: int) -> Job:
    return Call(torch.add, torch.rand(elements), torch.rand(elements))


def large_add(mebibytes: int) -> Job:
    elements = mebibytes * 2**20 // torch.float32.itemsize
    return LargeSum(torch.add, torch.rand(elements), torch.rand(elements))


def attention(batch: int, heads: int, tokens: int) -> Job:
    """Causal attention, forward and backward."""

    def causal(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return F.scaled_dot_product_attention(query, key, value, is_causal=True)

    return CallWithGradients(causal, *(torch.randn(batch, heads, tokens, HEAD_WIDTH) for _ in range(4)))
