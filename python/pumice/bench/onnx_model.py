"""Times any ONNX model on Pumice and on ONNX Runtime's CPU provider, and compares their results."""

import time
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime as ort

import pumice.onnx
from pumice.bench.results import Spread
from pumice.bench.timing import Loop
from pumice.bench.units import digits, quantity

Feed = dict[str, np.ndarray]
NUMPY_NAMES = {"float": "float32", "double": "float64"}


@dataclass(frozen=True)
class Timing:
    first_call_seconds: float
    """Loading the model, and its first run."""
    run_seconds: Spread


@dataclass(frozen=True)
class ModelReport:
    model: str
    device: str
    input_shapes: dict[str, tuple[int, ...]]
    pumice: Timing
    cpu: Timing
    differences: dict[str, float]
    """For each output that is a tensor of numbers, the norm of the difference over that of the CPU's."""
    cpu_nodes: dict[str, int]


def make_inputs(session: ort.InferenceSession, sizes: Mapping[str, int]) -> Feed:
    """Floats are random in [0, 1). Integers and booleans are 1, which is a valid index, token and mask."""
    named = {size for each in session.get_inputs() for size in each.shape if isinstance(size, str)}
    if unknown := sizes.keys() - named:
        raise RuntimeError(
            f"the model has no dimension '{min(unknown)}'; it has {', '.join(sorted(named)) or 'none'}"
        )
    random = np.random.default_rng(0)
    feed = {}
    for each in session.get_inputs():
        element = each.type.removeprefix("tensor(").removesuffix(")")
        try:
            dtype = np.dtype(NUMPY_NAMES.get(element, element))
        except TypeError:
            raise RuntimeError(f"the input '{each.name}' is a {each.type}, which cannot be made up") from None
        shape = [size if isinstance(size, int) else sizes.get(size, 1) for size in each.shape]
        feed[each.name] = random.random(shape).astype(dtype) if dtype.kind == "f" else np.ones(shape, dtype)
    return feed


def difference(got: np.ndarray, expected: np.ndarray) -> float:
    if got.shape != expected.shape:
        return float("inf")
    if np.array_equal(got, expected, equal_nan=True):
        return 0
    return float(np.linalg.norm(got.astype(float) - expected) / np.linalg.norm(expected.astype(float)))


def _time(
    load: Callable[[], ort.InferenceSession], sizes: Mapping[str, int], seconds: float
) -> tuple[ort.InferenceSession, Timing]:
    start = time.perf_counter()
    session = load()
    feed = make_inputs(session, sizes)
    session.run(None, feed)
    first_call = time.perf_counter() - start
    loop = Loop(lambda: session.run(None, feed), synchronize=lambda: None, holds_results=False)
    samples = loop.samples(seconds, loop.warm_up(seconds, most_steps=4096))
    return session, Timing(first_call, Spread.of([sample.seconds / sample.steps for sample in samples]))


def compare(model: Path, sizes: Mapping[str, int], seconds: float) -> ModelReport:
    device = pumice.onnx.ep_devices()[0].ep_metadata["name"]
    # The report lists what is left to the CPU.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ours, our_timing = _time(lambda: pumice.onnx.session(model), sizes, seconds)
    # Second, because its threads spin between runs.
    cpu, cpu_timing = _time(
        lambda: ort.InferenceSession(model, providers=["CPUExecutionProvider"]), sizes, seconds
    )
    feed = make_inputs(cpu, sizes)
    differences = {
        output.name: difference(got, expected)
        for output, got, expected in zip(
            cpu.get_outputs(), ours.run(None, feed), cpu.run(None, feed), strict=True
        )
        if isinstance(expected, np.ndarray) and expected.dtype != object
    }
    left = Counter(node.op_type for node in pumice.onnx.cpu_nodes(ours))
    shapes = {name: array.shape for name, array in feed.items()}
    return ModelReport(
        str(model), device, shapes, our_timing, cpu_timing, differences, dict(left.most_common())
    )


def describe(report: ModelReport) -> str:
    def timing(side: Timing) -> str:
        run, first = quantity(side.run_seconds.median, "s"), quantity(side.first_call_seconds, "s")
        return f"{run} a run, {first} to the first result"

    rows = {
        "inputs": ", ".join(f"{name} {list(shape)}" for name, shape in report.input_shapes.items()),
        "Pumice": timing(report.pumice),
        "CPU provider": timing(report.cpu),
        "CPU's ratio": digits(report.cpu.run_seconds.median / report.pumice.run_seconds.median),
        "difference": ", ".join(f"{name} {value:.1e}" for name, value in report.differences.items()),
        "left to the CPU": ", ".join(f"{count} {name}" for name, count in report.cpu_nodes.items()),
    }
    return "\n".join(
        [
            f"{report.model} on {report.device}",
            *(f"  {name:17}{text or 'none'}" for name, text in rows.items()),
        ]
    )
