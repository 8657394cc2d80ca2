"""Weights of a few bits, in blocks."""

import numpy as np
import onnx
import pytest

import pumice
from onnx_models import (
    assert_matches_cpu_provider,
    cpu_session,
    floats,
    model_of,
    on_both_back_ends,
    session_of,
)
from onnx_models import operator_case as case
from pumice.bench.checking import relative_error

ROWS = 24
INT4, UINT4 = map(onnx.helper.tensor_dtype_to_np_dtype, (onnx.TensorProto.INT4, onnx.TensorProto.UINT4))


def codes(*shape, dtype=np.uint8):
    low, high = {INT4: (-8, 8), UINT4: (0, 16)}.get(dtype, (0, 256))
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def product(*batch, depth=96, bits=4, block=32, zero_points=None, dtype=np.float32, flat=False, **more):
    blocks = -(-depth // block)
    weights = {"w": codes(ROWS, blocks, block * bits // 8), "s": floats(ROWS, blocks, dtype=dtype) / 8}
    if zero_points == "packed":
        weights["z"] = codes(ROWS, -(-blocks * bits // 8))
    elif zero_points == "float":
        weights["z"] = floats(ROWS, blocks, dtype=dtype)[::-1] + 7
    if flat:
        weights = {name: array if name == "w" else array.ravel() for name, array in weights.items()}
    body = (
        f"y = com.microsoft.MatMulNBits <K = {depth}, N = {ROWS}, bits = {bits}, block_size = {block}>"
        f""" (x, w, s, {"z" if zero_points else '""'}, "", {"b" if "b" in more else '""'})"""
    )
    inputs = {"x": floats(*batch, depth, dtype=dtype)}
    name = f"{batch} {depth} {bits}-bit {block} {zero_points} {dtype.__name__}"
    return pytest.param(body, inputs, "y", weights | more, id=name)


def bits_and_bytes(kind):
    body = f"y = ms.MatMulBnb4 <K = 128, N = {ROWS}, block_size = 64, quant_type = {kind}> (x, w, s)"
    return case(body, {"x": floats(2, 3, 128)}, w=codes(ROWS * 64), s=np.abs(floats(ROWS * 2)))


IDS = {"i": np.array([[3, 0, -1], [7, 7, 23]])}
GATHER = "y = ms.GatherBlockQuantized <block_size = 16"
MATRIX = {"x": floats(7, 9)}

CASES = [
    product(1, 1),
    product(2, 3, zero_points="packed", b=floats(ROWS)),
    product(40, zero_points="float", flat=True),
    product(1, depth=100, block=16, zero_points="packed", flat=True),
    product(20, depth=200, block=128),
    product(2, bits=8),
    product(20, bits=8, zero_points="packed"),
    product(3, bits=2, block=64, depth=128),
    product(1, dtype=np.float16, tolerance=2e-3),
    product(30, dtype=np.float16, tolerance=2e-3),
    product(0, 3),
    *map(bits_and_bytes, (0, 1)),
    case(f"{GATHER}> (w, i, s)", IDS, w=codes(ROWS, 24), s=floats(ROWS, 3)),
    case(f"{GATHER}, bits = 4> (w, i, s, z)", IDS, w=codes(ROWS, 16), s=floats(ROWS, 2), z=codes(ROWS, 1)),
    case(f"{GATHER}, bits = 8> (w, i, s, z)", IDS, w=codes(ROWS, 48), s=floats(ROWS, 3), z=codes(ROWS, 3)),
    *(
        case(
            f"{GATHER}> (w, i, s{', z' if blocks > 1 else ''})",
            IDS,
            w=codes(ROWS, 16 * blocks, dtype=dtype),
            s=floats(ROWS, blocks),
            **({"z": codes(ROWS, blocks, dtype=dtype)} if blocks > 1 else {}),
        )
        for dtype, blocks in [(INT4, 1), (INT4, 2), (INT4, 3), (UINT4, 1), (UINT4, 3)]
    ),
    case(
        "f = DequantizeLinear <axis = 0, block_size = 4> (w, s, z) y = Mul (x, f)",
        MATRIX,
        w=codes(7, 9, dtype=INT4),
        s=floats(2, 9),
        z=codes(2, 9, dtype=INT4),
    ),
    case(
        "f = DequantizeLinear (w, s, z) y = Mul (x, f)",
        MATRIX,
        w=codes(7, 9, dtype=UINT4),
        s=floats(9),
        z=codes(9, dtype=UINT4),
    ),
    case(
        "y = QuantizeLinear <block_size = 2> (x, s, z) f = DequantizeLinear <block_size = 2> (y, s, z)",
        MATRIX,
        "y f",
        s=np.abs(floats(7, 5)) / 30,
        z=codes(7, 5),
    ),
]


@on_both_back_ends
@pytest.mark.parametrize(("body", "inputs", "outputs", "more"), CASES)
def test_an_operator_matches_the_cpu_provider(index, body, inputs, outputs, more):
    assert_matches_cpu_provider(body, inputs, outputs, device=index, **more)


PRODUCT = "y = com.microsoft.MatMulNBits <K = {}, N = {}, bits = {}, block_size = 32> (x, table, scales{})"


@pytest.mark.parametrize("samples", [1, 40])
def test_weights_stay_packed(samples):
    inputs, table = {"x": floats(samples, 1024)}, codes(2048, 32, 16)
    session = session_of(PRODUCT.format(1024, 2048, 4, ""), inputs, table=table, scales=floats(2048, 32))
    pumice.reset_stats()
    session.run(None, inputs)
    assert pumice.stats()["bytes_moved"] < 2 * table.nbytes


@on_both_back_ends
@pytest.mark.parametrize("samples", [1, 40])
def test_a_product_that_may_round_its_input_is_as_close_as_the_cpu_providers(index, samples):
    inputs, weights = {"x": floats(samples, 256)}, {"table": codes(64, 8, 16), "scales": floats(64, 8)}
    exact = PRODUCT.format(256, 64, 4, "")
    rounding = exact.replace(">", ", accuracy_level = 4>")
    expected, theirs = (
        cpu_session(model_of(body, inputs, **weights).SerializeToString()).run(None, inputs)[0]
        for body in (exact, rounding)
    )
    (ours,) = session_of(rounding, inputs, device=index, **weights).run(None, inputs)
    # Where the CPU provider does not round, its error is no measure.
    assert relative_error(ours, expected) < max(1.5 * relative_error(theirs, expected), 0.01)


X = {"x": floats(2, 64)}
WHOLE = {"table": codes(ROWS, 2, 16), "scales": floats(ROWS, 2), "zeros": codes(ROWS, 1)}


@pytest.mark.parametrize("damaged", WHOLE)
def test_a_damaged_weight_is_an_error_that_names_it_and_its_format(damaged):
    weights = WHOLE | {damaged: WHOLE[damaged][1:]}
    with pytest.raises(Exception, match=f"'{damaged}' is not in 4-bit blocks of 32: expected {ROWS} rows"):
        session_of(PRODUCT.format(64, ROWS, 4, ", zeros"), X, **weights).run(None, X)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (PRODUCT.format(64, ROWS, 4, ", zeros, groups"), "'table' is in 4-bit blocks that are reordered"),
        (
            "y = com.microsoft.GatherBlockQuantized <block_size = 16, quantize_axis = 2> (table, i, scales)",
            "'table' is not a constant table whose rows are whole 4-bit blocks of 16",
        ),
    ],
)
def test_a_layout_that_is_left_to_the_cpu_is_named(body, message):
    weights = WHOLE | {"groups": np.arange(64, dtype=np.int32) % 2}
    if "Gather" in body:
        weights["scales"] = floats(ROWS, 2, 2)
    with pytest.raises(RuntimeError, match=message):
        session_of(body, X | IDS, **weights)


def test_a_row_beyond_the_table_is_an_error():
    session = session_of(
        f"{GATHER}> (w, i, s)".replace("ms.", "com.microsoft."), IDS, w=codes(9, 8), s=floats(9, 1)
    )
    with pytest.raises(Exception, match="GatherBlockQuantized: an index was out of range"):
        session.run(None, IDS)
