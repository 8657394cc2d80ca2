"""SmolLM2 in each library's formats, beside that library on PyTorch's CPU. It is downloaded."""

import copy
import json

import gguf
import pytest
import torch
from optimum import quanto
from torchao import quantization as ao
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig

import pumice
from harness import CPU_DEVICE, DEVICE, ROOT, counting, run_process
from pumice.torch import quantize

pytestmark = pytest.mark.conformance

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def text():
    tokenizer = AutoTokenizer.from_pretrained(NAME)
    return tokenizer((ROOT / "LICENSE").read_text(), return_tensors="pt").input_ids[:, :512]


def load(**options):
    return AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32, **options).requires_grad_(False)


def rounded(tensor, bits):
    kind = gguf.GGMLQuantizationType[f"Q{bits}_0"]
    return torch.from_numpy(gguf.dequantize(gguf.quantize(tensor.numpy(), kind), kind))


def by_quantize(bits, int8_activations=False):
    reference = load()
    model = quantize(copy.deepcopy(reference), bits, int8_activations=int8_activations).to(DEVICE)
    for layer in reference.modules():
        if int8_activations and DEVICE == CPU_DEVICE and isinstance(layer, torch.nn.Linear):
            layer.register_forward_pre_hook(lambda _, inputs: rounded(inputs[0], 8))
    for weight in reference.parameters():
        if weight.dim() == 2:
            weight.copy_(rounded(weight, bits))
    return model, reference


def by_bitsandbytes(**options):
    return [load(quantization_config=BitsAndBytesConfig(**options), device_map=at) for at in (DEVICE, "cpu")]


def by_torchao(config):
    models = load(device_map=DEVICE), load()
    for model in models:
        ao.quantize_(model.model, config)
    return models


def by_quanto(weights):
    models = load(device_map=DEVICE), load()
    for model in models:
        quanto.quantize(model.model, weights=weights)
        quanto.freeze(model.model)
    return models


FORMATS = {
    "Q4_0": lambda: by_quantize(4),
    "Q4_0-int8-activations": lambda: by_quantize(4, int8_activations=True),
    "Q8_0": lambda: by_quantize(8),
    "nf4": lambda: by_bitsandbytes(load_in_4bit=True, bnb_4bit_quant_type="nf4"),
    "fp4-nested": lambda: by_bitsandbytes(load_in_4bit=True, bnb_4bit_use_double_quant=True),
    "LLM.int8": lambda: by_bitsandbytes(load_in_8bit=True),
    "torchao-int8": lambda: by_torchao(ao.Int8WeightOnlyConfig()),
    "torchao-int4": lambda: by_torchao(ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(32))),
    "quanto-int4": lambda: by_quanto(quanto.qint4),
    "quanto-float8": lambda: by_quanto(quanto.qfloat8),
}


@pytest.mark.parametrize("format", FORMATS)
@torch.no_grad()
def test_perplexity_is_the_references(format, text):
    got, want = (
        model(tokens := text.to(model.device), labels=tokens).loss.exp().item() for model in FORMATS[format]()
    )
    print(f"{format}: {got:.4f} beside {want:.4f}")
    assert got == pytest.approx(want, rel=0.01)


def test_a_token_in_four_bits_costs_little_more_than_its_weights(text):
    held_before = pumice.stats()["device_bytes"]
    model = quantize(load()).to(DEVICE)

    def generate(count):
        model.generate(text[:, :192].to(DEVICE), min_new_tokens=count, max_new_tokens=count)

    generate(8)
    with counting() as few:
        generate(8)
    with counting() as more:
        generate(40)
    token = {name: (more[name] - few[name]) / 32 for name in few}
    config = model.config
    cache = 2 * config.num_hidden_layers * config.num_key_value_heads * config.head_dim * 4 * (192 + 40)
    stored = sum(weight.nbytes for weight in model.parameters()) + cache
    peak = pumice.stats()["peak_device_bytes"] - held_before
    print(token["dispatches"], token["bytes_moved"] / stored, peak / stored)
    assert token["dispatches"] <= 250
    assert token["submits"] <= 2
    assert token["compiles"] == token["plans"] == 0
    assert token["bytes_moved"] <= 1.15 * stored
    assert peak <= 1.3 * stored


def test_the_qlora_example_learns_its_task():
    last_line = run_process(ROOT / "examples" / "qlora.py").stdout.splitlines()[-1]
    assert json.loads(last_line.removeprefix("after: ")) == {
        "count": 14,
        "colour": "purple",
        "item": "candles",
    }
