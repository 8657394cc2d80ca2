"""A small language model, laid out as onnxruntime-genai's builder does it."""

import json
import re

import numpy as np
import onnx
import onnxruntime as ort
import pytest

import pumice
import pumice.onnx
from onnx_models import assert_same, cpu_session, floats, on_both_back_ends
from pumice.bench.onnx_decoder import Decoder
from pumice.cli import main

WORDS, WIDTH, DEPTH = 80, 64, 16
SIZES = {"kv_cache_dim": DEPTH}
CACHE = "float[batch, 2, {}, kv_cache_dim]"
PRODUCT = f"com.microsoft.MatMulNBits <K = {WIDTH}, N = {{}}, block_size = 32>"
MODEL = f"""<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
decoder (
    int64[batch, count] input_ids, int64[batch, total] attention_mask,
    {CACHE.format("past")} past_key_values_k, {CACHE.format("past")} past_key_values_v
) => (
    float[batch, count, {WORDS}] logits, {CACHE.format("total")} present_k, {CACHE.format("total")} present_v
) {{
    lengths = ReduceSum <keepdims = 0> (attention_mask, ones)
    rows = Sub (lengths, ones)  last = Cast <to = 6> (rows)
    shape = Shape (attention_mask)  size = Gather (shape, one)  length = Cast <to = 6> (size)
    x = com.microsoft.GatherBlockQuantized <block_size = 32> (table, input_ids, table_scales)
    normal = SimplifiedLayerNormalization (x, gains)
    qkv = {PRODUCT.format(128)} (normal, projection, projection_scales)
    seen, present_k, present_v = com.microsoft.GroupQueryAttention
        <num_heads = 4, kv_num_heads = 2, do_rotary = 1>
        (qkv, "", "", past_key_values_k, past_key_values_v, last, length, cos, sin)
    final = com.microsoft.SkipSimplifiedLayerNormalization (x, seen, gains)
    logits = {PRODUCT.format(WORDS)} (final, head, table_scales)
}}"""


@pytest.fixture
def model(tmp_path):
    codes = np.random.default_rng(0).integers(0, 256, (128 + WORDS, 2, 16), np.uint8)
    angles = floats(600, DEPTH // 2)
    weights = {
        "one": np.array(1),
        "ones": np.array([1]),
        "gains": floats(WIDTH),
        "cos": np.cos(angles),
        "sin": np.sin(angles),
        "projection": codes[:128],
        "projection_scales": floats(128, 2) / 30,
        "head": codes[128:],
        "table": codes[128:].reshape(WORDS, -1),
        "table_scales": floats(WORDS, 2),
    }
    parsed = onnx.parser.parse_model(MODEL)
    parsed.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in weights.items()
    )
    onnx.save(parsed, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


@on_both_back_ends
def test_tokens_match_the_cpu_provider_and_read_back_only_their_logits(model, index):
    session = pumice.onnx.session(model, device=index)
    ours = Decoder(session, lambda array: pumice.onnx.to_device(array, index), 600, SIZES)
    theirs = Decoder(cpu_session(model), ort.OrtValue.ortvalue_from_numpy, 600, SIZES)
    for count in 250, *[1] * 10, 3, 20, 1:
        tokens = (ours.length + np.arange(count)) * 7 % WORDS
        pumice.reset_stats()
        assert_same([ours.feed(tokens)], [theirs.feed(tokens)])
        assert pumice.stats()["host_reads"] == 1


@on_both_back_ends
def test_a_token_plans_only_the_sum_of_its_mask(model, index):
    session = pumice.onnx.session(model, device=index)
    decoder = Decoder(session, lambda array: pumice.onnx.to_device(array, index), 500, SIZES)
    decoder.feed(range(70))
    decoder.feed([0])
    pumice.reset_stats()
    for token in range(20):
        decoder.feed([token])
    stats = pumice.stats()
    # The layers are in the second window.
    assert stats["submits"] >= 40
    assert stats["plans"] <= 20


def test_bench_times_a_token_beside_the_cpu_provider(model, capsys):
    command = ["bench", str(model), "--tokens", "4", "--seconds", "0.02"]
    assert main(command) == 1
    assert "give it with --dim kv_cache_dim=SIZE" in capsys.readouterr().err
    model.with_name("genai_config.json").write_text(json.dumps({"model": {"decoder": {"head_size": DEPTH}}}))
    assert main(command) == 0
    assert re.search(r"Pumice .* a token.*CPU provider .* a token", capsys.readouterr().out, re.DOTALL)
