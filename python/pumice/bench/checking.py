"""Compares a side's values with the CPU's."""

import math
from collections.abc import Mapping

import numpy as np

Evidence = dict[str, np.ndarray]

# The most relative error allowed: in float32, and with a shorter significand. Gradients and updates get more,
# because a ReLU input that rounds across zero switches a whole path, and Adam magnifies gradients near zero.
# A language model's logits get more because a side may choose bfloat16 for it.
TOLERANCES = {
    "output": (1e-4, 1e-2),
    "logits": (1e-4, 5e-2),
    "loss": (1e-4, 1e-2),
    "gradient": (3e-2, 3e-2),
    "update": (3e-2, 3e-2),
}
# What rounding does to training depends on the network, so it is measured. A side rounds at other places.
ROUNDING_MARGIN = 1.5
NEGLIGIBLE_GRADIENT = 1e-4


def relative_error(got: np.ndarray, expected: np.ndarray) -> float:
    if got.shape != expected.shape or not np.isfinite(got).all():
        return math.inf
    return math.sqrt(np.square(got - expected).sum(dtype=float) / np.square(expected).sum(dtype=float))


def errors_of(got: Evidence, expected: Evidence) -> dict[str, float]:
    errors = {name: relative_error(values, expected[name]) for name, values in got.items()}
    if "gradient" in expected and math.isfinite(errors.get("update", math.inf)):
        # Adam makes whole steps of a gradient that is all rounding, as that of attention's key bias is.
        sizes = np.abs(expected["gradient"])
        is_real = sizes > NEGLIGIBLE_GRADIENT * sizes.mean()
        errors["update"] = relative_error(got["update"][is_real], expected["update"][is_real])
    return errors


def allowed_error(name: str, precision: str, rounding: Mapping[str, float] | None = None) -> float:
    """`rounding` holds the errors that the CPU makes when its products are rounded to that precision."""
    single, reduced = TOLERANCES[name.split()[0]]
    return single if precision == "fp32" else max(reduced, ROUNDING_MARGIN * (rounding or {}).get(name, 0))


def objection_to(
    errors: dict[str, float], precision: str, rounding: Mapping[str, float] | None = None
) -> str | None:
    for name, error in errors.items():
        allowed = allowed_error(name, precision, rounding)
        if error > allowed:
            return f"{name} differs from the CPU's by {error:.2g} of its norm, where {allowed:.2g} is allowed"
    return None
