"""Short programs whose answers are known, each aimed at a fault that some driver has shipped.

`python -m pumice.setup.checks` runs them on `pumice:0`, and prints a line of JSON for each.
"""

import json
import time
from collections.abc import Callable

import numpy as np

from pumice import profile, tile
from pumice.devices import in_use

MATMUL = "function (A[M,K], B[K,N]) -> (C) { C[i,j : M,N] = +(A[i,k] * B[k,j]); }"
TIMED_SECONDS = 0.5


def _expect(got: np.ndarray, expected: np.ndarray, tolerance: float = 0) -> None:
    is_right = np.isclose(got, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
    if not is_right.all():
        first = np.argmin(is_right)
        raise RuntimeError(f"got {got.flat[first]} where {expected.flat[first]} is right")


def _map(expression: str, *inputs: np.ndarray) -> np.ndarray:
    names = ", ".join("XY"[: len(inputs)])
    result: np.ndarray = tile.compile(f"function ({names}) -> (O) {{ O = {expression}; }}")(*inputs)
    return result


def _floats(*values: float) -> np.ndarray:
    return np.array(values, np.float32)


def matmul() -> str:
    side = {"software": 512, "cpu": 1024}.get(in_use()[0].kind, 2048)
    # Sums of small integers are exact in any order.
    a, b = np.random.default_rng(0).integers(-4, 5, (2, side, side)).astype(np.float32)
    multiply = tile.compile(MATMUL)
    _expect(multiply(a, b), a @ b)

    # The profile holds the kernels' time, without the copies to and from the host.
    milliseconds: list[float] = []
    end = time.perf_counter() + TIMED_SECONDS
    while len(milliseconds) < 3 or time.perf_counter() < end:
        with profile() as taken:
            multiply(a, b)
        milliseconds.append(sum(run.duration_ms for run in taken.runs if run.kernel != "transfer"))
    median = float(np.median(milliseconds))
    return f"{2 * side**3 / median / 1e6:,.1f} GFLOP/s at {side}³ in float32" if median else ""


def long_sum() -> None:
    total = tile.compile("function (X) -> (O) { O[] = +(X[i]); }")(np.ones(1 << 22, np.float32))
    _expect(total, _floats(1 << 22))


def large_grid() -> None:
    """A group takes up to 2,048 elements, so this needs more groups than one axis of a grid holds."""
    rows, columns = np.arange(16_400).astype(np.uint8)[:, None], np.arange(8192).astype(np.uint8)
    result = _map("X ^ Y", rows, columns)
    for start in range(0, len(rows), 256):
        got, expected = result[start : start + 256], rows[start : start + 256] ^ columns
        if not np.array_equal(got, expected):
            _expect(got, expected)


def special_values() -> None:
    x = _floats(np.nan, np.inf, -np.inf, 1)
    _expect(_map("X != X ? 7 : X * 0 + max(X, 0)", x), _floats(7, np.nan, np.nan, 1))


def exact_steps() -> None:
    _expect(_map("(X + Y) - Y", _floats(1, 3), _floats(2**25, 2**24)), _floats(0, 4))
    _expect(_map("X * X - Y", _floats(1 + 2**-12), _floats(1)), _floats(2**-11))


def half_rounding() -> None:
    x = _floats(1 + 2**-11, 1 + 3 * 2**-11, 0.1, 65519, 1e-7)
    _expect(_map("as_float(as_float(X, 16), 32)", x), x.astype(np.float16))


def far_arguments() -> None:
    x = np.array([-1000, -90, -3, 100, 1000], np.float64)
    _expect(
        _map("tanh(X) + sin(X) + pow(X / 1000, 3)", x.astype(np.float32)),
        np.tanh(x) + np.sin(x) + (x / 1000) ** 3,
        1e-5,
    )


def wide_integers() -> None:
    x = np.array([3 << 40, -(5 << 35) - 1, 7], np.int64)
    _expect(_map("X * 3 / 2 + (X >> 33)", x), np.trunc(x * 1.5) + (x >> 33))


CHECKS: dict[str, Callable[[], str | None]] = {
    "Tile matmul": matmul,
    "Long loops": long_sum,
    "Grids past 65,535 groups": large_grid,
    "NaN and infinity": special_values,
    "No merged or reordered arithmetic": exact_steps,
    "Rounding to float16": half_rounding,
    "tanh, sin and pow far from zero": far_arguments,
    "64-bit integers": wide_integers,
}


def main() -> None:
    for name, check in CHECKS.items():
        try:
            passed, detail = True, check() or ""
        except RuntimeError as error:
            passed, detail = False, str(error)
        print(json.dumps({"name": name, "passed": passed, "detail": detail}), flush=True)
