"""Single operations."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pumice.bench.jobs.job import Call, Job

HEAD_WIDTH = 64


def matmul(side: int) -> Job:
    return Call(torch.mm, torch.randn(side, side), torch.randn(side, side))


def small_add(elements: int) -> Job:
    return Call(torch.add, torch.rand(elements), torch.rand(elements))


def large_add(mebibytes: int) -> Job:
    return small_add(mebibytes * 2**20 // torch.float32.itemsize)


def attention(batch: int, heads: int, tokens: int) -> Job:
    """Causal attention, forward and backward."""

    def output_and_gradients(upstream: Tensor, *operands: Tensor) -> tuple[Tensor, ...]:
        query, key, value = (operand.detach().requires_grad_() for operand in operands)
        output = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        return output.detach(), *torch.autograd.grad(output, (query, key, value), upstream)

    return Call(output_and_gradients, *(torch.randn(batch, heads, tokens, HEAD_WIDTH) for _ in range(4)))
