"""Times any ONNX model on Pumice and on ONNX Runtime's CPU provider, and compares their results."""

import math
import time
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime as ort

import pumice.onnx
from pumice.bench.checking import TOLERANCES
from pumice.bench.onnx_decoder import Decoder, head_size
from pumice.bench.results import Spread
from pumice.bench.timing import ROUNDS, Loop, wait_until_idle
from pumice.bench.units import digits, quantity
from pumice.bench.workloads import is_native
from pumice.devices import in_use

Feed = dict[str, np.ndarray]
NUMPY_NAMES = {"float": "float32", "double": "float64"}
# A model may hold 16-bit or quantised parts whatever its outputs' types, so all get the looser tolerance.
_, TOLERANCE = TOLERANCES["output"]
# Each side may round a quantised language model's activations to 8 bits, which costs its logits up to 2%.
DECODING_TOLERANCE = 0.05
PROMPT_TOKENS = 32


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
    wrong_outputs: list[str]
    tokens: int | None = None
    """If a run is the decoding of so many, one at a time."""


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
        return math.inf
    if np.array_equal(got, expected, equal_nan=True):
        return 0
    # An infinity or a NaN is no difference where both have it.
    alike = ~np.isfinite(expected) & ((got == expected) | (np.isnan(got) & np.isnan(expected)))
    got, expected = got[~alike].astype(float), expected[~alike].astype(float)
    if not (np.isfinite(got).all() and np.isfinite(expected).all() and expected.any()):
        return math.inf
    return float(np.linalg.norm(got - expected) / np.linalg.norm(expected))


class _WholeRun:
    """Runs a model on made-up inputs."""

    def __init__(self, session: ort.InferenceSession, sizes: Mapping[str, int]) -> None:
        self.session, self.feed = session, make_inputs(session, sizes)
        self.input_shapes = {name: array.shape for name, array in self.feed.items()}

    def __call__(self) -> dict[str, object]:
        names = (output.name for output in self.session.get_outputs())
        return dict(zip(names, self.session.run(None, self.feed), strict=True))


class _Decoding:
    """Decodes the tokens that follow a prompt. They are given, so that both sides have the same."""

    def __init__(self, decoder: Decoder, tokens: int) -> None:
        self.session, self.decoder = decoder.session, decoder
        self.tokens = range(PROMPT_TOKENS, PROMPT_TOKENS + tokens)
        self.input_shapes: dict[str, tuple[int, ...]] = {"input_ids": (1, 1)}
        decoder.feed(range(PROMPT_TOKENS))

    def __call__(self) -> dict[str, object]:
        self.decoder.length = PROMPT_TOKENS
        for token in self.tokens:
            logits = self.decoder.feed([token])
        return {"logits": logits}


class _Timer:
    def __init__(self, load: Callable[[], _WholeRun | _Decoding], seconds: float) -> None:
        start = time.perf_counter()
        self.run = load()
        self.run()
        self.first_call = time.perf_counter() - start
        self.loop = Loop(self.run, synchronize=lambda: None, holds_results=False)
        self.steps = self.loop.warm_up(seconds, most_steps=4096)
        self.run_seconds: list[float] = []

    def take_round(self, seconds: float) -> None:
        wait_until_idle()
        self.loop.sample(1)
        samples = self.loop.samples(seconds, self.steps, fewest=1)
        self.run_seconds += (sample.seconds / sample.steps for sample in samples)

    def timing(self) -> Timing:
        return Timing(self.first_call, Spread.of(self.run_seconds))


def compare(model: Path, sizes: Mapping[str, int], seconds: float, tokens: int | None = None) -> ModelReport:
    def run_of(
        session: ort.InferenceSession, place: Callable[[np.ndarray], ort.OrtValue]
    ) -> _WholeRun | _Decoding:
        if tokens is None:
            return _WholeRun(session, sizes)
        return _Decoding(
            Decoder(session, place, PROMPT_TOKENS + tokens, {**head_size(model), **sizes}), tokens
        )

    def cpu_session() -> ort.InferenceSession:
        return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    device = pumice.onnx.ep_devices()[0].ep_metadata["name"]
    options = ort.SessionOptions()
    if is_native(info := in_use()[0]):
        options.intra_op_num_threads = info.compute_units
    # The report lists what is left to the CPU.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        our_timer = _Timer(lambda: run_of(pumice.onnx.session(model), pumice.onnx.to_device), seconds)
    cpu_timer = _Timer(lambda: run_of(cpu_session(), ort.OrtValue.ortvalue_from_numpy), seconds)
    for timer in [our_timer, cpu_timer] * ROUNDS:
        timer.take_round(seconds / ROUNDS)
    ours = our_timer.run
    results = ours()
    differences = {
        name: difference(np.asarray(results[name]), expected)
        for name, expected in cpu_timer.run().items()
        if isinstance(expected, np.ndarray) and expected.dtype != object
    }
    left = dict(Counter(node.op_type for node in pumice.onnx.cpu_nodes(ours.session)).most_common())
    tolerance = DECODING_TOLERANCE if tokens else TOLERANCE
    wrong = [name for name, value in differences.items() if value > tolerance]
    timings = our_timer.timing(), cpu_timer.timing()
    return ModelReport(str(model), device, ours.input_shapes, *timings, differences, left, wrong, tokens)


def describe(report: ModelReport) -> str:
    def timing(side: Timing) -> str:
        each, first = side.run_seconds.median / (report.tokens or 1), quantity(side.first_call_seconds, "s")
        return f"{quantity(each, 's')} a {'token' if report.tokens else 'run'}, {first} to the first result"

    rows = {
        "inputs": ", ".join(f"{name} {list(shape)}" for name, shape in report.input_shapes.items()),
        "Pumice": timing(report.pumice),
        "CPU provider": timing(report.cpu),
        "CPU's ratio": digits(report.cpu.run_seconds.median / report.pumice.run_seconds.median),
        "difference": ", ".join(f"{name} {value:.1e}" for name, value in report.differences.items()),
        "wrong outputs": ", ".join(report.wrong_outputs),
        "left to the CPU": ", ".join(f"{count} {name}" for name, count in report.cpu_nodes.items()),
    }
    return "\n".join(
        [
            f"{report.model} on {report.device}",
            *(f"  {name:17}{text or 'none'}" for name, text in rows.items()),
        ]
    )
