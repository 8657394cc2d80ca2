"""Fourier transforms, and the windows and filters that go with them."""

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail

from onnx_models import assert_matches_cpu_provider, assert_same, floats, session_of
from onnx_models import operator_case as case

SIZE = {"n": np.array(37)}
MELS = {"length": 400, "rate": 16_000, "low": np.float32(20), "high": np.float32(7600)}


@pytest.mark.parametrize(
    ("body", "inputs", "outputs", "more"),
    [
        case("y = DFT (x)", {"x": floats(2, 3, 16, 2)}),
        case("y = DFT (x)", {"x": floats(2, 16, 3, 1)}, opset=17),
        case("y = DFT <onesided = 1> (x, n, axis)", {"x": floats(2, 11, 3, 1)}, n=16, axis=1),
        case("y = DFT <inverse = 1> (x, n)", {"x": floats(2, 40, 2, dtype=np.float64)}, n=32),
        case(
            "y = STFT (x, step, w)", {"x": floats(2, 61, 1, dtype=float)}, step=5, w=floats(16, dtype=float)
        ),
        case("y = HannWindow (n)", SIZE),
        case("y = HammingWindow <periodic = 0> (n)", SIZE),
        case("y = BlackmanWindow <output_datatype = 11> (n)", SIZE),
        case("y = MelWeightMatrix (n, length, rate, low, high)", SIZE, **MELS),
        case("y = MelWeightMatrix (n, length, rate, low, high)", {"n": np.array(128)}, **MELS),
    ],
)
def test_an_operator_matches_the_cpu_provider(body, inputs, outputs, more):
    assert_matches_cpu_provider(body, inputs, outputs, **more)


@pytest.mark.parametrize("length", [19, 34, 50])
def test_a_real_signal_comes_back_from_half_of_its_spectrum(length):
    inputs = {"x": floats(3, 18, 2)}
    try:
        session = session_of("y = DFT <inverse = 1, onesided = 1> (x, n)", inputs, n=length)
    except Fail as error:
        if "cannot be enabled at the same time" in str(error):
            pytest.skip("this ONNX Runtime is older than the form")
        raise
    expected = np.fft.irfft(inputs["x"] @ [1, 1j], length)[..., None]
    assert_same(session.run(None, inputs), [expected.astype(np.float32)])


def test_the_parts_are_no_axis_to_transform():
    inputs = {"x": floats(3, 18, 2), "axis": np.array(-1)}
    with pytest.raises(Exception, match="has no transform along axis -1"):
        session_of('y = DFT (x, "", axis)', inputs).run(None, inputs)
