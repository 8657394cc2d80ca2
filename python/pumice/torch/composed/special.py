"""Special functions that are sums of many terms. Each sum is one reduction."""

import math

import torch
from torch import Tensor

from pumice.torch.composed.registry import Kernel, aten, compose

DIRECT_TERMS = 10
# B(2j) / (2j)!, where B are Bernoulli's numbers.
EULER_MACLAURIN = 1 / 12, -1 / 720, 1 / 30240, -1 / 1209600, 1 / 47900160, -691 / 1307674368000

NODES = 32
ASYMPTOTIC_FROM = 30


def _floating(function: Kernel) -> Kernel:
    """Computes in float32 at least, and gives integers the default dtype."""

    def run(*operands: Tensor) -> Tensor:
        dtype = torch.result_type(operands[0], operands[-1])
        dtype = dtype if dtype.is_floating_point else torch.get_default_dtype()
        result: Tensor = function(*(x.to(torch.promote_types(dtype, torch.float32)) for x in operands))
        return result.to(dtype)

    return run


def _positive_zeta(s: Tensor, q: Tensor) -> Tensor:
    steps = torch.arange(DIRECT_TERMS, device=q.device)
    rest = q + DIRECT_TERMS
    tail, term = rest / (s - 1) + 0.5, s / rest
    for order, coefficient in enumerate(EULER_MACLAURIN):
        tail = tail + coefficient * term
        term = term * (s + 2 * order + 1) * (s + 2 * order + 2) / (rest * rest)
    power = rest**-s
    return ((q.unsqueeze(-1) + steps) ** -s.unsqueeze(-1)).sum(-1) + torch.where(power == 0, 0, power * tail)


def _zeta(s: Tensor, q: Tensor) -> Tensor:
    fraction = q - q.floor()
    # Below zero there are only whole powers, and the terms there mirror a stretch of the positive ones.
    mirrored = (_positive_zeta(s, 1 - fraction) - _positive_zeta(s, (1 - q).abs())) * (1 - 2 * (s % 2))
    below_zero = torch.where(s % 1 == 0, _positive_zeta(s, fraction) + mirrored, math.nan)
    result = torch.where(q > 0, _positive_zeta(s, q.abs()), torch.where(fraction == 0, math.inf, below_zero))
    return torch.where(s > 1, result, torch.where(s == 1, math.inf, math.nan))


@compose(aten.special_zeta.default)
def zeta(s: Tensor | float, q: Tensor | float) -> Tensor:
    like = torch.as_tensor(s + q)
    result: Tensor = _floating(_zeta)(
        *(torch.as_tensor(x, dtype=like.dtype, device=like.device) for x in (s, q))
    )
    return result


@compose(aten.polygamma.default)
def polygamma(n: int, self: Tensor) -> Tensor:
    if n < 0:
        raise RuntimeError(f"polygamma(n, x) does not support negative n, but got {n}")
    if n == 0:
        return self.digamma()
    scale = float((-1) ** (n + 1) * math.factorial(n))
    result: Tensor = _floating(lambda x: scale * _zeta(x.new_full([], n + 1), x))(self)
    return result


def _scaled_bessel(order: int, x: Tensor) -> Tensor:
    """I(x) / e^|x|. The midpoint rule is exact enough for its integral, until the peak gets too narrow."""
    size = x.abs()
    angles = (torch.arange(NODES, device=x.device, dtype=x.dtype) + 0.5) * (math.pi / NODES)
    heights = (-2 * size.unsqueeze(-1) * (angles / 2).sin() ** 2).exp() * angles.sin() ** (2 * order)
    series = term = torch.ones_like(size)
    for k in range(1, 9):
        term = term * ((2 * k - 1) ** 2 - 4 * order) / (8 * k) / size
        series = series + term
    far = series * (2 * math.pi * size).rsqrt() * x.sign() ** order
    return torch.where(size < ASYMPTOTIC_FROM, heights.mean(-1) * x**order, far)


compose(aten.special_i0e.default)(_floating(lambda x: _scaled_bessel(0, x)))
compose(aten.special_i1e.default)(_floating(lambda x: _scaled_bessel(1, x)))
compose(aten.i0.default, aten.special_modified_bessel_i0.default)(
    _floating(lambda x: _scaled_bessel(0, x) * x.abs().exp())
)
compose(aten.special_i1.default, aten.special_modified_bessel_i1.default)(
    _floating(lambda x: _scaled_bessel(1, x) * x.abs().exp())
)
