"""Quantised layers in diffusers, which the environment need not have."""

import gguf
import pytest
import torch

from harness import DEVICE, counting, on_both

pytestmark = pytest.mark.conformance


@pytest.fixture
def diffusers():
    return pytest.importorskip("diffusers")


@on_both
def test_a_gguf_layer_stays_packed(diffusers, device):
    from diffusers.quantizers.gguf.utils import GGUFLinear, GGUFParameter

    kind = gguf.GGMLQuantizationType.Q5_1
    codes = gguf.quantize(torch.randn(512, 512).numpy() / 16, kind)
    layer = GGUFLinear(512, 512, bias=True, compute_dtype=torch.float32)
    layer.weight = GGUFParameter(torch.from_numpy(codes), quant_type=kind)
    input = torch.randn(2, 9, 512)
    want = input @ torch.from_numpy(gguf.dequantize(codes, kind)).t() + layer.bias
    layer, input = layer.to(device), input.to(device)
    with counting(device) as counted:
        got = layer(input)
    torch.testing.assert_close(got.cpu(), want)
    assert counted["bytes_moved"] < 2 * 512 * 512


@pytest.mark.parametrize(("option", "tolerance"), [("load_in_4bit", 0.2), ("load_in_8bit", 0.02)])
def test_a_model_loads_through_bitsandbytes(diffusers, tmp_path, option, tolerance):
    kind = diffusers.DiTTransformer2DModel
    reference = kind(num_attention_heads=2, attention_head_dim=32, num_layers=1, sample_size=8).eval()
    reference.save_pretrained(tmp_path)
    config = diffusers.BitsAndBytesConfig(**{option: True})
    model = kind.from_pretrained(tmp_path, quantization_config=config, torch_dtype=torch.float32)
    assert model.device == DEVICE
    assert model.proj_out_1.weight.element_size() == 1
    inputs = torch.randn(2, 4, 8, 8), torch.tensor([5, 500]), torch.tensor([1, 2])
    got, want = model(*(each.to(DEVICE) for each in inputs)).sample.cpu(), reference(*inputs).sample
    assert (got - want).norm() < tolerance * want.norm()
