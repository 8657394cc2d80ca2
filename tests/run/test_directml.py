"""The layers of the stand-in for torch-directml, against Transformers' own on PyTorch's CPU."""

import copy

import pytest
import torch
import transformers

from harness import DEVICE, on_both
from pumice.run.stand_ins import torch_directml

WIDTH, HEADS = 32, 4


def model_of(family, **options):
    sizes = {"vocab_size": 8, "hidden_size": WIDTH, "intermediate_size": 48, "num_attention_heads": HEADS}
    tokens = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"])
    config = transformers.AutoConfig.for_model(family, num_hidden_layers=1, **sizes, **tokens, **options)
    model = transformers.AutoModel.from_config(config).requires_grad_(False)
    for weight in model.parameters():
        weight.normal_(std=WIDTH**-0.5)
    return model


def weights_and_biases(*layers):
    return [layer.weight for layer in layers] + [layer.bias for layer in layers]


def assert_matches(actual, expected, device):
    assert actual.device == device
    torch.testing.assert_close(actual.cpu(), expected)


@on_both
@pytest.mark.parametrize(
    ("function", "family", "layers"),
    [
        ("mlp_llama", "llama", ["gate_proj", "up_proj", "down_proj"]),
        ("mlp_phi2", "phi", ["fc1", "fc2"]),
        ("mlp_phi", "phi", ["fc1", "fc2"]),
        ("mlp_phi3", "phi3", ["gate_up_proj", "down_proj"]),
        ("mlp_phi", "phi3", ["gate_up_proj", "down_proj"]),
    ],
)
def test_an_mlp_is_its_models(function, family, layers, device):
    mlp, x = model_of(family, mlp_bias=True).layers[0].mlp, torch.randn(2, 3, WIDTH)
    expected = mlp(x)
    weights = weights_and_biases(*map(mlp.to(device).get_submodule, layers))
    assert_matches(getattr(torch_directml, function)(x.to(device), *weights), expected, device)


@on_both
def test_rmsnorm_is_llamas(device):
    norm, x = model_of("llama", rms_norm_eps=0.1).norm, torch.randn(2, 3, WIDTH)
    assert_matches(torch_directml.rmsnorm(x.to(device), norm.weight.to(device), 0.1), norm(x), device)


@on_both
@pytest.mark.parametrize(("family", "output"), [("llama", "o_proj"), ("phi", "dense")])
def test_attention_in_steps_is_the_models_at_once(family, output, device):
    """Phi turns only half of each head."""
    model, x = model_of(family), torch.randn(2, 7, WIDTH)
    tables = model.rotary_emb(x, torch.arange(7)[None])
    expected, _ = model.layers[0].self_attn(x, position_embeddings=tables, attention_mask=None)

    layer = copy.deepcopy(model.layers[0].self_attn).to(device)
    cos, sin = (table[None].to(device) for table in tables)
    causal = torch.ones(1, HEADS, 7, 7, dtype=torch.int32, device=device).tril()
    past = [None, None]
    for start, end in (0, 3), (3, 4), (4, 7):
        piece = x[:, start:end].to(device)
        heads = [
            part(piece).unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in (layer.q_proj, layer.k_proj)
        ]
        turned = torch_directml.apply_rotary_position_emb(*heads, cos, sin, start, end - start, cos.size(-1))
        query, key = (head.transpose(1, 2).flatten(2) for head in turned)
        mask = causal[:, :, start:end, :end] if end - start > 1 else None
        mixed, *past = torch_directml.multi_head_attention(
            query, key, layer.v_proj(piece), WIDTH, HEADS, *past, mask
        )
        assert_matches(layer.get_submodule(output)(mixed), expected[:, start:end], device)


def test_bad_arguments_are_named():
    x, table = torch.ones(1, 2, 8, device=DEVICE), torch.ones(1, 1, 4, 8, device=DEVICE)
    with pytest.raises(ValueError, match=r"width 8 that 3 heads share equally, but got widths \[8, 8, 8\]"):
        torch_directml.multi_head_attention(x, x, x, 8, 3, None, None)
    with pytest.raises(ValueError, match="both past_key and past_value"):
        torch_directml.multi_head_attention(x, x, x, 8, 1, table, None)
    with pytest.raises(TypeError, match=r"mask of integers, but got torch\.float32"):
        torch_directml.multi_head_attention(x, x, x, 8, 1, None, None, x)
    with pytest.raises(IndexError, match="for 4 positions, but was asked for 3 to 4"):
        torch_directml.apply_rotary_position_emb(x[None], x[None], table, table, 3, 2, 8)
    with pytest.raises(ValueError, match="even embed_dim, but got 7"):
        torch_directml.apply_rotary_position_emb(x[None], x[None], table, table, 0, 2, 7)
