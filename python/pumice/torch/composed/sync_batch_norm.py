"""The operators of `SyncBatchNorm`, which have no CPU kernels to fall back to."""

import torch
from torch import Tensor

from pumice.torch.composed.registry import aten, compose


def _wide(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _all_but_channels(x: Tensor) -> list[int]:
    return [0, *range(2, x.dim())]


def _along_channels(values: Tensor, x: Tensor) -> Tensor:
    return values.reshape(-1, *[1] * (x.dim() - 2))


@compose(aten.batch_norm_stats.default)
def batch_norm_stats(x: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(_wide(x), _all_but_channels(x), correction=0)
    return mean, (variance + eps).rsqrt()


@compose(aten.batch_norm_gather_stats_with_counts.default)
def batch_norm_gather_stats_with_counts(
    x: Tensor,
    means: Tensor,
    invstds: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    """Each rank gives a row of `means` and `invstds`, and an element of `counts`."""
    total = _wide(counts).sum()
    shares = counts.unsqueeze(1) / total
    mean = (means * shares).sum(0)
    variance = ((1 / invstds.square() - eps + (means - mean).square()) * shares).sum(0)
    for running, latest in (running_mean, mean), (running_var, variance * total / (total - 1)):
        if running is not None:
            running.copy_(running * (1 - momentum) + latest * momentum)
    return mean, (variance + eps).rsqrt()


@compose(aten.batch_norm_elemt.default)
def batch_norm_elemt(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, invstd: Tensor, eps: float
) -> Tensor:
    scale = invstd if weight is None else invstd * weight
    y = (x - _along_channels(mean, x)) * _along_channels(scale, x)
    return (y if bias is None else y + _along_channels(bias, x)).to(x.dtype)


@compose(aten.batch_norm_backward_reduce.default)
def batch_norm_backward_reduce(
    dy: Tensor, x: Tensor, mean: Tensor, invstd: Tensor, weight: Tensor | None, *_wanted: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """A result that the caller drops is never computed."""
    sum_dy = _wide(dy).sum(_all_but_channels(x))
    sum_dy_xmu = (dy * (x - _along_channels(mean, x))).sum(_all_but_channels(x))
    dtype = (mean if weight is None else weight).dtype
    return sum_dy, sum_dy_xmu, (sum_dy_xmu * invstd).to(dtype), sum_dy.to(dtype, copy=True)


@compose(aten.batch_norm_backward_elemt.default)
def batch_norm_backward_elemt(
    dy: Tensor,
    x: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    sum_dy: Tensor,
    sum_dy_xmu: Tensor,
    counts: Tensor,
) -> Tensor:
    total = counts.sum()
    slope = _along_channels(invstd.square() * sum_dy_xmu / total, x)
    centred = dy - _along_channels(sum_dy / total, x) - (x - _along_channels(mean, x)) * slope
    return (centred * _along_channels(invstd if weight is None else invstd * weight, x)).to(x.dtype)
