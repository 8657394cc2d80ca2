"""ONNX's own tests of single operators, run with the CPU provider turned off, and on that provider alone."""

import copy
import ctypes
import re
import textwrap
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph, RuntimeException
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

import pumice.onnx
from coverage_table import MARK

FOLDER = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
NAMES = sorted(path.parent.name for path in FOLDER.glob("*/model.onnx"))
# Those of ONNX's own runner.
TOLERANCE = {"rtol": 1e-3, "atol": 1e-7}

PAGE = Path(__file__).parents[2] / "docs" / "onnx-coverage.md"
EVERY_CASE = "Every case"
ON_DEVICE = "right, on the device"
AS_CPU_PROVIDER = "on the device, with the CPU provider's result rather than ONNX's"
NEARER = "on the device, beyond ONNX's tolerance but nearer than the CPU provider"
"""Two cases expect the rounding errors of NumPy's own transform where the result is zero."""
RANDOM = "on the device, with random numbers of its own"
DECLINED, UNLOADABLE, WRONG = "not taken", "not loaded by ONNX Runtime", "wrong, or an error"
RANDOM_OPERATORS = {"Bernoulli", "Dropout", "RandomUniformLike"}
LOAD_ERRORS = Fail, InvalidArgument, InvalidGraph, NoKernel
# What ONNX Runtime says of a node that only the CPU provider takes, and of one that no provider does.
NOT_CLAIMED = "fallback to CPU EP has been explicitly disabled|Provider type for .* is not set"


@cache
def cases_by_operator():
    """The cases that are a single node. The rest are functions, spelled out in other operators."""
    cases = defaultdict(list)
    for name in NAMES:
        first, *others = onnx.load(FOLDER / name / "model.onnx").graph.node
        if not others:
            cases[first.op_type].append(name)
    return dict(sorted(cases.items()))


def _values(folder, role, declared):
    """As arrays, lists of those, or None."""
    for number, info in enumerate(declared):
        kind = info.type.WhichOneof("value")
        proto, convert = {
            "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
            "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
            "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
        }[kind]
        yield convert(proto.FromString((folder / f"{role}_{number}.pb").read_bytes()))


def _ort_value(array):
    """Through the bytes, since ONNX Runtime knows only NumPy's own dtypes."""
    tensor = numpy_helper.from_array(array)
    value = ort.OrtValue.ortvalue_from_shape_and_type(array.shape, tensor.data_type)
    if array.size:
        ctypes.memmove(value.data_ptr(), tensor.raw_data, len(tensor.raw_data))
    return value


def _array(value):
    contents = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return numpy_helper.to_array(
        helper.make_tensor("", value.element_type(), value.shape(), contents, raw=True)
    )


def run(session, inputs):
    """Like the session's own `run`, but for any dtype."""
    types = [each.type for each in session.get_inputs() + session.get_outputs()]
    if not all(each.startswith("tensor") and "string" not in each for each in types):
        # A sequence's tensors may be the inputs' own memory.
        return copy.deepcopy(session.run(None, inputs))
    outputs = session.run_with_ort_values(None, {name: _ort_value(array) for name, array in inputs.items()})
    return [_array(value) for value in outputs]


def _compare(actual, expected):
    if not isinstance(expected, np.ndarray):
        for pair in zip(actual or [], expected or [], strict=True):
            _compare(*pair)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "biuO":
        np.testing.assert_array_equal(actual, expected)
    else:
        np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), **TOLERANCE)


def _results(name, session):
    """What the session gives for each of the case's sets of data, and what it should."""
    graph = onnx.load(FOLDER / name / "model.onnx").graph
    actual, expected = [], []
    for folder in sorted((FOLDER / name).glob("test_data_set_*")):
        inputs = zip(graph.input, _values(folder, "input", graph.input), strict=True)
        actual += run(session, {info.name: value for info, value in inputs})
        expected += _values(folder, "output", graph.output)
    return actual, expected


def _options(level=ort.GraphOptimizationLevel.ORT_ENABLE_ALL):
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = level
    return options


def _on_cpu_provider(name):
    return ort.InferenceSession(FOLDER / name / "model.onnx", _options(), providers=["CPUExecutionProvider"])


