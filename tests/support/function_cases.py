"""For each row of the table of elementwise functions that takes floats: PyTorch's function, and operands."""

import torch
import torch.nn.functional as F

_generator = torch.Generator().manual_seed(0)
X, Y, Z = torch.rand(3, 4, 6, generator=_generator) * 0.8 + 0.1
SIGNED = (X - 0.5) * 10

OTHER_NAMES = {
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "leaky_relu": lambda x, slope: F.prelu(x.reshape(1, -1), slope.flatten()).view(x.shape),
    "elu": lambda x, alpha, scale, inner: scale * x.where(x > 0, alpha * (x * inner).expm1()),
    "binary_cross_entropy": lambda x, y: F.binary_cross_entropy(x, y, reduction="none"),
    "k0": torch.special.modified_bessel_k0,
    "k1": torch.special.modified_bessel_k1,
    "k0e": torch.special.scaled_modified_bessel_k0,
    "k1e": torch.special.scaled_modified_bessel_k1,
    **{f"chebyshev_{kind}": getattr(torch.special, f"chebyshev_polynomial_{kind}") for kind in "tuvw"},
}

NAMES_BY_OPERANDS = [
    (
        [SIGNED],
        """abs airy_ai angle asinh atan bessel_j0 bessel_j1 ceil cos erf erfc exp2 floor frac gelu gelu_tanh
        hardsigmoid hardswish i0 i0e i1 i1e isnan logical_not logsigmoid mish neg relu round sigmoid sign
        signbit silu sin softplus softsign spherical_bessel_j0 tanh trunc""",
    ),
    (
        [X],
        """acos asin atanh bessel_y0 bessel_y1 cosh digamma erfcx erfinv exp expm1 k0 k0e k1 k1e lgamma log
        log10 log1p log2 logit ndtri reciprocal rsqrt sinh sqrt tan""",
    ),
    ([X + 1], "acosh"),
    (
        [X, Y[0]],
        "add div eq fmax fmin fmod gammainc gammaincc ge gt hypot le lt maximum minimum mul ne pow sub",
    ),
    ([SIGNED, Y[0] - 0.5], "atan2 copysign floor_divide remainder"),
    ([SIGNED.relu(), Y.round()], "logical_and logical_or logical_xor"),
    ([SIGNED, Y], "leaky_relu"),
    ([X, Y], "binary_cross_entropy"),
    ([X + 1.5, Y], "zeta"),
    ([X * 2 - 1, (Y * 4).round()], "chebyshev_t chebyshev_u chebyshev_v chebyshev_w"),
    ([X, Y[0], Z[0] + 0.2], "clamp lerp"),
    ([SIGNED, X, Y, Z], "elu"),
]


def reference_for(name):
    spaces = (space for space in (torch, torch.special, F) if hasattr(space, name))
    return OTHER_NAMES.get(name) or getattr(next(spaces), name)


FUNCTIONS = {
    name: (reference_for(name), operands) for operands, names in NAMES_BY_OPERANDS for name in names.split()
}
