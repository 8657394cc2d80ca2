import gzip

import numpy as np
import pytest

from harness import ROOT, alone, final_accuracy, on_both, run_process


@on_both
def test_the_demo_learns_its_digits(device):
    assert final_accuracy("digits.py", **alone(device)) >= 95


def test_the_mlp_learns_from_idx_files(tmp_path):
    labels = np.arange(320, dtype=np.uint8) % 10
    images = (np.arange(784) // 78 == labels[:, None]).astype(np.uint8) * 255
    for part in ["train", "t10k"]:
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(16) + images.tobytes()))
        (tmp_path / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(8) + labels.tobytes()))
    assert final_accuracy("mnist_mlp.py", "--data", tmp_path, "--epochs", 2) == 100


def test_resnet50_trains_from_a_sample_file(tmp_path):
    # Every label is the same, so a few steps are enough to learn it.
    images, labels = (
        np.random.default_rng(0).integers(256, size=(17, 32, 32, 3), dtype=np.uint8),
        np.full(17, 3),
    )
    np.savez(
        tmp_path / "cifar10-sample.npz", x_train=images, y_train=labels, x_test=images[:4], y_test=labels[:4]
    )
    assert (
        final_accuracy("resnet50_cifar10.py", "--data", tmp_path, "--image-size", 32, "--batch-size", 4)
        == 100
    )


@pytest.mark.conformance
def test_the_chat_gives_the_cpus_answers():
    def chat(device):
        options = ["--device", device, "--dtype", "float32", "--temperature", "0", "--max-new-tokens", "12"]
        questions = "What is the capital of France?\n\nAnd of Italy?\n"
        return run_process(ROOT / "examples" / "chat.py", *options, typed=questions, PUMICE_STRICT=1)

    result = chat("pumice")
    assert "on pumice:0" in result.stderr
    assert result.stdout == chat("cpu").stdout
    assert "Rome" in result.stdout
