"""Checks of Ultralytics, which `test_libraries.py` runs. The model is untrained, so nothing is downloaded."""

import numpy as np
import pytest
import torch
import ultralytics
from PIL import Image
from ultralytics import YOLO
from ultralytics.utils.torch_utils import select_device

import pumice.torch

DEVICE = torch.device("pumice:0")
PICTURE = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)


def detector():
    torch.manual_seed(0)
    return YOLO("yolo11n.yaml")


@pytest.mark.parametrize("name", ["pumice", "pumice:0", DEVICE, 0, None])
def test_it_predicts_as_the_cpu_does(name):
    def predict(device):
        model, outputs = detector(), []
        model.model.model[-1].register_forward_hook(lambda _, inputs, output: outputs.append(output[0]))
        return model.predict(PICTURE, imgsz=64, conf=1e-4, device=device)[0].boxes.data, outputs[-1]

    (boxes, output), (_, expected) = predict(name), predict("cpu")
    assert (boxes.device, expected.device.type) == (DEVICE, "cpu")
    assert len(boxes) > 0
    torch.testing.assert_close(output.cpu(), expected)


@pytest.mark.parametrize(
    ("name", "message"), [("pumice:7", "pumice:7"), ("pumice:0,1", "Expected one device")]
)
def test_a_bad_device_is_named(name, message):
    with pytest.raises(Exception, match=message):
        select_device(name)


def test_its_timers_wait():
    with ultralytics.utils.ops.Profile(device=DEVICE):
        before = pumice.stats()["dispatches"]
        _kept = torch.ones(4, device=DEVICE).exp()
    assert pumice.stats()["dispatches"] > before


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Returns the trainer. The two stand-ins keep it from downloading a font and a trained model."""
    monkeypatch.setattr("ultralytics.data.utils.check_font", lambda _: None)
    monkeypatch.setattr("ultralytics.engine.trainer.check_amp", lambda _: True)
    for folder in "images", "labels":
        (tmp_path / folder).mkdir()
    for index in range(4):
        Image.fromarray(np.roll(PICTURE, index)).save(tmp_path / "images" / f"{index}.png")
        (tmp_path / "labels" / f"{index}.txt").write_text("0 0.5 0.5 0.6 0.6")
    data = tmp_path / "data.yaml"
    data.write_text(f"path: {tmp_path}\ntrain: images\nval: images\nnames: [thing]")

    def run(**options):
        model = detector()
        model.train(
            data=data, epochs=1, imgsz=64, batch=4, workers=0, plots=False, project=tmp_path, **options
        )
        return model.trainer

    return run


def test_it_trains_as_the_cpu_does(train):
    expected, trainer = train(device="cpu", amp=False), train(device="pumice", amp=False)
    assert next(trainer.model.parameters()).device == DEVICE
    torch.testing.assert_close(trainer.tloss, expected.tloss, check_device=False, rtol=1e-3, atol=0)


def test_float16_training_scales_the_loss(train):
    trainer = train(device="pumice")
    assert trainer.scaler.is_enabled()
    assert trainer.scaler._scale.device == DEVICE
