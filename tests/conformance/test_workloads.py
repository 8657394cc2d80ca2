"""The reference workloads, at their full length, on the data that `--data` names, and beside the peers."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torchvision.models import resnet50

import pumice
from harness import DEVICE, final_accuracy, run_process
from image_data import cifar10
from pumice.bench.sides import PEERS
from resnet50_cifar10 import optimizer_for, prepare
from resnet_checks import assert_step_matches_cpu

pytestmark = pytest.mark.conformance


@pytest.fixture(autouse=True)
def _no_fallbacks():
    yield
    assert pumice.stats()["fallbacks"] == 0


@pytest.fixture
def data(request):
    """Whatever is missing from it is downloaded."""
    return request.config.getoption("--data") or Path("data")


@pytest.mark.parametrize(("size", "steps", "checked"), [(32, 100, {0, 10, 50, 99}), (224, 3, {0, 2})])
def test_resnet50_steps_match_the_cpu_throughout_training(data, size, steps, checked):
    images, labels = cifar10(data, train=True)
    model = resnet50(num_classes=10).to(DEVICE)
    optimizer = optimizer_for(model)
    for step, chosen in enumerate(torch.randperm(len(labels)).split(32)[:steps]):
        batch = prepare(images[chosen], size)
        if step in checked:
            print(
                f"{size} pixels, step {step}: {assert_step_matches_cpu(model, batch, labels[chosen], DEVICE)}"
            )
        optimizer.zero_grad()
        F.cross_entropy(model(batch.to(DEVICE)), labels[chosen].to(DEVICE)).backward()
        optimizer.step()
    assert all(parameter.isfinite().all() for parameter in model.parameters())


def test_the_mlp_reaches_its_published_accuracy(data):
    accuracy = final_accuracy("mnist_mlp.py", "--data", data)
    print(f"test accuracy {accuracy}%")
    assert accuracy >= 97.3


@pytest.mark.parametrize(
    ("peer", "workloads"),
    [
        ("compile", "conv-call mlp-adam attention"),
        ("openvino", "conv-call vit-infer bert-infer"),
        ("onnx-cpu", "mobilenetv3-infer"),
        ("cpu", "mobilenetv3-train vit-train bert-train keras-mlp-sgd"),
    ],
)
def test_the_benchmark_gets_the_right_results_from_both_sides(peer, workloads, tmp_path):
    for package in PEERS[peer].packages:
        # Not imported, because OpenVINO would report that to its makers.
        if not find_spec(package):
            pytest.skip(f"{package} is not installed")
    report = tmp_path / "report.json"
    command = f"-m pumice bench {workloads} --size tiny --no-peaks --against {peer} --json"
    run_process(*command.split(), report, KERAS_HOME=tmp_path)
    comparisons = json.loads(report.read_text())["comparisons"]
    assert {outcome["status"] for each in comparisons for outcome in each["outcomes"]} == {"ok"}
