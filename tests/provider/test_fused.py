"""The operators that ONNX Runtime's optimisers make of several others."""

import numpy as np
import pytest

from onnx_models import (
    assert_matches_cpu_provider,
    assert_same,
    cpu_session,
    floats,
    model_of,
    on_both_back_ends,
    session_of,
)
from onnx_models import operator_case as case

X = {"x": floats(2, 5, 12)}
SKIPPED = X | {"s": floats(2, 5, 12)[::-1].copy()}
G, B, C = floats(3, 12)
IMAGES = {"x": floats(2, 4, 7, 6)}
TOKENS = np.int32([[3, 1, 4, 1, 5], [9, 2, 6, 5, 3]])
TABLES = {"words": floats(10, 12), "places": floats(8, 12), "g": G, "b": B}
HALF = {"tolerance": 2e-3}


def halves(arrays):
    return {name: array.astype(np.float16) for name, array in arrays.items()}


CASES = [
    case("y = ms.Gelu (x)", X),
    case("y = ms.BiasGelu (x, b)", X, b=B),
    case("y = ms.FastGelu (x)", X),
    case("y = ms.FastGelu (x, b)", X, b=B),
    case("y = ms.QuickGelu <alpha = 1.5> (x)", X),
    case("y = SimplifiedLayerNormalization <epsilon = 0.1> (x, g)", X, g=G),
    case("y = ms.SkipLayerNormalization (x, s, g)", SKIPPED, g=G),
    case(
        'y, "", "", z = ms.SkipLayerNormalization <epsilon = 0.1> (x, s, g, b, c)',
        SKIPPED,
        "y z",
        g=G,
        b=B,
        c=C,
    ),
    case("y = ms.SkipLayerNormalization (x, s, g, b)", X, s=floats(5, 12), g=G, b=B),
    case('y, "", "", z = ms.SkipSimplifiedLayerNormalization (x, s, g, c)', SKIPPED, "y z", g=G, c=C),
    # The squares are beyond float16.
    case(
        'y, "", "", z = ms.SkipSimplifiedLayerNormalization (x, s, g)',
        halves({name: 1000 * array for name, array in SKIPPED.items()}),
        "y z",
        **halves({"g": G}),
        **HALF,
    ),
    case(
        'y, n = ms.EmbedLayerNormalization (i, "", words, places, "", g, b)', {"i": TOKENS}, "y n", **TABLES
    ),
    case(
        "y, n, z = ms.EmbedLayerNormalization (i, s, words, places, segments, g, b, m, p)",
        {"i": TOKENS, "s": TOKENS % 2, "m": np.int32([[1] * 5, [1, 1, 0, 0, 0]]), "p": TOKENS[:1] + 2},
        "y n z",
        segments=floats(2, 12),
        **TABLES,
    ),
    case("y = ms.FusedMatMul <alpha = 0.5, transA = 1> (x, w)", X, w=floats(5, 3)),
    case("y = ms.FusedMatMul <transB = 1> (x, s)", SKIPPED),
    case(
        "y = ms.FusedMatMul <transBatchA = 1, transBatchB = 1, transB = 1> (x, w)",
        IMAGES,
        w=floats(3, 4, 7, 6),
    ),
    case(
        'y = ms.FusedGemm <transB = 1, activation = "LeakyRelu", activation_alpha = 0.3> (x, w, b)',
        {"x": floats(5, 7)},
        w=floats(12, 7),
        b=B,
    ),
    case(
        'y = ms.FusedConv <activation = "Clip", activation_params = [-1.0, 2.0]> (x, w)',
        IMAGES,
        w=floats(3, 4, 2, 2),
    ),
    case(
        'y = ms.FusedConv <activation = "HardSigmoid", activation_params = [0.3, 0.4]> (x, w)',
        IMAGES,
        w=floats(3, 4, 2, 2),
    ),
    case("y = STFT (x, step, w)", {"x": floats(2, 61, 1)}, step=5, w=floats(20)),
]


@on_both_back_ends
@pytest.mark.parametrize(("body", "inputs", "outputs", "more"), CASES)
def test_an_operator_matches_the_cpu_provider(index, body, inputs, outputs, more):
    assert_matches_cpu_provider(body, inputs, outputs, device=index, **more)


