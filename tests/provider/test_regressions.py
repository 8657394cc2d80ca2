"""Each of these has broken on another provider."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import pumice
import pumice.onnx
from harness import PROVIDER_INDICES
from onnx_models import assert_matches_cpu_provider, assert_same, cpu_session, floats, model_of, session_of

on_distinct_devices = pytest.mark.parametrize("device", PROVIDER_INDICES)

SELF_ATTENTION = """
    t = Transpose <perm = [0, 2, 1]> (x)  s = MatMul (x, t)  p = Softmax (s)  a = MatMul (p, x)
    h = MatMul (a, w)  r = Add (h, x)  y = LayerNormalization (r, gain)
"""


def self_attention():
    return model_of(
        SELF_ATTENTION, {"x": floats(1, 1, 16)}, w=floats(16, 16), gain=floats(16)
    ).SerializeToString()


def counted_run(session, inputs):
    pumice.reset_stats()
    return session.run(None, inputs), pumice.stats()


def test_a_change_of_length_leaves_no_lasting_cost():
    model = self_attention()
    session, reference = pumice.onnx.session(model), cpu_session(model)
    counts = []
    for length in 100, 100, 101, 100, 103, 101:
        inputs = {"x": floats(1, length, 16)}
        outputs, stats = counted_run(session, inputs)
        assert_same(outputs, reference.run(None, inputs))
        counts.append(stats)
    _, steady, _, back_again, another, _ = counts
    for name in "plans", "compiles", "disk_cache_hits", "dispatches", "submits", "bytes_moved":
        assert back_again[name] == steady[name]
    assert steady["plans"] == counts[-1]["plans"] == 0
    assert another["compiles"] == another["disk_cache_hits"] == 0


def test_a_computed_shape_needs_no_read_back():
    body = """
        s = Shape (x)  n = Gather (s, first)  shape = Concat <axis = 0> (n, rest)
        flat = Reshape (x, shape)  y = MatMul (flat, w)
    """
    inputs = {"x": floats(5, 3, 4)}
    w = floats(12, 7)
    session = session_of(body, inputs, first=[0], rest=[-1], w=w)
    outputs, stats = counted_run(session, inputs)
    assert_same(outputs, [inputs["x"].reshape(5, 12) @ w])
    # The one read is of the result.
    assert (stats["host_reads"], stats["dispatches"]) == (1, 1)


@on_distinct_devices
def test_top_k_gather_and_scatter_keep_all_64_bits(device):
    body = """
        top, places = TopK (x, k)  picked = Gather (other, places)
        rows = Unsqueeze (places, last)  y = ScatterND (x, rows, picked)
    """
    # In float64, these would be only a few distinct numbers.
    x, other = 2**60 + np.random.default_rng(0).permutation(600).reshape(2, 300)
    inputs = {"x": x, "other": -other}
    assert_matches_cpu_provider(body, inputs, "y top places", k=[40], last=[1], device=device)


@pytest.mark.parametrize("device", PROVIDER_INDICES[:3])
def test_a_weight_of_257_mb(device):
    table = np.arange(257 * 2**18, dtype=np.int32).reshape(-1, 1024)
    rows = np.array([0, len(table) // 2, len(table) - 1])
    session = session_of("y = Gather (table, rows)", {"rows": rows}, table=table, device=device)
    assert_same(session.run(None, {"rows": rows}), [table[rows]])


@pytest.fixture
def external_model(tmp_path):
    model = model_of("y = MatMul (x, w)", {"x": floats(3, 64)}, w=floats(64, 512))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights.bin")
    return tmp_path / "model.onnx"


def test_weights_in_an_external_file(external_model):
    x = floats(3, 64)
    assert_same(pumice.onnx.session(external_model).run(None, {"x": x}), [x @ floats(64, 512)])


def test_an_external_file_that_is_cut_short_is_a_clear_error(external_model):
    weights = external_model.with_name("weights.bin")
    weights.write_bytes(weights.read_bytes()[:5000])
    with pytest.raises(Exception, match=r"the weight 'w' cannot be read: .*out of bounds"):
        pumice.onnx.session(external_model)


def test_eight_threads_share_a_session():
    model = self_attention()
    session, reference = pumice.onnx.session(model), cpu_session(model)
    feeds = [{"x": floats(1, 100 + number % 2, 16) + number / 64} for number in range(64)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda inputs: session.run(None, inputs), feeds))
    for inputs, outputs in zip(feeds, results, strict=True):
        assert_same(outputs, reference.run(None, inputs))
        assert outputs[0].tobytes() == session.run(None, inputs)[0].tobytes()


def test_a_bad_index_fails_only_the_run_that_holds_it():
    table = floats(50, 8)
    session = session_of("y = Gather (table, row)", {"row": np.array([0])}, table=table)

    def look_up(row):
        try:
            return session.run(None, {"row": np.array([row])})[0].tolist()
        except Exception as error:
            return "an index was out of range" in str(error)

    rows = [number if number % 5 else 50 for number in range(50)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(look_up, rows)) == [row == 50 or table[[row]].tolist() for row in rows]


@on_distinct_devices
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int64, np.uint8])
def test_an_identity_returns_the_same_bits(dtype, device):
    # Every 16-bit pattern, and then random ones: there are subnormals, and NaNs with every kind of payload.
    bits = np.arange(2**16, dtype=np.uint16).tobytes() + np.random.default_rng(0).bytes(2**16)
    inputs = {"x": np.frombuffer(bits, dtype)}
    outputs, stats = counted_run(session_of("y = Identity (x)", inputs, device=device), inputs)
    assert outputs[0].tobytes() == bits
    assert stats["dispatches"] == 1
