"""A small Llama, quantised as users of transformers do it."""

import sys
from types import SimpleNamespace

import gguf
import peft
import pytest
import torch
import torch.nn.functional as F
from transformers import AutoModelForCausalLM, BitsAndBytesConfig, LlamaConfig, LlamaForCausalLM
from transformers.integrations.gguf.utils import GgufExperts

from harness import CPU_DEVICE, DEVICE, VULKAN, on_each
from pumice.torch import quantize

on_both = on_each([CPU_DEVICE, pytest.param(VULKAN, marks=pytest.mark.conformance)])
SIZES = {"hidden_size": 256, "intermediate_size": 256, "num_attention_heads": 4, "num_key_value_heads": 2}
TOKENS = torch.randint(96, (2, 12), generator=torch.Generator().manual_seed(0))


def llama():
    return LlamaForCausalLM(
        LlamaConfig(vocab_size=96, num_hidden_layers=1, tie_word_embeddings=True, **SIZES)
    )


def write_gguf(path, formats):
    """With each of `formats` in turn, as llama.cpp mixes them."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name("small")
    writer.add_block_count(1)
    writer.add_vocab_size(96)
    writer.add_embedding_length(SIZES["hidden_size"])
    writer.add_feed_forward_length(SIZES["intermediate_size"])
    writer.add_head_count(SIZES["num_attention_heads"])
    writer.add_head_count_kv(SIZES["num_key_value_heads"])
    writer.add_token_list([f"t{number}" for number in range(96)])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 1)
    for number, (name, weight) in enumerate(llama().named_parameters()):
        kind = gguf.GGMLQuantizationType[formats[number % len(formats)] if weight.dim() == 2 else "F32"]
        stored = gguf.quantize(weight.detach().numpy(), kind)
        writer.add_tensor(names.get_name(name, (".weight",)), stored, raw_dtype=kind)
    for step in writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file:
        step()
    writer.close()


@on_both
def test_a_gguf_file_stays_packed(tmp_path, device):
    write_gguf(tmp_path / "small.gguf", ["Q4_0", "Q8_0", "Q5_1", "F16"])
    reference = AutoModelForCausalLM.from_pretrained(tmp_path, gguf_file="small.gguf")
    model = AutoModelForCausalLM.from_pretrained(tmp_path, gguf_file="small.gguf", device_map=device)
    assert reference.lm_head.weight.dtype == torch.float32
    assert model.lm_head.weight.dtype == model.model.layers[0].self_attn.k_proj.weight.dtype == torch.uint8
    assert model.lm_head.weight is model.model.embed_tokens.weight
    torch.testing.assert_close(model(TOKENS.to(device)).logits.cpu(), reference(TOKENS).logits)


def test_a_gguf_files_head_stays_tied_to_an_embedding_that_keeps_its_floats(tmp_path, monkeypatch):
    """As Gemma's does, which is a subclass."""
    write_gguf(tmp_path / "small.gguf", ["Q4_0"])
    reference = AutoModelForCausalLM.from_pretrained(tmp_path, gguf_file="small.gguf")
    layers = SimpleNamespace(**vars(torch.nn) | {"Embedding": type("Scaled", (torch.nn.Embedding,), {})})
    monkeypatch.setattr(sys.modules[LlamaForCausalLM.__module__], "nn", layers)
    model = AutoModelForCausalLM.from_pretrained(tmp_path, gguf_file="small.gguf", device_map=DEVICE)
    assert model.lm_head.weight.dtype == torch.float32
    torch.testing.assert_close(model(TOKENS.to(DEVICE)).logits.cpu(), reference(TOKENS).logits)


def test_a_gguf_file_that_was_cut_short_names_the_tensor(tmp_path):
    path = tmp_path / "small.gguf"
    write_gguf(path, ["Q4_0"])
    path.write_bytes(path.read_bytes()[:-10_000])
    with pytest.raises(
        ValueError, match=r"blk\.0\.ffn_down\.weight is not Q4_0: the file ends \d+ bytes before"
    ):
        AutoModelForCausalLM.from_pretrained(tmp_path, gguf_file="small.gguf", device_map=DEVICE)


@on_both
def test_packed_experts(device):
    from pumice.torch.quantized.transformers import _LAYERS

    kind = gguf.GGMLQuantizationType.Q8_0
    experts = _LAYERS[GgufExperts](3, 64, 32, kind, kind, F.silu)
    gate_up, down = (
        gguf.quantize(torch.randn(shape).numpy() / 8, kind) for shape in [(3, 64, 64), (3, 64, 32)]
    )
    experts.load_state_dict({"gate_up_proj": torch.from_numpy(gate_up), "down_proj": torch.from_numpy(down)})
    inputs = torch.randn(5, 64), torch.randint(3, (5, 2)), torch.rand(5, 2)
    gate_up, down = (torch.from_numpy(gguf.dequantize(codes, kind))[inputs[1]] for codes in (gate_up, down))
    gate, up = torch.einsum("tk,tenk->ten", inputs[0], gate_up).chunk(2, 2)
    want = torch.einsum("tek,tenk,te->tn", F.silu(gate) * up, down, inputs[2])
    torch.testing.assert_close(experts.to(device)(*(each.to(device) for each in inputs)).cpu(), want)


def lora_gradients(model):
    torch.manual_seed(1)
    model = peft.prepare_model_for_kbit_training(model)
    model = peft.get_peft_model(model, peft.LoraConfig(target_modules="all-linear")).train()
    adapters = [weight for weight in model.parameters() if weight.requires_grad]
    for weight in adapters:
        weight.data.copy_(torch.randn(weight.shape) / 16)
    tokens = TOKENS.to(model.device)
    model(tokens, labels=tokens).loss.backward()
    return torch.cat([weight.grad.cpu().flatten() for weight in adapters])


@on_both
def test_qlora_has_the_cpus_gradients(tmp_path, device):
    llama().save_pretrained(tmp_path)
    options = {"quantization_config": BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")}
    got, want = (
        lora_gradients(AutoModelForCausalLM.from_pretrained(tmp_path, device_map=place, **options))
        for place in (device, "cpu")
    )
    assert (got - want).norm() < 1e-5 * want.norm()


@pytest.mark.parametrize("option", ["load_in_4bit", "load_in_8bit"])
def test_bitsandbytes_models_go_to_the_device_unasked(tmp_path, option):
    reference = llama()
    reference.save_pretrained(tmp_path / "floats")
    config = BitsAndBytesConfig(**{option: True}, bnb_4bit_use_double_quant=True)
    model = AutoModelForCausalLM.from_pretrained(tmp_path / "floats", quantization_config=config)
    assert model.device == DEVICE
    logits, exact = model(TOKENS.to(DEVICE)).logits, reference(TOKENS).logits
    assert (logits.cpu() - exact).norm() < (0.25 if "4" in option else 0.03) * exact.norm()

    model.save_pretrained(tmp_path / "codes")
    assert torch.equal(
        AutoModelForCausalLM.from_pretrained(tmp_path / "codes")(TOKENS.to(DEVICE)).logits, logits
    )


def test_peft_adapts_what_quantize_made():
    model, reference = quantize(llama()).to(DEVICE), llama()
    for name, weight in reference.named_parameters():
        weight.data = getattr(model.get_submodule(name.removesuffix(".weight")), "weight").detach().cpu()  # noqa: B009
    got, want = lora_gradients(model), lora_gradients(reference)
    assert (got - want).norm() < 1e-5 * want.norm()
