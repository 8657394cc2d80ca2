"""bitsandbytes, torchao and optimum-quanto on the device, against their own results on PyTorch's CPU."""

import copy
from functools import partial
from types import SimpleNamespace

import bitsandbytes as bnb
import pytest
import torch
import torch.nn.functional as F
from bitsandbytes import functional
from optimum import quanto
from optimum.quanto.library.extensions.cpp import ext as quantos_extension
from torch import nn
from torchao import quantization as ao

from harness import CPU_DEVICE, DEVICE, VULKAN, counting, on_each

on_both = on_each([CPU_DEVICE, pytest.param(VULKAN, marks=pytest.mark.conformance)])
ROWS = DEPTH = 1024


@pytest.fixture(autouse=True)
def _references_compile_nothing(monkeypatch):
    """On the CPU, bitsandbytes and quanto would each spend minutes in a C++ compiler."""
    unpack = partial(torch.ops.quanto.unpack.default._op_dk, torch._C.DispatchKey.CompositeExplicitAutograd)
    monkeypatch.setattr(quantos_extension, "_lib", SimpleNamespace(unpack=unpack))
    with torch.compiler.set_stance("force_eager"):
        yield


def assert_near(got, want, tolerance=1e-5):
    assert got.dtype == want.dtype
    assert (got.cpu().double() - want.double()).norm() <= tolerance * want.double().norm()


def output_and_gradient(layer, input):
    leaf = input.clone().requires_grad_()
    output = layer(leaf)
    return output.detach(), *torch.autograd.grad(output, leaf, output.detach())


def assert_stays_packed(work, device):
    """Once written out and read back, even 16-bit weights would move more than this."""
    with counting(device) as counted:
        _kept = work()
    assert counted["bytes_moved"] < 4 * ROWS * DEPTH


@pytest.mark.parametrize(
    ("kind", "nested", "storage", "depth"),
    [
        ("nf4", True, torch.uint8, 512),
        ("fp4", False, torch.bfloat16, 128),
        ("nf4", True, torch.uint8, 80),
        ("nf4", False, torch.uint8, 33),
    ],
)
@on_both
def test_linear4bit(kind, nested, storage, depth, device):
    options = {"quant_type": kind, "compress_statistics": nested, "quant_storage": storage}
    layer = bnb.nn.Linear4bit(depth, 45, compute_dtype=torch.float32, **options)
    theirs = functional.dequantize_4bit(*functional.quantize_4bit(layer.weight.data, **options))
    layer.to(device)
    state = functional.QuantState.from_dict(layer.weight.quant_state.as_dict(packed=True), "cpu")
    weight = functional.dequantize_4bit(layer.weight.data.cpu(), state)
    # bitsandbytes' kernel for the CPU rounds the scales' own codes more roughly than its others.
    assert_near(weight, theirs, 1e-2 if nested else 0)
    for samples in 1, 20:
        input = torch.randn(2, samples, depth)
        got = output_and_gradient(layer, input.to(device))
        want = output_and_gradient(lambda x: F.linear(x, weight, layer.bias.cpu()), input)
        for pair in zip(got, want, strict=True):
            assert_near(*pair)


@on_both
def test_linear4bit_stays_packed_in_both_directions(device):
    layer = bnb.nn.Linear4bit(DEPTH, ROWS, compute_dtype=torch.float32, quant_type="nf4").to(device)
    input = torch.randn(6, DEPTH).to(device)
    assert_stays_packed(lambda: output_and_gradient(layer, input), device)


@pytest.mark.parametrize("threshold", [0, 3])
@on_both
def test_linear8bit(threshold, device):
    layer = bnb.nn.Linear8bitLt(128, 40, has_fp16_weights=False, threshold=threshold).eval()
    reference, input = copy.deepcopy(layer).to("cpu"), torch.randn(9, 128).half()
    input[2, 5] = 40
    got = output_and_gradient(layer.to(device), input.to(device))
    for pair in zip(got, output_and_gradient(reference, input), strict=True):
        # The CPU rounds to float16 on the way to a code, and so is sometimes one off.
        assert_near(*pair, 5e-3)


