"""How gamma and Dirichlet samples move with their parameters, while their quantiles stay the same.

For a density f with a parameter a, that is the integral of f(t) / f(x) · d(log f(t))/da over either tail
from the sample x, with that tail's sign. Over the logarithm or the logit of t, the integrand is smooth and
dies away, so one fixed rule serves every sample.
"""

import torch
from torch import Tensor

from pumice.torch.composed.registry import aten, compose

NODES, FIRST, STEP = 36, -3.25, 0.2
"""Of a double-exponential rule (Takahasi and Mori, 1974) for an integrand that decays over about 1."""


def _widened(*tensors: Tensor) -> list[Tensor]:
    """With a first dimension for the nodes."""
    dtype = torch.promote_types(tensors[0].dtype, torch.float32)
    return [each.to(dtype).unsqueeze(0) for each in torch.broadcast_tensors(*tensors)]


def _tail(is_upper: Tensor, slope: Tensor, curvature: Tensor, final_slope: Tensor) -> tuple[Tensor, Tensor]:
    """The rule's nodes and signed weights, from how the log-density falls at the start and in the end."""
    length = 1 / (torch.where(is_upper, -slope, slope).clamp_min(0) + curvature.sqrt().minimum(final_slope))
    steps = torch.arange(NODES, dtype=slope.dtype, device=slope.device) * STEP + FIRST
    steps = steps.view(NODES, *[1] * (slope.dim() - 1))
    nodes = (steps - (-steps).exp()).exp()
    length = torch.where(is_upper, length, -length)
    return nodes * length, nodes * (1 + (-steps).exp()) * STEP * length


def _log_minus_digamma(x: Tensor) -> Tensor:
    """For large arguments the two nearly cancel."""
    square = x**-2
    series = 0.5 / x + square * (1 / 12 - square * (1 / 120 - square * (1 / 252 - square / 240)))
    return torch.where(x > 10, series, x.log() - x.digamma())


@compose(aten._standard_gamma_grad.default)
def standard_gamma_grad(self: Tensor, output: Tensor) -> Tensor:
    shape, x = _widened(self, output)
    is_upper = x > shape + 1
    shifts, weights = _tail(is_upper, shape - x, x, torch.where(is_upper, x, shape))
    score = (x / shape).log() + _log_minus_digamma(shape)
    terms = weights * (score + shifts) * (shape * shifts - x * shifts.expm1()).exp()
    return torch.where(x == 0, 0, x * terms.sum(0))[0].to(self.dtype)


@compose(aten._dirichlet_grad.default)
def dirichlet_grad(sample: Tensor, concentration: Tensor, total: Tensor) -> Tensor:
    """That of a beta sample x, divided by 1 - x."""
    x, alpha, total = _widened(sample, concentration, total)
    beta, is_upper = total - alpha, x * (total + 2) > alpha + 1
    final_slope = torch.where(is_upper, beta, alpha)
    shifts, weights = _tail(is_upper, alpha - total * x, total * x * (1 - x), final_slope)
    # Measuring from the nearer end keeps large parameters from cancelling.
    is_low = x <= 0.5
    inward = torch.where(is_low, shifts, -shifts)
    # Past 60 it is a straight line, and the exponential would overflow.
    growth = (x.minimum(1 - x) * inward.clamp_max(60).expm1()).log1p() + (inward - 60).relu()
    score = (x * total / alpha).log() + _log_minus_digamma(alpha) - _log_minus_digamma(total)
    scores = score + torch.where(is_low, inward, 0) - growth
    terms = weights * scores * (torch.where(is_low, alpha, beta) * inward - total * growth).exp()
    return torch.where(x == 0, 0, x * terms.sum(0))[0].to(sample.dtype)
