"""ONNX models as they are published, optimised and quantised, against the CPU provider."""

import importlib.util
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest

import pumice
import pumice.onnx
from harness import run_process
from onnx_models import cpu_session, floats
from pumice.bench.checking import TOLERANCES, relative_error
from pumice.bench.onnx_decoder import Decoder, head_size

pytestmark = pytest.mark.conformance

SINGLE, _ = TOLERANCES["output"]
MINILM, KOKORO = "Xenova/all-MiniLM-L6-v2", "onnx-community/Kokoro-82M-v1.0-ONNX"
TOKENS = np.random.default_rng(0).integers(1000, 30_000, (2, 40))
SENTENCES = {
    "input_ids": TOKENS,
    "attention_mask": (np.arange(40) < [[40], [23]]).astype(np.int64),
    "token_type_ids": TOKENS * 0,
}
PHONEMES = {
    "input_ids": np.array([[0, 50, 83, 54, 156, 57, 135, 0]]),
    "style": floats(1, 256) / 50,
    "speed": np.float32([1]),
}


def download(repository, name):
    return pytest.importorskip("huggingface_hub").hf_hub_download(repository, f"onnx/{name}.onnx")


def operators_of(model):
    return {node.op_type for node in onnx.load(model).graph.node}


def optimise_as_a_transformer(source, target):
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(source, "bert", num_heads=12, hidden_size=384, opt_level=0).save_model_to_file(target)
    assert {"Attention", "BiasGelu", "EmbedLayerNormalization", "SkipLayerNormalization"} <= operators_of(
        target
    )


def optimise_in_a_session(source, target):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = target
    ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    assert {"BiasGelu", "FusedMatMul"} <= operators_of(target)


@pytest.mark.parametrize("optimise", [optimise_as_a_transformer, optimise_in_a_session])
def test_an_optimised_minilm_matches_the_cpu_provider(optimise, tmp_path):
    model = str(tmp_path / "model.onnx")
    optimise(download(MINILM, "model"), model)
    session = pumice.onnx.session(model)
    assert pumice.onnx.cpu_nodes(session) == []
    assert (
        relative_error(session.run(None, SENTENCES)[0], cpu_session(model).run(None, SENTENCES)[0]) < SINGLE
    )


def cut_points(graph):
    """The values whose last bit can change much that follows: what is rounded, and what gives a phase."""
    for node in graph.node:
        if (
            node.op_type.startswith("DynamicQuantize")
            or node.op_type == "Round"
            or "sin_gen/Sin" in node.name
        ):
            yield node.input[0]
        elif node.op_type == "STFT":
            yield node.output[0]


@pytest.mark.parametrize(
    ("repository", "inputs"), [(MINILM, SENTENCES), (KOKORO, PHONEMES)], ids=["minilm", "kokoro"]
)
def test_each_stretch_of_a_quantised_model_matches_the_cpu_provider(repository, inputs):
    """One code that rounds the other way changes all later ones, so each starts from the CPU's values."""
    model = onnx.load(download(repository, "model_quantized"))
    graph = model.graph
    cuts = sorted(set(cut_points(graph)) - inputs.keys())
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in cuts)
    names = [output.name for output in graph.output]
    expected = dict(zip(names, cpu_session(model.SerializeToString()).run(None, inputs), strict=True))

    given = {f"{name} given": expected[name] for name in cuts}
    for node in graph.node:
        node.input[:] = [f"{name} given" if name in cuts else name for name in node.input]
    graph.input.extend(
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, array.shape)
        for name, array in given.items()
    )
    session = pumice.onnx.session(model.SerializeToString())
    assert pumice.onnx.cpu_nodes(session) == []
    errors = dict(
        zip(names, map(relative_error, session.run(None, inputs | given), expected.values()), strict=True)
    )
    print(f" {len(errors)} values, error {max(errors.values()):.1e}")
    assert {name: error for name, error in errors.items() if not error < SINGLE} == {}


def test_a_quantised_kokoro_speaks_about_as_long_as_on_the_cpu_provider():
    """Its first layers magnify rounding so much that little else can be compared from end to end."""
    model = download(KOKORO, "model_quantized")
    session = pumice.onnx.session(model)
    assert pumice.onnx.cpu_nodes(session) == []
    (speech,), (expected,) = session.run(None, PHONEMES), cpu_session(model).run(None, PHONEMES)
    assert speech.size == pytest.approx(expected.size, rel=0.15)
    assert np.isfinite(speech).all()


def test_piper_speaks_as_on_the_cpu_provider_when_it_adds_no_noise():
    model = pytest.importorskip("huggingface_hub").hf_hub_download(
        "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    )
    session = pumice.onnx.session(model)
    assert pumice.onnx.cpu_nodes(session) == []
    phonemes = np.array([[1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 2]])
    inputs = {"input": phonemes, "input_lengths": np.array([phonemes.size]), "scales": np.float32([0, 1, 0])}
    (speech,), (expected,) = session.run(None, inputs), cpu_session(model).run(None, inputs)
    assert relative_error(speech, expected) < SINGLE
    (noisy,) = session.run(None, inputs | {"scales": np.float32([0.667, 1, 0])})
    assert SINGLE < relative_error(noisy, expected) < np.inf


@pytest.fixture
def smollm2(tmp_path):
    """In 4 bits, as onnxruntime-genai's builder makes it."""
    pytest.importorskip("onnx_ir")
    # Its native part needs a later ONNX Runtime, so it is not imported.
    package = importlib.util.find_spec("onnxruntime_genai") or pytest.skip(
        "onnxruntime-genai is not installed"
    )
    source = pytest.importorskip("huggingface_hub").snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct")
    folders = "-i", source, "-o", tmp_path, "-c", tmp_path / "cache"
    builder = Path(package.origin).parent / "models" / "builder.py"
    run_process(builder, *folders, "-p", "int4", "-e", "cpu", "--extra_options", "hf_token=false")
    return tmp_path / "model.onnx"


def with_float_activations(path):
    """The builder lets a provider round them to 8 bits."""
    model = onnx.load(path)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 1
    return model.SerializeToString()


def test_an_int4_smollm2_says_what_it_does_on_the_cpu_provider(smollm2):
    tokenizer = pytest.importorskip("tokenizers").Tokenizer.from_file(
        str(smollm2.with_name("tokenizer.json"))
    )
    assert pumice.onnx.cpu_nodes(pumice.onnx.session(smollm2)) == []
    model, sizes = with_float_activations(smollm2), head_size(smollm2)
    ours = Decoder(pumice.onnx.session(model), pumice.onnx.to_device, 64, sizes)
    theirs = Decoder(cpu_session(model), ort.OrtValue.ortvalue_from_numpy, 64, sizes)
    tokens = tokenizer.encode("<|im_start|>user\nWhy is the sky blue?<|im_end|>\n<|im_start|>assistant\n").ids
    answer = []
    for _ in range(12):
        pumice.reset_stats()
        logits, expected = ours.feed(tokens), theirs.feed(tokens)
        assert relative_error(logits, expected) < SINGLE
        assert pumice.stats()["host_reads"] == 1
        tokens = [expected.argmax()]
        assert logits.argmax() == tokens[0]
        answer += tokens
    assert "Rayleigh" in tokenizer.decode(answer)