@pytest.mark.parametrize("name", ["AdamW8bit", "PagedAdamW8bit", "Lion8bit", "AdEMAMix8bit", "AdamW32bit"])
@on_both
@pytest.mark.filterwarnings("ignore:Paged optimizers")
def test_optimizers(name, device):
    start, gradients = torch.randn(65, 70), torch.randn(4, 65, 70)

    def change_on(place):
        weight = nn.Parameter(start.clone().to(place))
        optimizer = getattr(bnb.optim, name)([weight], lr=1e-2)
        for gradient in gradients:
            weight.grad = gradient.to(place)
            optimizer.step()
        assert optimizer.state[weight]["state1"].dtype == (torch.uint8 if "8bit" in name else torch.float32)
        return weight.detach().cpu() - start

    assert_near(change_on(device), change_on("cpu"), 2e-2 if "8bit" in name else 1e-5)


@pytest.mark.parametrize(
    "config",
    [
        ao.Int8WeightOnlyConfig(),
        ao.Int8WeightOnlyConfig(granularity=ao.PerGroup(64)),
        ao.Int8DynamicActivationInt8WeightConfig(),
        ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(32)),
        ao.Float8WeightOnlyConfig(),
    ],
    ids=["int8", "int8-groups", "int8-activations", "intx", "float8"],
)
@on_both
def test_torchao(config, device):
    reference, input = nn.Linear(DEPTH, ROWS), torch.randn(6, DEPTH)
    layer = copy.deepcopy(reference).to(device)
    for each in reference, layer:
        ao.quantize_(each, config)
    placed = input.to(device)
    with torch.no_grad():
        assert_near(layer(placed), reference(input))
        assert_stays_packed(lambda: layer(placed), device)
    if not isinstance(config, ao.Int8DynamicActivationInt8WeightConfig):
        assert_near(output_and_gradient(layer, placed)[1], output_and_gradient(reference, input)[1])
        assert_stays_packed(lambda: output_and_gradient(layer, placed), device)


@pytest.mark.parametrize("packing", ["plain", "tile_packed_to_4d"])
@on_both
def test_torchao_int4(packing, device):
    """It has none for the CPU. But weights that lie on 16 even levels must come through whole."""
    levels = torch.randint(16, (ROWS, DEPTH // 128, 128))
    levels[..., :2] = torch.tensor([0, 15])
    layer = nn.Linear(DEPTH, ROWS, dtype=torch.bfloat16)
    layer.weight.data = ((levels - torch.randint(16, (ROWS, DEPTH // 128, 1))) / 64).flatten(1).bfloat16()
    input = torch.randn(6, DEPTH).bfloat16()
    want, placed = output_and_gradient(layer, input), input.to(device)
    ao.quantize_(layer.to(device), ao.Int4WeightOnlyConfig(int4_packing_format=packing))
    assert type(layer.weight).__name__.startswith("Int4")
    for pair in zip(output_and_gradient(layer, placed), want, strict=True):
        assert_near(*pair, 2**-8)
    assert_stays_packed(lambda: output_and_gradient(layer, placed), device)


@pytest.mark.parametrize("weights", ["qint2", "qint4", "qint8", "qfloat8"])
@on_both
def test_quanto(weights, device):
    reference, input = nn.Sequential(nn.Linear(DEPTH, ROWS)).requires_grad_(False), torch.randn(6, DEPTH)
    model = copy.deepcopy(reference).to(device)
    for each in reference, model:
        quanto.quantize(each, weights=getattr(quanto, weights))
        quanto.freeze(each)
        each.requires_grad_(False)
    placed = input.to(device)
    for pair in zip(output_and_gradient(model, placed), output_and_gradient(reference, input), strict=True):
        assert_near(*pair)
    assert_stays_packed(lambda: output_and_gradient(model, placed), device)


def test_an_input_that_is_too_narrow_is_refused():
    model = nn.Sequential(nn.Linear(256, 64)).to(DEVICE)
    quanto.quantize(model, weights=quanto.qint8)
    quanto.freeze(model)
    with pytest.raises(RuntimeError, match="takes 256 features"):
        model(torch.ones(1, 5, device=DEVICE))


def test_damaged_nf4_is_refused():
    codes, state = functional.quantize_4bit(torch.randn(8, 64, device=DEVICE), quant_type="nf4")
    with pytest.raises(
        ValueError, match=r"\(8, 64\) is not nf4 .* needs 256 bytes and 8 scales, but has 250"
    ):
        bnb.matmul_4bit(torch.ones(1, 64, device=DEVICE), codes[:250], state)
