"""`pumice.torch.quantize`, against the gguf package's own rounding."""

import copy
import io

import gguf
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_model, save_model
from torch import nn

from harness import DEVICE, kernels_of, on_both
from pumice.torch import quantize


def rounded(weight, bits):
    kind = gguf.GGMLQuantizationType[f"Q{bits}_0"]
    padded = F.pad(weight.detach(), (0, -weight.shape[1] % 32)).numpy()
    return torch.from_numpy(gguf.dequantize(gguf.quantize(padded, kind), kind))[:, : weight.shape[1]]


def language_model():
    model = nn.Sequential(
        nn.Embedding(50, 40), nn.Linear(40, 64), nn.Tanh(), nn.Linear(64, 40), nn.Linear(40, 50)
    )
    model[4].weight = model[0].weight
    with torch.no_grad():
        model[1].weight[3] = 0
    return model


def with_rounded_weights(model, bits):
    model = copy.deepcopy(model)
    for weight in model.parameters():
        if weight.dim() == 2:
            weight.data = rounded(weight, bits)
    return model


@pytest.mark.parametrize(("bits", "moves_first"), [(4, True), (8, False), (8, True)])
@on_both
def test_results_and_gradients_are_those_of_the_rounded_weights(bits, moves_first, device):
    model, tokens = language_model(), torch.randint(50, (2, 9))
    reference = with_rounded_weights(model, bits)
    assert quantize(model.to(device) if moves_first else model, bits) is model
    model.to(device)
    assert model[4].weight_codes is model[0].weight_codes
    assert torch.equal(model[1].weight.cpu(), reference[1].weight)

    got, want = model(tokens.to(device)), reference(tokens)
    torch.testing.assert_close(got.cpu(), want, rtol=1e-5, atol=1e-5)
    for output in got, want:
        output.square().mean().backward()
    torch.testing.assert_close(model[1].bias.grad.cpu(), reference[1].bias.grad)


def test_it_follows_casts_and_autocast():
    model, tokens = quantize(language_model()).to(DEVICE), torch.arange(5, device=DEVICE)
    exact = model(tokens)
    with torch.autocast("pumice", torch.bfloat16):
        mixed = model(tokens)
    half = model.half()(tokens)
    assert (mixed.dtype, half.dtype, model[1].weight.dtype) == (torch.bfloat16, torch.float16, torch.float16)
    for output in mixed, half:
        assert (output - exact).norm() < 4 * torch.finfo(output.dtype).eps * exact.norm()


def test_it_is_saved_and_copied_packed(tmp_path):
    model, tokens = quantize(language_model()).to(DEVICE), torch.arange(5, device=DEVICE)
    assert model.state_dict()["3.weight_codes"].shape == (40, 2 * 18)
    loaded = quantize(language_model()).to(DEVICE)
    save_model(model, tmp_path / "model.safetensors")
    load_model(loaded, tmp_path / "model.safetensors")
    file = io.BytesIO()
    torch.save(model, file)
    file.seek(0)
    for other in loaded, copy.deepcopy(model), torch.load(file, weights_only=False):
        assert torch.equal(other(tokens), model(tokens))


def test_it_leaves_what_it_is_told_to_and_what_it_does_not_know():
    layers = {"head": nn.Linear(32, 4), "header": nn.Linear(32, 4), "narrow": nn.Linear(8, 4)}
    model = nn.ModuleDict({"body": nn.ModuleDict(layers), "attention": nn.MultiheadAttention(32, 2)})
    quantize(model, skip="head")
    assert [name for name in model.state_dict() if name.endswith("codes")] == ["body.header.weight_codes"]


def test_bad_input_is_named_and_changes_nothing():
    model = language_model()
    with pytest.raises(ValueError, match="bits must be 4 or 8, but is 3"):
        quantize(model, 3)
    with pytest.raises(ValueError, match="no module called 'lm_head'"):
        quantize(model, skip=["lm_head"])
    model[3].weight.data[1, 1] = torch.nan
    with pytest.raises(ValueError, match=r"3\.weight cannot be Q4_0"):
        quantize(model)
    assert type(model[1]) is nn.Linear

    quantize(model, skip=["3"])
    with pytest.raises(RuntimeError, match=r"0\.weight is Q4_0, which runs only on pumice"):
        model(torch.arange(3))
    with pytest.raises(RuntimeError, match=r"1\.weight takes 40 features"):
        model.to(DEVICE)[1](torch.ones(2, 41, device=DEVICE))


@on_both
def test_a_gated_mlp_takes_two_kernels_for_a_token(device):
    layers = nn.ModuleList([nn.Linear(64, 128), nn.Linear(64, 128), nn.Linear(128, 64)]).requires_grad_(False)
    reference, input = with_rounded_weights(layers, 4), torch.randn(1, 64)
    quantize(layers).to(device)

    def mlp(layers, x):
        gate, up, down = layers
        return down(F.silu(gate(x)) * up(x))

    placed = input.to(device)
    torch.testing.assert_close(mlp(layers, placed).cpu(), mlp(reference, input))
    assert len([kernel for kernel in kernels_of(lambda: mlp(layers, placed), device) if kernel != "map"]) == 2


def test_a_weight_stays_in_floats_if_one_that_it_is_tied_to_does():
    model = quantize(language_model(), skip=["4"])
    assert model[0].weight is model[4].weight


def test_an_embedding_of_one_row():
    layer = nn.Embedding(1, 32)
    want = rounded(layer.weight, 4).expand(3, -1)
    assert torch.equal(
        quantize(layer).to(DEVICE)(torch.zeros(3, dtype=torch.long, device=DEVICE)).cpu(), want
    )


@pytest.mark.parametrize(
    "write",
    [
        "weight.data += 1",
        "weight.data = weight * 2",
        "weight[0].zero_()",
        "nn.init.normal_(weight)",
        "weight[0] = 1",
    ],
)
def test_a_write_to_the_weight_is_not_lost_in_silence(write):
    weight = quantize(nn.Linear(32, 4)).to(DEVICE).weight
    weight.requires_grad = False
    assert type(weight + 1) is torch.Tensor
    with pytest.raises(RuntimeError, match="weight is Q4_0, so it cannot be changed"):
        exec(write)