def passes_on_cpu_provider(name):
    try:
        _compare(*_results(name, _on_cpu_provider(name)))
    except (AssertionError, RuntimeException, *LOAD_ERRORS):
        return False
    return True


def _on_device(name, device):
    """ONNX Runtime folds some cases into constants, and those are loaded again without its optimisers."""
    for level in ort.GraphOptimizationLevel.ORT_ENABLE_ALL, ort.GraphOptimizationLevel.ORT_DISABLE_ALL:
        options = _options(level)
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        session = pumice.onnx.session(FOLDER / name / "model.onnx", options, device=device)
        if session.get_provider_graph_assignment_info():
            return session
    return None


def _largest_error(actual, expected):
    return max(np.abs(got - wanted).max() for got, wanted in zip(actual, expected, strict=True))


def check(name, device=0):
    """Says whether the case ran on the device, or why not. Raises if it failed or was wrong there."""
    try:
        session = _on_device(name, device)
    except LOAD_ERRORS as error:
        if isinstance(error, NoKernel) or re.search(NOT_CLAIMED, str(error)):
            (_, reason), *_ = pumice.onnx._latest_refusals()
            return f"{DECLINED}: " + re.sub(r"'[^']*'", "a value", reason)
        if "Load model from" in str(error):
            return UNLOADABLE
        raise
    if session is None:
        return f"{DECLINED}: ONNX Runtime makes it a weight, so there is nothing to run"
    actual, expected = _results(name, session)
    try:
        _compare(actual, expected)
    except AssertionError:
        if passes_on_cpu_provider(name):
            raise
        if RANDOM_OPERATORS & {node.op_type for node in onnx.load(FOLDER / name / "model.onnx").graph.node}:
            assert [(x.dtype, x.shape) for x in actual] == [(x.dtype, x.shape) for x in expected]
            return RANDOM
        theirs, _ = _results(name, _on_cpu_provider(name))
        if name.startswith("test_dft_inverse") and _largest_error(actual, expected) < _largest_error(
            theirs, expected
        ):
            return NEARER
        _compare(actual, theirs)
        return AS_CPU_PROVIDER
    return ON_DEVICE


def _listing(names):
    return textwrap.fill(", ".join(names), 110) or "None."


def write_page(outcomes):
    """`outcomes` has what `check` gave for each case, or WRONG."""
    target = {
        name for name, outcome in outcomes.items() if outcome != UNLOADABLE and passes_on_cpu_provider(name)
    }
    totals = Counter((outcome.partition(":")[0], name in target) for name, outcome in outcomes.items())
    lines = [
        f"From onnx {onnx.__version__} and ONNX Runtime {ort.__version__}.",
        "",
        "| outcome | cases that the CPU provider passes | other cases |",
        "| --- | --- | --- |",
    ]
    for outcome in ON_DEVICE, NEARER, AS_CPU_PROVIDER, RANDOM, DECLINED, UNLOADABLE, WRONG:
        lines.append(f"| {outcome} | {totals[outcome, True]} | {totals[outcome, False]} |")
    lines += [f"| all | {len(target)} | {len(outcomes) - len(target)} |", "", "## What is left"]
    left = defaultdict(list)
    for name, outcome in outcomes.items():
        if outcome not in (ON_DEVICE, UNLOADABLE):
            left[outcome].append(f"`{name.removeprefix('test_')}`" + "†" * (name not in target))
    for outcome, names in sorted(left.items()):
        lines += ["", f"**{outcome[0].upper()}{outcome[1:]}** ({len(names)})", "", _listing(names)]
    whole = [
        f"`{operator}`"
        for operator, names in cases_by_operator().items()
        if {outcomes[name] for name in names} - {UNLOADABLE} == {ON_DEVICE}
    ]
    lines += ["", f"## {EVERY_CASE}", "", _listing(whole)]
    introduction = PAGE.read_text(encoding="utf-8").split(MARK)[0]
    PAGE.write_text(f"{introduction}{MARK}\n\n" + "\n".join(lines) + "\n", encoding="utf-8")


def operators_on_the_device():
    """Those that the page says run there in every case."""
    return PAGE.read_text(encoding="utf-8").split(f"## {EVERY_CASE}")[1].split("##")[0].split("`")[1::2]
