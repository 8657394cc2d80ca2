"""ONNX Runtime's own attention operators, and a cache that stays on the device."""

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

import pumice.onnx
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

HEADS, SHARED, DEPTH = 6, 2, 16
ANGLES = floats(40, DEPTH // 2)
ROTARY = {"cos": np.cos(ANGLES), "sin": np.sin(ANGLES)}
GQA = f"y, k1, v1 = com.microsoft.GroupQueryAttention <num_heads = {HEADS}, kv_num_heads = {SHARED}"
ROTATING = f'{GQA}, do_rotary = 1> (x, "", "", k0, v0, last, total, cos, sin)'


def step(count, lengths, past=None, dtype=np.float32):
    """`count` new positions, which bring the sequences to `lengths`."""
    batch, total = len(lengths), max(lengths)
    keys, values = floats(2, batch, SHARED, total - count if past is None else past, DEPTH, dtype=dtype)
    return {
        "x": floats(batch, count, (HEADS + 2 * SHARED) * DEPTH, dtype=dtype),
        "k0": keys,
        "v0": values,
        "last": np.int32(lengths) - 1,
        "total": np.array(total, np.int32),
    }


def grouped(attributes, inputs, more_inputs="", **more):
    body = f'{GQA}{attributes}> (x, "", "", k0, v0, last, total{more_inputs})'
    return pytest.param(
        body, inputs, "y k1 v1", more, id=f"grouped{attributes}{more_inputs} {inputs['x'].shape}"
    )


def apart(inputs):
    query, key, value = np.split(inputs["x"], [HEADS * DEPTH, (HEADS + SHARED) * DEPTH], axis=2)
    return inputs | {"x": query.copy(), "k": key.copy(), "v": value.copy()}


PROMPT, TOKEN, MORE = step(5, [5, 5]), step(1, [9, 4, 7]), step(3, [10])
QKV = {"q": floats(2, 5, 24), "k": floats(2, 7, 24), "v": floats(2, 7, 12)}
SELF = dict(zip("qkv", floats(3, 2, 5, 24), strict=True))
PAST = dict(zip(["k0", "v0"], floats(2, 2, 3, 4, 8), strict=True))
KEPT = np.int32([[1, 1, 1, 1, 1, 1, 1], [1, 0, 1, 1, 0, 0, 0]])
MHA = "ms.MultiHeadAttention <num_heads = 3"
X = {"x": floats(2, 7, 10)}
PROJECTION = {"w": floats(10, 36) / 3, "b": floats(36)}
IDS = np.array([[3, 1, 4, 1, 5], [9, 2, 6, 5, 3]])

CASES = [
    *(grouped("", inputs) for inputs in (PROMPT, TOKEN, MORE)),
    *(grouped(", do_rotary = 1", inputs, ", cos, sin", **ROTARY) for inputs in (PROMPT, TOKEN, MORE)),
    *(grouped(", local_window_size = 3", inputs) for inputs in (PROMPT, TOKEN, MORE)),
    grouped(", scale = 0.1", step(1, [6, 3], past=12)),
    grouped(", scale = 0.2", step(4, [4], past=12)),
    grouped(", do_rotary = 1, rotary_interleaved = 1", TOKEN, ", cos, sin", **ROTARY),
    grouped(", do_rotary = 1", TOKEN, ", cos, sin, ids", ids=IDS[0, :3, None], **ROTARY),
    grouped(", softcap = 1.5", PROMPT),
    grouped(", softcap = 2.5", step(2, [7], past=12)),
    grouped(", softcap = 1.5, smooth_softmax = 1", TOKEN),
    grouped("", PROMPT, ', "", "", "", "", sinks', sinks=floats(HEADS)),
    grouped("", MORE, ', "", "", "", bias', bias=floats(1, HEADS, 3, 10)),
    grouped(
        ", do_rotary = 1",
        step(1, [8, 8], dtype=np.float16),
        ", cos, sin",
        tolerance=2e-3,
        **{name: table.astype(np.float16) for name, table in ROTARY.items()},
    ),
    case(f"{GQA}> (x, k, v, k0, v0, last, total)", apart(TOKEN), "y k1 v1"),
    case(f"y = {MHA}> (q, k, v)", QKV),
    case(f"y = {MHA}, scale = 0.2> (q, k, v, b, m)", QKV | {"m": KEPT}, b=floats(60)),
    case(f'y = {MHA}> (q, k, v, "", m, a)', QKV | {"m": np.int32([7, 3]), "a": floats(1, 3, 5, 7)}),
    case(f"y = {MHA}, unidirectional = 1> (q, k, v)", SELF),
    case(
        f'y, k1, v1 = {MHA}, unidirectional = 1> (q, k, v, b, "", "", k0, v0)',
        SELF | PAST,
        "y k1 v1",
        b=floats(72),
    ),
    case(f"y = {MHA}> (q, k0, v0, b)", {"q": SELF["q"]} | PAST, b=floats(72)),
    case("y = ms.Attention <num_heads = 3> (x, w, b)", X, **PROJECTION),
    *(
        case(f"y = ms.Attention <num_heads = 3{attributes}> (x, w, b, m)", X | {"m": mask}, **PROJECTION)
        for attributes, mask in [
            (", qkv_hidden_sizes = [9, 9, 18]", KEPT),
            (", mask_filter_value = -2.0", np.int32([6, 4, 1, 2])),
            (", unidirectional = 1", np.int32([7, 2])),
            (", scale = 0.3", KEPT[:, None] | np.eye(7, dtype=np.int32)),
        ]
    ),
    case(
        'y, z = ms.Attention <num_heads = 3, unidirectional = 1> (x, w, b, "", p)',
        X | {"p": floats(2, 2, 3, 5, 4)},
        "y z",
        **PROJECTION,
    ),
    case(
        'y = ms.Attention <num_heads = 3> (x, w, b, "", "", a)', X | {"a": floats(2, 1, 7, 7)}, **PROJECTION
    ),
    case(
        "y = ms.QAttention <num_heads = 3> (x, w, b, xs, ws, m, xz, wz)",
        {"x": (X["x"] * 30 + 120).astype(np.uint8), "m": KEPT},
        w=(PROJECTION["w"] * 40).astype(np.int8),
        b=PROJECTION["b"],
        xs=np.float32(0.03),
        ws=np.float32(0.02),
        xz=np.uint8(120),
        wz=np.int8(0),
    ),
    case("y = ms.RotaryEmbedding (x, ids, cos, sin)", {"x": floats(2, 5, 48), "ids": IDS}, **ROTARY),
    case(
        "y = ms.RotaryEmbedding <interleaved = 1> (x, ids, cos, sin)",
        {"x": floats(2, 3, 5, 16), "ids": np.array([7])},
        **ROTARY,
    ),
    case(
        "y = ms.RotaryEmbedding <num_heads = 2, rotary_embedding_dim = 16> (x, ids, cos, sin)",
        {"x": floats(2, 5, 48), "ids": IDS},
        **ROTARY,
    ),
]


@on_both_back_ends
@pytest.mark.parametrize(("body", "inputs", "outputs", "more"), CASES)
def test_an_operator_matches_the_cpu_provider(index, body, inputs, outputs, more):
    assert_matches_cpu_provider(body, inputs, outputs, device=index, **more)


@pytest.mark.parametrize("arguments", ["qkv", "q, kv"])
def test_packed_heads_match_separate_ones(arguments):
    packed = np.stack([SELF[name].reshape(2, 5, 3, 8) for name in "qkv"], axis=3)
    inputs = {"qkv": packed} if arguments == "qkv" else {"q": SELF["q"], "kv": packed[:, :, :, 1:].copy()}
    node = "y = com.microsoft.MultiHeadAttention <num_heads = 3>"
    expected = cpu_session(model_of(f"{node} (q, k, v)", SELF).SerializeToString()).run(None, SELF)
    assert_same(session_of(f"{node} ({arguments})", inputs).run(None, inputs), expected)


@on_both_back_ends
def test_heads_are_normalised_before_they_turn(index):
    if not any("q_norm_weight" in [each.name for each in op.inputs] for op in get_all_operator_schema()):
        pytest.skip("this ONNX Runtime's GroupQueryAttention has no norms")
    inputs, (for_query, for_key) = apart(TOKEN), floats(2, DEPTH)

    def normalised(x, weight):
        heads = x.reshape(-1, DEPTH)
        return (heads / np.sqrt((heads**2).mean(1, keepdims=True) + 0.5) * weight).reshape(x.shape)

    arguments = "x, k, v, k0, v0, last, total, cos, sin"
    # The CPU provider has no kernel for them.
    plain = model_of(f"{GQA}, do_rotary = 1> ({arguments})", inputs, "y k1", **ROTARY).SerializeToString()
    normal = {"x": normalised(inputs["x"], for_query), "k": normalised(inputs["k"], for_key)}
    body = f'{GQA}, do_rotary = 1, qk_norm_epsilon = 0.5> ({arguments}, "", "", "", "", "", qn, kn)'
    session = session_of(body, inputs, "y k1", device=index, qn=for_query, kn=for_key, **ROTARY)
    assert_same(session.run(None, inputs), cpu_session(plain).run(None, inputs | normal))


@on_both_back_ends
def test_a_cache_that_is_both_past_and_present_gains_only_the_new_rows(index):
    capacity = 300
    model = model_of(ROTATING, PROMPT, "y k1 v1", **ROTARY).SerializeToString()
    session, reference = pumice.onnx.session(model, device=index), cpu_session(model)
    binding = session.io_binding()
    # What lies beyond the length must not matter.
    unused = np.full((1, SHARED, capacity, DEPTH), np.nan, np.float32)
    caches = [pumice.onnx.to_device(unused, index) for _ in "kv"]
    binding.bind_output("y")
    for name, cache in zip("kv", caches, strict=True):
        binding.bind_ortvalue_input(f"{name}0", cache)
        binding.bind_ortvalue_output(f"{name}1", cache)

    keys = values = unused[:, :, :0]
    for count in 5, 1, 1, 3, 12, 1:
        inputs = step(count, [keys.shape[2] + count]) | {"k0": keys, "v0": values}
        expected, keys, values = reference.run(None, inputs)
        for name in "x", "last", "total":
            binding.bind_ortvalue_input(name, pumice.onnx.to_device(inputs[name], index))
        binding.bind_output("y")
        session.run_with_iobinding(binding)
        assert_same([binding.get_outputs()[0].numpy()], [expected])
    length = keys.shape[2]
    assert_same([cache.numpy()[:, :, :length] for cache in caches], [keys, values])
    assert all(np.isnan(cache.numpy()[:, :, length:]).all() for cache in caches)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"last": np.int32([8, 9, 6])}, "GroupQueryAttention: a sequence's length is"),
        ({"last": np.int32([8, -5, 6])}, "GroupQueryAttention: a sequence's length is"),
        ({"last": np.int32([8])}, "1 lengths for 3 sequences"),
        ({"total": np.array(0, np.int32)}, "total length is 0, but it has 1 new"),
        ({"k0": floats(3, SHARED, 8, 4)}, r"expected the past to have shape \[3, 2, 8, 16\]"),
        (step(1, [41, 2, 3]), "GroupQueryAttention: an index was out of range"),
    ],
)
def test_lengths_that_do_not_fit_are_an_error(change, message):
    with pytest.raises(Exception, match=f"INVALID_ARGUMENT.*{message}"):
        session_of(ROTATING, TOKEN, **ROTARY).run(None, TOKEN | change)
