"""ONNX's own tests of single operators, run with the CPU provider turned off."""

import ctypes
import re
import textwrap
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

import pumice.onnx
from coverage_table import MARK

FOLDER = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
NAMES = sorted(path.parent.name for path in FOLDER.glob("*/model.onnx"))
# Those of ONNX's own runner.
TOLERANCE = {"rtol": 1e-3, "atol": 1e-7}

PAGE = Path(__file__).parents[1] / "docs" / "onnx-coverage.md"
EVERY_CASE = "Every case"
ON_DEVICE, DECLINED, UNLOADABLE = "right, on the device", "not taken", "not loaded by ONNX Runtime"
WRONG = "wrong, or an error"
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


def _tensors(folder, role):
    paths = sorted(folder.glob(f"{role}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))
    return [onnx.load_tensor(path) for path in paths]


def _ort_value(tensor):
    array = numpy_helper.to_array(tensor)
    if tensor.data_type == onnx.TensorProto.BFLOAT16:
        return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(np.uint16), tensor.data_type)
    return ort.OrtValue.ortvalue_from_numpy(array)


def _compare(actual, tensor):
    expected = numpy_helper.to_array(tensor)
    assert (actual.element_type(), tuple(actual.shape())) == (tensor.data_type, expected.shape)
    # NumPy has no bfloat16 of its own, so the bytes are what all dtypes have in common.
    contents = ctypes.string_at(actual.data_ptr(), expected.nbytes)
    values = np.frombuffer(contents, expected.dtype).reshape(expected.shape)
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(values, expected)
    else:
        np.testing.assert_allclose(values.astype(np.float64), expected.astype(np.float64), **TOLERANCE)


def check(name, device=0):
    """Says where the case ran. Raises if it ran on the device, and failed or gave a wrong result."""
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    try:
        session = pumice.onnx.session(FOLDER / name / "model.onnx", options, device=device)
    except (Fail, InvalidArgument, InvalidGraph, NoKernel) as error:
        if isinstance(error, NoKernel) or re.search(NOT_CLAIMED, str(error)):
            return DECLINED
        if "Load model from" in str(error):
            return UNLOADABLE
        raise
    if not session.get_provider_graph_assignment_info():
        # ONNX Runtime has folded it all into constants.
        return DECLINED
    for folder in sorted((FOLDER / name).glob("test_data_set_*")):
        inputs = zip(session.get_inputs(), _tensors(folder, "input"), strict=True)
        outputs = session.run_with_ort_values(
            None, {each.name: _ort_value(tensor) for each, tensor in inputs}
        )
        for actual, expected in zip(outputs, _tensors(folder, "output"), strict=True):
            _compare(actual, expected)
    return ON_DEVICE


def write_page(outcomes):
    """`outcomes` has what `check` gave for each case, or WRONG."""
    totals = Counter(outcomes.values())
    lines = [
        f"From onnx {onnx.__version__} and ONNX Runtime {ort.__version__}.",
        "",
        "| outcome | cases |",
        "| --- | --- |",
    ]
    lines += [f"| {outcome} | {totals[outcome]} |" for outcome in (ON_DEVICE, DECLINED, UNLOADABLE, WRONG)]
    lines += [f"| all | {len(outcomes)} |"]
    ran = {
        operator: Counter(outcomes[name] == ON_DEVICE for name in names if outcomes[name] != UNLOADABLE)
        for operator, names in cases_by_operator().items()
    }
    for title, names in {
        EVERY_CASE: [f"`{operator}`" for operator, count in ran.items() if count[True] and not count[False]],
        "Some cases": [
            f"`{operator}` ({count[True]}/{count.total()})"
            for operator, count in ran.items()
            if count[True] and count[False]
        ],
        "No case": [f"`{operator}`" for operator, count in ran.items() if count[False] and not count[True]],
    }.items():
        lines += ["", f"## {title}", "", textwrap.fill(", ".join(names), 110)]
    introduction = PAGE.read_text(encoding="utf-8").split(MARK)[0]
    PAGE.write_text(f"{introduction}{MARK}\n\n" + "\n".join(lines) + "\n", encoding="utf-8")


def operators_on_the_device():
    """Those that the page says run there in every case."""
    return PAGE.read_text(encoding="utf-8").split(f"## {EVERY_CASE}")[1].split("##")[0].split("`")[1::2]
