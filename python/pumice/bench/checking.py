"""Compares a side's values with the CPU's."""

import math

import numpy as np

Evidence = dict[str, np.ndarray]

# The most relative error allowed: in float32, and with a shorter significand. Gradients and updates get more,
# because a ReLU input that rounds across zero switches a whole path, and Adam magnifies gradients near zero.
TOLERANCES = {"output": (1e-4, 1e-2), "loss": (1e-4, 1e-2), "gradient": (3e-2, 0.3), "update": (3e-2, 0.3)}


def relative_error(got: np.ndarray, expected: np.ndarray) -> float:
    if got.shape != expected.shape or not np.isfinite(got).all():
        return math.inf
    return math.sqrt(np.square(got - expected).sum(dtype=float) / np.square(expected).sum(dtype=float))


def errors_of(got: Evidence, expected: Evidence) -> dict[str, float]:
    return {name: relative_error(values, expected[name]) for name, values in got.items()}


def objection_to(errors: dict[str, float], precision: str) -> str | None:
    for name, error in errors.items():
        single, reduced = TOLERANCES[name.split()[0]]
        allowed = single if precision == "fp32" else reduced
        if error > allowed:
            return f"{name} differs from the CPU's by {error:.2g} of its norm, where {allowed:g} is allowed"
    return None
