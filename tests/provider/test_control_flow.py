"""Branches, loops and sequences, against the CPU provider."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest

import pumice
import pumice.onnx
from onnx_models import (
    assert_matches_cpu_provider,
    assert_same,
    cpu_session,
    floats,
    model_of,
    on_vulkan_in_long_checks,
    operator_case,
    session_of,
)

X = {"x": floats(3, 4)}
BRANCH = """y = If <then_branch = a() => (float[?, ?] p) { t = MatMul (x, w) p = Tanh (t) },
                    else_branch = b() => (float[?, ?] q) { q = MatMul (x, w) }> (c)"""
COUNTED = """
y, all = Loop <body = turn(int64 i, bool go, float[?, ?] v) => (bool on, float[?, ?] u, float[3, 4] k) {
    on = Identity (go)  f = Cast <to = 1> (i)  m = MatMul (v, w)  t = Tanh (m)  u = Add (t, f)  k = Mul (u, x)
}> (n, "", x)"""
UNTIL_LARGE = """y = Loop <body = turn(int64 i, bool go, float[?, ?] v) => (bool on, float[?, ?] u) {
    u = Add (v, v)  m = ReduceMax <keepdims = 0> (u)  on = Less (m, limit)
}> ("", yes, x)"""
NESTED = """d = Neg (x)  y = Loop <body = turn(int64 i, bool go, float[?, ?] v) => (bool on, float[?, ?] u) {
    on = Identity (go)  r = Mod (i, two)  odd = Cast <to = 9> (r)
    u = If <then_branch = a() => (float[?, ?] p) { p = Concat <axis = 0> (v, d) },
            else_branch = b() => (float[?, ?] q) { q = MatMul (v, w) }> (odd)
}> (n, "", x)"""
SCAN = """y, all = Scan <num_scan_inputs = 2, scan_input_axes = [1, -1], scan_input_directions = [0, 1],
    scan_output_axes = [-1], scan_output_directions = [1],
    body = step(float[3] s, float[3] a, float[3] b) => (float[3] t, float[3] k) {
    m = Mul (s, a)  t = Add (m, b)  k = Exp (t)
}> (start, x, x)"""
COLLECTING = """none = SequenceEmpty ()  rows = SplitToSequence <keepdims = 0> (x)  n = SequenceLength (rows)
all = Loop <body = turn(int64 i, bool go, seq(float[?]) s) => (bool on, seq(float[?]) t) {
    on = Identity (go)  r = SequenceAt (rows, i)  e = Exp (r)  t = SequenceInsert (s, e, zero)
}> (n, "", none)
y = ConcatFromSequence <axis = -1, new_axis = 1> (all)"""
MAPPING = """s = SplitToSequence <axis = 1> (x, three)
t = SequenceMap <body = each(float[?, ?] a, float b) => (float[?, ?] c) { c = Mul (a, b) }> (s, gain)
y = ConcatFromSequence <axis = 1> (t)"""
EDITING = """e = Exp (x)  s = SequenceConstruct (x, e, w)  t = SequenceErase (s, back)
u = SequenceInsert (t, e)  v = Identity (u)  y = ConcatFromSequence <axis = 0> (v)"""
GROWING = """
last, y = Loop <body = turn(int64 j, bool go, float[?, ?] v) => (bool on, float[?, ?] u, float[?, ?] k) {
    on = Identity (go)  u = Concat <axis = 0> (v, v)  k = Neg (u)
}> (i, "", x)"""
W = floats(4, 4)


@on_vulkan_in_long_checks
@pytest.mark.parametrize(
    ("body", "inputs", "outputs", "more"),
    [
        *(operator_case(BRANCH, X | {"c": np.array(taken)}, w=W) for taken in (True, False)),
        *(operator_case(COUNTED, X | {"n": np.array(turns)}, "y all", w=W) for turns in (0, 5)),
        operator_case(UNTIL_LARGE, X, limit=np.float32(100), yes=True),
        operator_case(NESTED, X, w=W, n=5, two=2),
        operator_case(SCAN, X, "y all", start=floats(3)),
        operator_case(COLLECTING, X, zero=0),
        operator_case(MAPPING, X, three=3, gain=np.float32(2)),
        operator_case("s = SplitToSequence <keepdims = 0> (x, n) y = SequenceAt (s, n)", X, n=1),
        operator_case(
            "s = SequenceConstruct (e, x) y = ConcatFromSequence <axis = 0> (s)", X | {"e": floats(0, 7)}
        ),
        operator_case(EDITING, X, w=W, back=-2),
    ],
)
def test_it_matches_the_cpu_provider(body, inputs, outputs, more, index):
    assert_matches_cpu_provider(body, inputs, outputs, device=index, **more)


def test_a_counted_loop_never_waits():
    session = session_of(COUNTED, X, w=W, n=50)
    pumice.reset_stats()
    session.run(None, X)
    # The one read is of the result.
    assert pumice.stats()["host_reads"] == 1


def test_two_branches_share_a_weight():
    inputs = X | {"c": np.array(True)}
    pumice.onnx.ep_devices()
    before = pumice.stats()["device_bytes"]
    _session = session_of(BRANCH, inputs, w=floats(4, 2**18))
    assert pumice.stats()["device_bytes"] - before < 1.5 * 2**22


def test_a_branch_reads_an_input_and_an_external_weight(tmp_path):
    inputs, path = X | {"c": np.array(True)}, tmp_path / "model.onnx"
    onnx.save(model_of(BRANCH, inputs, w=floats(4, 512)), path, save_as_external_data=True)
    session = pumice.onnx.session(path)
    assert pumice.onnx.cpu_nodes(session) == []
    assert_same(session.run(None, inputs), cpu_session(path).run(None, inputs))


def test_a_rewritten_model_finds_its_weights_through_links(tmp_path):
    inputs, blobs, snapshot = X | {"c": np.array(True)}, tmp_path / "blobs", tmp_path / "snapshot"
    for folder in blobs, snapshot:
        folder.mkdir()
    path = snapshot / "model.onnx"
    onnx.save(model_of(BRANCH, inputs, w=floats(4, 512)), path, save_as_external_data=True)
    expected = cpu_session(path).run(None, inputs)
    for number, file in enumerate(list(snapshot.iterdir())):
        file.symlink_to(file.rename(blobs / str(number)))
    assert_same(pumice.onnx.session(path).run(None, inputs), expected)


@pytest.mark.filterwarnings("ignore")
def test_a_model_in_orts_format_is_not_rewritten(tmp_path, monkeypatch):
    monkeypatch.setattr(pumice._core, "is_strict", lambda: False)
    inputs, options = X | {"c": np.array(True)}, ort.SessionOptions()
    options.optimized_model_filepath = str(path := tmp_path / "model.ort")
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    reference = ort.InferenceSession(model_of(BRANCH, inputs, w=W).SerializeToString(), options)
    assert_same(pumice.onnx.session(path).run(None, inputs), reference.run(None, inputs))


def test_a_body_that_cannot_run_gives_the_reason():
    body = BRANCH.replace("p = Tanh (t)", "s = Cast <to = 8> (t) p = Cast <to = 1> (s)")
    with pytest.raises(RuntimeError, match="If: it works on strings"):
        session_of(body, X | {"c": np.array(True)}, w=W)


def test_a_sequence_that_leaves_the_model_is_left_to_the_cpu_with_all_that_makes_it(monkeypatch):
    monkeypatch.setattr(pumice._core, "is_strict", lambda: False)
    model = model_of("e = Exp (x) s = SequenceConstruct (e) y = SequenceInsert (s, x)", X).SerializeToString()
    with pytest.warns(UserWarning, match="is a sequence"):
        session = pumice.onnx.session(model)
    assert sorted(node.op_type for node in pumice.onnx.cpu_nodes(session)) == [
        "SequenceConstruct",
        "SequenceInsert",
    ]
    assert_same(*session.run(None, X), *cpu_session(model).run(None, X))


@pytest.mark.parametrize(
    ("body", "value", "message"),
    [
        (
            "s = SplitToSequence (x) y = SequenceAt (s, i)",
            3,
            "position 3 is out of range for a sequence of 3",
        ),
        ("s = SplitToSequence (x, i) y = ConcatFromSequence <axis = 0> (s)", [1, 1], "cannot be split"),
        (GROWING, 2, "Loop node .* cannot be joined"),
    ],
    ids=["position", "sizes", "shapes"],
)
def test_a_bad_input_is_an_error_that_names_the_cause(body, value, message):
    inputs = X | {"i": np.array(value)}
    with pytest.raises(Exception, match=f"INVALID_ARGUMENT.*{message}"):
        session_of(body, inputs).run(None, inputs)
