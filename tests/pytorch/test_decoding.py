"""What a token costs through transformers' own `generate`."""

from itertools import pairwise

import pytest
import torch

import pumice
from harness import CPU_DEVICE, DEVICES, on_both, on_each

transformers = pytest.importorskip("transformers")

WARM_TOKENS = 5
SAMPLING = {"do_sample": True, "temperature": 0.8, "top_k": 20, "top_p": 0.9, "repetition_penalty": 1.3}


def tiny_llama(layers):
    torch.manual_seed(0)
    sizes = {"hidden_size": 192, "intermediate_size": 512, "num_attention_heads": 6, "num_key_value_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=500, num_hidden_layers=layers, initializer_range=0.1, tie_word_embeddings=True, **sizes
    )
    return transformers.LlamaForCausalLM(config).eval()


def generate(model, prompt, tokens, **options):
    """The sequences, and how far the counters moved for each token after the first few."""
    readings = []
    with model.register_forward_pre_hook(lambda *_: readings.append(pumice.stats())):
        prompt = prompt.to(model.device)
        options = {"attention_mask": torch.ones_like(prompt), "do_sample": False, "pad_token_id": 0} | options
        sequences = model.generate(prompt, max_new_tokens=tokens, **options).cpu()
    assert len(readings) == tokens
    return sequences, [{name: b[name] - a[name] for name in a} for a, b in pairwise(readings[WARM_TOKENS:])]


def assert_meets_the_targets(model, prompt, device, tokens):
    expected, _ = generate(model, prompt, tokens)
    sequences, costs = generate(model.to(device), prompt, tokens)
    assert torch.equal(sequences, expected)
    config = model.config
    cache = (
        2 * config.num_hidden_layers * config.num_key_value_heads * config.head_dim * 4 * sequences.numel()
    )
    for cost in costs:
        assert cost["plans"] == cost["compiles"] == 0
        assert cost["dispatches"] <= 8 * config.num_hidden_layers + 10
        assert cost["submits"] <= 2
        assert cost["bytes_moved"] <= 1.15 * (sum(x.nbytes for x in model.parameters()) + cache)


@on_each([CPU_DEVICE, DEVICES["gtx1060"]])
def test_a_token_replays_a_few_dispatches(device):
    assert_meets_the_targets(tiny_llama(24), torch.arange(3, 14)[None], device, tokens=12)


@pytest.mark.conformance
@on_both
def test_so_does_a_token_of_a_real_model(device):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    prompt = transformers.AutoTokenizer.from_pretrained(name)(
        "Once upon a time, a volcano", return_tensors="pt"
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    assert_meets_the_targets(model, prompt.input_ids, device, tokens=32)


@on_both
def test_sampling_stays_on_the_device_and_replays_too(device):
    _, costs = generate(tiny_llama(1).to(device), torch.arange(3, 17).view(2, 7), 10, **SAMPLING)
    for cost in costs:
        assert (cost["plans"], cost["compiles"], cost["host_reads"]) == (0, 0, 1)


def costs_of_a_padded_batch(device, attention, **options):
    """Its tokens must be the CPU's."""
    model, prompt = tiny_llama(2), torch.arange(3, 17).view(2, 7)
    model.set_attn_implementation(attention)
    mask = (torch.arange(7) >= torch.tensor([[0], [3]])).long()
    expected, _ = generate(model, prompt, 8, attention_mask=mask, **options)
    sequences, costs = generate(model.to(device), prompt, 8, attention_mask=mask.to(device), **options)
    assert torch.equal(sequences, expected)
    return costs


@on_both
def test_a_padded_batch_replays_too(device):
    assert [cost["plans"] for cost in costs_of_a_padded_batch(device, "sdpa")] == [0, 0]


def test_eager_attention_and_a_penalty_give_the_same_tokens():
    assert costs_of_a_padded_batch(CPU_DEVICE, "eager", repetition_penalty=1.5)


@on_both
def test_a_quantised_layer_takes_no_more_dispatches(device):
    model, prompt = pumice.torch.quantize(tiny_llama(3).to(device), bits=4), torch.arange(3, 8)[None]
    sequences, (cost,) = generate(model, prompt, 7)
    assert cost["plans"] == 0
    assert cost["dispatches"] <= 8 * 3 + 10
    # The same tokens, from all positions at once.
    assert torch.equal(model(sequences.to(device)).logits[:, 4:-1].argmax(-1).cpu(), sequences[:, 5:])