FIRST, LAST = "Transpose <perm = [0, 3, 1, 2]>", "Transpose <perm = [0, 2, 3, 1]>"
NORM = f"t = {FIRST} (z) n = GroupNormalization <num_groups = 3> (t, g, b) m = {LAST} (n)"
CHANNELS = {"g": G[:6], "b": B[:6]}
# The CPU provider cannot run these, which are mostly from diffusion models, so it runs what they stand for.
SPELLED_OUT = [
    (
        'y = ms.FusedConv <activation = "Relu"> (x, w, b, x)',
        "c = Conv (x, w, b) s = Add (c, x) y = Relu (s)",
        IMAGES,
        {"w": floats(4, 4, 1, 1), "b": B[:4]},
    ),
    ("y = ms.BiasAdd (x, b, s)", "y = Sum (x, b, s)", SKIPPED, {"b": B}),
    (
        "y = ms.BiasSplitGelu (x, b)",
        "a = Add (x, b) l, r = Split <axis = 2, num_outputs = 2> (a) e = Gelu (r) y = Mul (l, e)",
        X,
        {"b": B},
    ),
    (
        "y = ms.NhwcConv <strides = [2, 1]> (x, w)",
        f"a = {FIRST} (x) f = {FIRST} (w) c = Conv <strides = [2, 1]> (a, f) y = {LAST} (c)",
        IMAGES,
        {"w": floats(5, 2, 3, 6)},
    ),
    (
        "y = ms.GroupNorm <groups = 3, activation = 1> (x, g, b)",
        f"z = Identity (x) {NORM} e = Sigmoid (m) y = Mul (m, e)",
        IMAGES,
        CHANNELS,
    ),
    (
        "n, z = ms.SkipGroupNorm <groups = 3, activation = 0> (x, g, b, s, c) y = Mul (n, z)",
        f"u = Constant <value_ints = [1, 2]> () r = Unsqueeze (s, u) z = Sum (x, r, c) {NORM} y = Mul (m, z)",
        IMAGES | {"s": floats(2, 6)},
        CHANNELS | {"c": C[:6]},
    ),
]


@on_both_back_ends
@pytest.mark.parametrize(
    ("body", "parts", "inputs", "weights"), SPELLED_OUT, ids=[row[0] for row in SPELLED_OUT]
)
def test_an_operator_matches_its_parts(index, body, parts, inputs, weights):
    session = session_of(body.replace("ms.", "com.microsoft."), inputs, device=index, **weights)
    reference = cpu_session(model_of(parts, inputs, **weights).SerializeToString())
    assert_same(session.run(None, inputs), reference.run(None, inputs))


def test_the_transform_of_a_complex_signal_matches_numpy():
    # The CPU provider's later frames are wrong.
    inputs = {"x": floats(2, 30, 2)}
    session = session_of('y = STFT <onesided = 0> (x, step, "", length)', inputs, step=4, length=7)
    frames = np.lib.stride_tricks.sliding_window_view(inputs["x"] @ [1, 1j], 7, axis=1)[:, ::4]
    spectra = np.fft.fft(frames)
    assert_same(session.run(None, inputs), [np.stack([spectra.real, spectra.imag], -1).astype(np.float32)])


@on_both_back_ends
def test_a_real_bin_has_the_phase_that_pytorch_gives_it_through_its_exported_angle(index):
    inputs = {"x": -np.ones((1, 8, 1), np.float32)}
    session = session_of('y = STFT (x, step, "", length)', inputs, step=4, length=8, device=index)
    real, imaginary = session.run(None, inputs)[0][0, 0, 0]
    assert real == pytest.approx(-8)
    assert 0 < imaginary < 1e-30


def test_an_error_in_a_part_names_the_node_as_the_model_has_it():
    inputs = X | {"b": floats(7)}
    with pytest.raises(Exception, match=r"BiasGelu node .* do not broadcast"):
        session_of("y = com.microsoft.BiasGelu (x, b)", inputs).run(None, inputs)
