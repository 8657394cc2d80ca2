"""The operators on 8-bit codes that ONNX Runtime's quantiser writes."""

import numpy as np
import pytest

import pumice.onnx
from onnx_models import assert_matches_cpu_provider, cpu_session, floats, model_of, on_both_back_ends
from onnx_models import operator_case as case


def codes(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def signed(*shape):
    """Of seven bits, because the CPU provider's sums of pairs saturate on some processors."""
    return np.random.default_rng(shape).integers(-60, 60, shape, np.int8)


def scales(*shape):
    return np.random.default_rng(shape).uniform(0.01, 0.03, shape).astype(np.float32)


ROWS, IMAGES = {"x": codes(2, 5, 40)}, {"x": codes(2, 4, 7, 9)}
INPUT = {"xs": np.float32(0.0213), "xz": np.uint8(117)}
COLUMNS = {"w": signed(40, 6), "ws": scales(6), "wz": signed(6) // 20}


def lstm_weights(*each):
    return {
        "w": signed(2, 6, 16),
        "r": signed(2, 4, 16),
        "b": floats(2, 32),
        "ws": scales(2, *each),
        "rs": scales(2, *each)[::-1].copy(),
        "z": np.zeros((2, *each), np.int8),
    }


LSTM = (
    'y, h, c = ms.DynamicQuantizeLSTM <hidden_size = 4, direction = "bidirectional">'
    ' (x, w, r, b, "", "", "", "", ws, z, rs, z)'
)
EXACT = [
    case("y = ConvInteger (x, w)", IMAGES, w=codes(5, 4, 2, 3)),
    case(
        "y = ConvInteger <pads = [1, 2, 0, 1], strides = [2, 1], group = 2> (x, w, xz, wz)",
        IMAGES,
        w=codes(6, 2, 3, 3),
        xz=np.uint8(117),
        wz=np.uint8(3),
    ),
    # Its sums are beyond what float32 holds exactly.
    case("y = ConvInteger <dilations = [2]> (x, w)", {"x": codes(1, 700, 9) | 129}, w=codes(3, 700, 3) | 129),
    case("y = MatMulInteger (x, w, xz, wz)", ROWS, w=COLUMNS["w"], xz=INPUT["xz"], wz=COLUMNS["wz"]),
    case("y = ms.MatMulIntegerToFloat (x, w, xs, ws, xz, wz, b)", ROWS, b=floats(6), **INPUT, **COLUMNS),
    case("y = ms.DynamicQuantizeMatMul (x, w, ws, wz, b)", {"x": floats(3, 40)}, b=floats(6), **COLUMNS),
    case("y = ms.DynamicQuantizeMatMul (x, w, ws)", {"x": floats(1, 1, 40)}, w=signed(40, 6), ws=scales()),
    case(
        "y = ms.QGemm <transA = 1> (x, xs, xz, w, ws, wz, b)",
        {"x": codes(40, 3)},
        b=signed(6) * np.int32(50),
        **INPUT,
        **COLUMNS,
    ),
    case(LSTM, {"x": floats(5, 3, 6)}, "y h c", **lstm_weights()),
    case(LSTM, {"x": floats(4, 1, 6)}, "y h c", **lstm_weights(16)),
]


@on_both_back_ends
@pytest.mark.parametrize(("body", "inputs", "outputs", "more"), EXACT)
def test_an_operator_matches_the_cpu_provider(index, body, inputs, outputs, more):
    assert_matches_cpu_provider(body, inputs, outputs, device=index, **more)


OUTPUT = {"ys": np.float32(0.0371), "yz": np.uint8(101)}
OTHER = {"w": codes(4, 1, 9), "ws": np.float32(0.0117), "wz": np.uint8(140)}
REQUANTISED = [
    case("y = QLinearMatMul (x, xs, xz, w, ws, wz, ys, yz)", ROWS, **COLUMNS),
    case(
        "y = ms.QGemm (x, xs, xz, w, ws, wz, b, ys, yz)", {"x": codes(9, 40)}, b=np.int32(range(6)), **COLUMNS
    ),
    case(
        "y = QLinearConv <pads = [1, 1, 1, 1]> (x, xs, xz, w, ws, wz, ys, yz, b)",
        IMAGES,
        w=signed(6, 4, 3, 3),
        ws=scales(6) / 4,
        wz=np.zeros(6, np.int8),
        b=signed(6) * np.int32(100),
    ),
    case("y = ms.QLinearAdd (x, xs, xz, w, ws, wz, ys, yz)", IMAGES, **OTHER),
    case("y = ms.QLinearMul (x, xs, xz, w, ws, wz, ys, yz)", IMAGES, **OTHER),
    case("y = ms.QLinearWhere (m, x, xs, xz, w, ws, wz, ys, yz)", IMAGES, m=codes(7, 9) > 99, **OTHER),
    case("y = ms.QLinearConcat <axis = 1> (ys, yz, x, xs, xz, x, ys, xz)", IMAGES),
    case("y = ms.QLinearSigmoid (x, xs, xz, ys, yz)", IMAGES),
    case("y = ms.QLinearLeakyRelu <alpha = 0.3> (x, xs, xz, ys, yz)", IMAGES),
    case("y = ms.QLinearGlobalAveragePool (x, xs, xz, ys, yz)", IMAGES),
    case("y = ms.QLinearAveragePool <kernel_shape = [2, 3]> (x, xs, xz, ys, yz)", IMAGES),
    case(
        "y = ms.QLinearSoftmax <opset = 13> (x, xs, xz, ys, yz)",
        IMAGES,
        ys=np.float32(1 / 256),
        yz=np.uint8(0),
    ),
    case("f = ms.DequantizeLinear (x, xs, xz) y = ms.QuantizeLinear (f, ys, yz)", IMAGES),
]


@on_both_back_ends
@pytest.mark.parametrize(("body", "inputs", "outputs", "more"), REQUANTISED)
def test_codes_differ_from_the_cpu_providers_only_where_rounding_ties(index, body, inputs, outputs, more):
    model = model_of(body, inputs, outputs, **INPUT | OUTPUT | more).SerializeToString()
    (got,) = pumice.onnx.session(model, device=index).run(None, inputs)
    (expected,) = cpu_session(model).run(None, inputs)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert len(np.unique(expected)) > 4
    gaps = np.abs(got.astype(int) - expected)
    assert gaps.max() <= 1
    assert gaps.mean() < 0.01
