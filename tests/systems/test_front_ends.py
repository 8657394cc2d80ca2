"""Each front end that the wheel has, in a process of its own, on a small problem."""

from processes import SUPPORT, run_python

TILE = """
import numpy as np, pumice.tile
a, b = np.random.default_rng(0).integers(-4, 5, (2, 70, 70)).astype(np.float32)
product = pumice.tile.compile("function (A[M,K], B[K,N]) -> (C) { C[i,j : M,N] = +(A[i,k] * B[k,j]); }")
np.testing.assert_array_equal(product(a, b), a @ b)
try: pumice.tile.compile("function (")
except pumice.tile.TileError: print("right")
"""
ONNX = """
import numpy as np, onnx, pumice.onnx
from onnx_models import assert_same, cpu_session, floats, model_of
image = {"x": floats(2, 3, 16, 16)}
body = "c = Conv (x, w) r = Relu (c) p = GlobalAveragePool (r) y = Softmax <axis = 1> (p)"
model = model_of(body, image, w=floats(8, 3, 3, 3))
onnx.save(model, sys.argv[1])
results = pumice.onnx.session(sys.argv[1]).run(None, image)
assert_same(results, cpu_session(model.SerializeToString()).run(None, image))
print("right")
"""
TORCH = """
import torch, pumice.torch
layer, x = torch.nn.Linear(8, 4), torch.randn(5, 8)
def gradient(device):
    return torch.autograd.grad(layer.to(device)(x.to(device)).relu().sum(), layer.weight)[0].cpu()
torch.testing.assert_close(gradient("pumice"), gradient("cpu"))
print("right")
"""
TENSORFLOW = """
import numpy as np, tensorflow as tf, pumice.tensorflow
def gradient(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.reduce_sum(tf.nn.relu(x @ x))
    return tape.gradient(y, x)
x = np.random.default_rng(0).integers(-4, 5, (8, 8)).astype(np.float32)
with tf.device("CPU"): expected = gradient(tf.constant(x))
for function in gradient, tf.function(gradient):
    result = function(tf.constant(x))
    assert "CPU" not in result.device
    np.testing.assert_array_equal(result, expected)
print("right")
"""
SOURCES = {"tile": TILE, "onnx": ONNX, "torch": TORCH, "tensorflow": TENSORFLOW}


def test_a_front_end_is_right_and_runs_on_the_device(front_end, device, folder):
    source = (
        f"import sys; sys.path.append(sys.argv[2])\n{SOURCES[front_end]}print(pumice.stats()['dispatches'])"
    )
    result = run_python("-c", source, folder / "modèle.onnx", SUPPORT, PUMICE_DEVICE=device, PUMICE_STRICT=1)
    verdict, dispatches = result.stdout.split()[-2:]
    assert verdict == "right"
    assert int(dispatches) > 0
