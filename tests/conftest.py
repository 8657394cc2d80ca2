"""Every test runs with no CPU fallback, on poisoned memory and under the validation layer."""

import os
import sys
from pathlib import Path

import pytest

from coverage_table import CoverageTable
from pumice import _core, parts

# Settings are read at first use, so this is early enough. Each profile becomes a device of its own.
os.environ.setdefault("PUMICE_STRICT", "1")
os.environ.update(
    PUMICE_POISON="1",
    PUMICE_VALIDATE="1",
    PUMICE_TUNING_FILE=str(Path(__file__).with_name("no-such-tuning.json")),
    PUMICE_SETTINGS_FILE=str(Path(__file__).with_name("no-such-settings.json")),
    PUMICE_EMULATE=",".join(["native", *_core.emulation_profiles()]),
)

pytest.register_assert_rewrite("harness", "memory_checks", "onnx_models", "onnx_node_cases")


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="a folder with MNIST and CIFAR-10, for the conformance checks")
    parser.addoption("--samples", type=int, default=4, help="of each operator, in the conformance checks")


def pytest_configure(config):
    config.pluginmanager.register(CoverageTable(config))


@pytest.fixture(autouse=True)
def _silent_validation_layer():
    import torch

    import pumice.torch

    torch.manual_seed(0)
    pumice.reset_stats()
    yield
    assert pumice.stats()["validation_errors"] == 0


@pytest.fixture(scope="session")
def provider_library():
    # Of the environments that ./dev makes, only conda's has ONNX Runtime's headers.
    if not parts.onnx_provider() and not Path(sys.prefix, "conda-meta").exists():
        pytest.skip("this build has no ONNX Runtime provider")
    return parts.onnx_provider()
