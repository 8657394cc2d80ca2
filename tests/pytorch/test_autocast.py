import pytest
import torch
import torch.nn.functional as F

from harness import DEVICE, DEVICES, DISTINCT_DEVICES, alone, on_each, run_script


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_each_kind_of_operator_takes_its_dtype(dtype):
    x = torch.randn(4, 4, device=DEVICE)
    with torch.autocast("pumice", dtype):
        narrow = x @ x
        assert narrow.dtype == narrow.relu().dtype == narrow.sum(dtype=dtype).dtype == dtype
        widened = (
            narrow.softmax(0),
            narrow.exp(),
            narrow.norm(),
            F.layer_norm(narrow, [4]),
            narrow.addcmul(narrow, x),
        )
        assert {tensor.dtype for tensor in widened} == {torch.float32}
        assert (x.double() @ x.double()).dtype == torch.float64
        with torch.autocast("pumice", enabled=False):
            assert (x @ x).dtype == torch.float32


def test_gradients_match_the_cpu_under_its_autocast():
    def gradients(device):
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Linear(12, 16), torch.nn.ReLU(), torch.nn.Linear(16, 4)).to(
            device
        )
        with torch.autocast(torch.device(device).type, torch.bfloat16):
            loss = model(torch.randn(8, 12).to(device)).float().square().mean()
        return [gradient.cpu() for gradient in torch.autograd.grad(loss, list(model.parameters()))]

    for got, want in zip(gradients(DEVICE), gradients("cpu"), strict=True):
        assert got.dtype == torch.float32
        torch.testing.assert_close(got.bfloat16(), want.bfloat16())


def test_a_loss_that_would_overflow_is_refused():
    x = torch.rand(4, device=DEVICE)
    with torch.autocast("pumice"), pytest.raises(RuntimeError, match="binary_cross_entropy_with_logits"):
        F.binary_cross_entropy(x, x)


@on_each(DISTINCT_DEVICES)
def test_the_scaler_skips_overflows_and_grows_as_on_the_cpu(device):
    def history(device):
        weights = [torch.ones(size, device=device, requires_grad=True) for size in (5, 1024, 8)]
        optimizer = torch.optim.SGD(weights, lr=0.5)
        scaler = torch.amp.GradScaler(torch.device(device).type, init_scale=4, growth_interval=2)
        scales = []
        for factor in 1, 1, torch.inf, 1, torch.nan, 1, 1:
            optimizer.zero_grad()
            scaler.scale(weights[0].sum() + weights[1][700] * factor + weights[2].sum()).backward()
            scaler.step(optimizer)
            scaler.update()
            scales.append(scaler.get_scale())
        return scales, [weight.tolist() for weight in weights]

    assert history(device) == history("cpu")


@pytest.mark.parametrize(("card", "is_slow"), [("rx7900", True), ("rx9070", False)])
def test_bfloat16_gets_one_word_of_advice_where_float16_is_much_faster(card, is_slow):
    script = """
        x = torch.ones(4, 4, device="pumice")
        with torch.autocast("pumice", torch.bfloat16):
            assert (x @ x @ x).dtype == torch.bfloat16
        print(torch.pumice.is_bf16_supported(), torch.pumice.is_bf16_supported(including_emulation=False))
    """
    result = run_script(script, **alone(DEVICES[card]))
    assert result.stdout.split() == ["True", str(not is_slow)]
    assert result.stderr.count("autocast to torch.float16") == is_slow
