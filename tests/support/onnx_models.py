"""Builds small ONNX models, and compares the provider's results with those of ONNX Runtime's CPU provider."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import helper, numpy_helper

import pumice.onnx
from pumice.devices import in_use


def model_of(body, inputs, outputs="y", opset=21, **weights):
    """`body` is in ONNX's text syntax. The model takes arrays with the dtypes and ranks of `inputs`."""
    graph = onnx.parser.parse_graph(f"model() => () {{ {body} }}")
    for name, array in inputs.items():
        dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
        graph.input.append(helper.make_tensor_value_info(name, dtype, [None] * array.ndim))
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs.split())
    graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def session_of(*description, device=0, **more):
    return pumice.onnx.session(model_of(*description, **more).SerializeToString(), device=device)


def cpu_session(model):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    # Otherwise its 8-bit products saturate on x86 processors that lack VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def floats(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def assert_same(actual, expected, tolerance=1e-5):
    """Floats may differ by `tolerance` of the largest."""
    for got, wanted in zip(actual, expected, strict=True):
        if wanted.dtype.kind == "f":
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * scale, strict=True)
        else:
            np.testing.assert_array_equal(got, wanted, strict=True)


def assert_matches_cpu_provider(body, inputs, *description, device=0, tolerance=1e-5, **more):
    model = model_of(body, inputs, *description, **more).SerializeToString()
    session = pumice.onnx.session(model, device=device)
    assert pumice.onnx.cpu_nodes(session) == []
    assert_same(session.run(None, inputs), cpu_session(model).run(None, inputs), tolerance)


def operator_case(body, inputs, outputs="y", **more):
    """For `assert_matches_cpu_provider`. `ms.` stands for ONNX Runtime's own domain."""
    return pytest.param(body.replace("ms.", "com.microsoft."), inputs, outputs, more, id=body[:90])


def _on_each_back_end(**marks):
    # ONNX Runtime takes only eight devices.
    names = ["vulkan" if device.is_vulkan else "cpu" for device in in_use()[:8]]
    cases = [
        pytest.param(names.index(name), id=name, marks=marks.get(name, ())) for name in sorted(set(names))
    ]
    return pytest.mark.parametrize("index", cases)


on_both_back_ends = _on_each_back_end()
on_vulkan_in_long_checks = _on_each_back_end(vulkan=pytest.mark.conformance)
"""As `on_both_back_ends`, for tests with many shaders to compile."""
