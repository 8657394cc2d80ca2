"""The pages that a reader follows, command by command."""

import re
import subprocess

import pytest

from harness import BUILD, DEVICE, OFFLINE, alone, on_either
from manual import assert_as_shown, follow

STRICT = {"PUMICE_STRICT": 1}


@on_either
def test_training_an_image_model(tmp_path, device):
    outputs = follow("tutorials/images.md", tmp_path, **alone(device) | STRICT)
    assert_as_shown(outputs)
    assert all(float(re.search(r"accuracy (.*)%", text)[1]) >= 95 for text in outputs[0])


def test_the_language_models_steps_run(beside_a_tiny_model):
    follow("tutorials/language.md", beside_a_tiny_model, **alone(DEVICE) | STRICT | OFFLINE)
    assert (beside_a_tiny_model / "adapters" / "adapter_model.safetensors").is_file()


@pytest.mark.conformance
def test_the_language_model_answers_and_learns(tmp_path):
    assert_as_shown(follow("tutorials/language.md", tmp_path, **alone(DEVICE) | STRICT))


def test_shipping_an_application(tmp_path):
    installed = tmp_path / "pumice-0"
    for component in "library", "carried":
        subprocess.run(
            ["cmake", "--install", BUILD, "--component", component, "--prefix", installed], check=True
        )
    assert_as_shown(follow("tutorials/application.md", tmp_path, ARCHIVE=installed, **alone(DEVICE) | STRICT))


def test_the_walkthrough_shows_real_output(tmp_path):
    assert_as_shown(follow("walkthrough.md", tmp_path))
