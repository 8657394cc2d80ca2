"""Checks of Lightning, which `test_libraries.py` runs."""

import lightning
import lightning_fabric
import pytest
import pytorch_lightning
import torch

import pumice.torch  # noqa: F401

DEVICE = torch.device("pumice:0")
POINTS = torch.randn(16, 4, generator=torch.Generator().manual_seed(0))
CHOICES = [{}, {"accelerator": "gpu", "devices": [0]}, {"accelerator": "pumice", "devices": "1"}]
PRECISIONS = [
    ("32-true", torch.float32, 1e-5),
    ("16-mixed", torch.float16, 2**-8),
    ("bf16-mixed", torch.bfloat16, 2**-5),
]


def fit(package, **options):
    """Returns the trained weight, and where and in what dtype the products ran."""
    seen = set()

    class Model(package.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 1)

        def training_step(self, batch):
            guess = self.layer(batch)
            seen.add((guess.device, guess.dtype))
            # Small enough for the first scale of the loss, so that float16 skips no step.
            return (guess - batch[:, :1]).square().mean() / 16

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=1)

    torch.manual_seed(0)
    model = Model()
    trainer = package.Trainer(max_epochs=2, barebones=True, **options)
    trainer.fit(model, torch.utils.data.DataLoader(POINTS, batch_size=8))
    return model.layer.weight.detach().cpu(), seen


@pytest.mark.parametrize(("precision", "dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("choice", CHOICES, ids=str)
@pytest.mark.parametrize("package", [lightning, pytorch_lightning])
def test_the_trainer_follows_the_cpu(package, choice, precision, dtype, tolerance):
    expected, seen = fit(package, accelerator="cpu")
    assert seen == {(torch.device("cpu"), torch.float32)}
    weight, seen = fit(package, precision=precision, **choice)
    assert seen == {(DEVICE, dtype)}
    torch.testing.assert_close(weight, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(("precision", "dtype", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("package", [lightning, lightning_fabric])
def test_fabric_places_a_model(package, precision, dtype, tolerance):
    torch.manual_seed(0)
    layer, seen = torch.nn.Linear(4, 1), []
    expected = layer(POINTS).to(DEVICE)
    layer.register_forward_hook(lambda _, inputs, output: seen.append(output.dtype))
    fabric = package.Fabric(precision=precision)
    torch.testing.assert_close(
        fabric.setup(layer)(fabric.to_device(POINTS)), expected, rtol=0, atol=tolerance
    )
    assert seen == [dtype]


@pytest.mark.parametrize("devices", [2, [0, 0], "0,3", -2])
def test_missing_devices_are_named(devices):
    with pytest.raises(ValueError, match=r"different pumice devices out of \[0\], but got"):
        lightning.Trainer(devices=devices)


def test_running_out_is_recognised():
    with pytest.raises(torch.OutOfMemoryError) as caught:
        torch.ones(2**50, device=DEVICE)
    assert lightning.pytorch.utilities.memory.is_oom_error(caught.value)
