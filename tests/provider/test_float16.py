"""Float16 models whose inner values need float32's range. The reference is the same model in float32."""

import numpy as np
import pytest

import pumice
from harness import BOTH, PROVIDER_INDICES, alone, on_both, run_process
from onnx_models import assert_same, cpu_session, floats, model_of, session_of

MEAN = "ReduceMean <axes = [-1]>"
LAYER_NORM = f"""
    mean = {MEAN} (x)  d = Sub (x, mean)  square = Pow (d, two)  variance = {MEAN} (square)
    padded = Add (variance, small)  deviation = Sqrt (padded)  y = Div (d, deviation)
"""
PATTERNS = {
    "layer norm": LAYER_NORM,
    "layer norm of a residual": "sum = Add (x, small)"
    + LAYER_NORM.replace("(x", "(sum").replace("y =", "n =")
    + "y = Min (n, sum)",
    "layer norm by moments": f"""
        square = Mul (x, x)  mean = {MEAN} (x)  power = {MEAN} (square)  level = Mul (mean, mean)
        variance = Sub (power, level)  deviation = Sqrt (variance)  scale = Reciprocal (deviation)
        scaled = Mul (x, scale)  shift = Mul (mean, scale)  y = Sub (scaled, shift)
    """,
    "group norm": "size = Shape (x)  rows = Flatten (x)"
    + LAYER_NORM.replace("(x", "(rows").replace("y =", "n =")
    + "y = Reshape (n, size)",
    "RMS norm": f"square = Pow (x, two)  power = {MEAN} (square)  root = Sqrt (power)  y = Div (x, root)",
    "unit length": """
        length = ReduceL2 <axes = [-1]> (x)  least = Max (length, small)  size = Shape (x)
        lengths = Expand (least, size)  y = Div (x, lengths)
    """,
    "mean as a sum": "total = ReduceSum (x, last)  y = Mul (total, small)",
    "softmax": "z = Mul (x, small)  e = Exp (z)  total = ReduceSum (e, last)  y = Div (e, total)",
    "cube": "cube = Pow (x, three)  tiny = Mul (cube, small)  bent = Tanh (tiny)  y = Mul (x, bent)",
    "attention": """
        t = Transpose <perm = [0, 2, 1]> (x)  products = MatMul (x, t)  scaled = Mul (products, small)
        masked = Add (scaled, lowest)  shares = Softmax (masked)  y = MatMul (shares, x)
    """,
    "instance norm by pooling": """
        mean = GlobalAveragePool (x)  d = Sub (x, mean)  square = Mul (d, d)
        variance = GlobalAveragePool (square)  deviation = Sqrt (variance)  y = Div (d, deviation)
    """,
    "a norm of weights": LAYER_NORM.replace("(x", "(kept").replace("y =", "n =") + "y = Min (x, n)",
    "shares of the squares": f"square = Mul (x, x)  power = {MEAN} (square)  y = Div (square, power)",
    "local response": """
        square = Mul (x, x)  wider = Pad (square, borders)  local = AveragePool <kernel_shape = [3]> (wider)
        root = Sqrt (local)  y = Div (x, root)
    """,
    "attention that scales last": """
        t = Transpose <perm = [0, 2, 1]> (x)  products = MatMul (x, t)
        top = ReduceMax <axes = [-1]> (products)  shifted = Sub (products, top)
        scaled = Mul (shifted, small)  y = Softmax (scaled)
    """,
    "convolution": "c = Conv (x, filters)  y = Mul (c, small)",
}
ROWS = [[256, -256, 256, -256], [60000, -60000, -60000, -60000], [50000, 40000, 60000, 30000]]


def described(body, x):
    numbers = {"two": 2, "three": 3, "small": 2**-10, "lowest": -65504}
    numbers |= {"filters": np.full([2, 3, 1], 8), "kept": ROWS}
    weights = {name: np.asarray(value, x.dtype) for name, value in numbers.items()}
    weights |= {"last": [-1], "borders": [0, 0, 1, 0, 0, 1]}
    return {"body": body, "inputs": {"x": x}, "opset": 17} | {
        name: weights[name] for name in weights if name in body
    }


@pytest.mark.parametrize("device", PROVIDER_INDICES)
@pytest.mark.parametrize("body", PATTERNS.values(), ids=PATTERNS)
def test_spelled_out_patterns_do_not_overflow(body, device):
    x = np.float32([ROWS])
    (expected,) = cpu_session(model_of(**described(body, x)).SerializeToString()).run(None, {"x": x})
    assert np.isfinite(expected.astype(np.float16)).all()
    x = x.astype(np.float16)
    actual = session_of(**described(body, x), device=device).run(None, {"x": x})
    assert_same(actual, [expected.astype(np.float16)], tolerance=2**-10)


def test_a_cast_rounds_and_so_does_an_output_that_is_also_read():
    x = np.float16([256, 2])
    body = """
        f = Cast <to = 1> (x)  s = Mul (f, f)  c = Cast <to = 10> (s)  y = Sqrt (c)
        square = Pow (x, two)  z = Sqrt (square)
    """
    outputs = session_of(**described(body, x), outputs="y z square").run(None, {"x": x})
    assert [output.tolist() for output in outputs] == [[np.inf, 2], [np.inf, 2], [np.inf, 4]]


BLOCK = (
    "a = MatMul (x, w)  b = MatMul (x, v)  gate = Sigmoid (a)  soft = Mul (a, gate)  h = Mul (soft, b)"
    " o = MatMul (h, w)  sum = Add (o, x)"
    + LAYER_NORM.replace("(x", "(sum").replace("y =", "n =")
    + "p = MatMul (n, v)  y = Add (p, sum)"
)


@pytest.mark.parametrize("device", [device.index for device in BOTH if device.index in PROVIDER_INDICES])
def test_a_transformers_block_moves_half_the_bytes_that_it_does_in_float32(device):
    def bytes_moved(dtype):
        x = floats(64, 256, dtype=dtype)
        w = floats(256, 256, dtype=dtype) / 16
        session = session_of(**described(BLOCK, x), w=w, v=-w, device=device)
        pumice.reset_stats()
        session.run(None, {"x": x})
        return pumice.stats()["bytes_moved"]

    # A 16-bit output is copied by a kernel of its own, which keeps its bits.
    copy = 2 * floats(64, 256, dtype=np.float16).nbytes
    assert bytes_moved(np.float16) - copy <= bytes_moved(np.float32) / 2


@on_both
def test_fusion_changes_no_bit(device, tmp_path):
    x = floats(5, 32, dtype=np.float16)
    w = floats(32, 32, dtype=np.float16)
    (tmp_path / "model.onnx").write_bytes(model_of(**described(BLOCK, x), w=w, v=w.T).SerializeToString())
    np.save(tmp_path / "x.npy", x)
    source = f"""if True:
        import numpy as np, pumice.onnx
        session = pumice.onnx.session({str(tmp_path / "model.onnx")!r})
        print(session.run(None, {{"x": np.load({str(tmp_path / "x.npy")!r})}})[0].tobytes().hex())
    """
    fused, unfused = (run_process("-c", source, PUMICE_FUSION=on, **alone(device)).stdout for on in (1, 0))
    assert fused == unfused
