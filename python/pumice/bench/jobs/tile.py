"""Operations written in Tile. Every other device runs PyTorch's spelling of them, and so checks them."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from pumice import tile
from pumice.bench.jobs.job import Call, CallWithGradients, Job

Operation = Callable[..., Tensor]

MATMUL = "function (A[M,K], B[K,N]) -> (C) { C[i,j : M,N] = +(A[i,k] * B[k,j]); }"
CONVOLUTION = """function (I[N,C,H,W], K[F,C,KH,KW], B[F]) -> (O) {
  Sum[n,f,y,x : N,F,H,W] = +(I[n, c, y+i-1, x+j-1] * K[f,c,i,j]);
  O = Sum + reshape(B, F, 1, 1);
}"""
DISTANCES = """function (A[M,K], B[N,K]) -> (D) {
  Minus = -B;
  Gap[i,j,k : M,N,K] = =(A[i,k] + Minus[j,k]);
  Square = Gap * Gap;
  Sum[i,j : M,N] = +(Square[i,j,k]);
  D = sqrt(Sum);
}"""


def _on_pumice(source: str, elsewhere: Operation) -> Operation:
    function = tile.compile(source)
    return lambda *inputs: (function if inputs[0].device.type == "pumice" else elsewhere)(*inputs)


def matmul(side: int) -> Job:
    return Call(_on_pumice(MATMUL, torch.mm), torch.randn(side, side), torch.randn(side, side))


def convolution(batch: int, pixels: int) -> Job:
    """The layer of `conv-call`."""
    inputs = torch.randn(batch, 3, pixels, pixels), torch.randn(8, 3, 3, 3), torch.randn(8)
    return Call(_on_pumice(CONVOLUTION, partial(F.conv2d, padding=1)), *inputs)


def _eager_distances(a: Tensor, b: Tensor) -> Tensor:
    return (a[:, None] - b[None]).square().sum(-1).sqrt()


def _with_gradients(operation: Operation, points: int, width: int) -> Job:
    return CallWithGradients(operation, torch.randn(points, points), *torch.randn(2, points, width))


eager_distances = partial(_with_gradients, _eager_distances)
distances = partial(_with_gradients, _on_pumice(DISTANCES, _eager_distances))
