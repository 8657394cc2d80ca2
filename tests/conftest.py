"""Every test runs with no fallback, on poisoned memory and, on Vulkan, under the validation layer."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from coverage_table import USUAL_SAMPLES, CoverageTable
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
    parser.addoption(
        "--first",
        choices=["cpu", "vulkan"],
        default="cpu",
        help="the back end that is pumice:0, on which the front ends' tests run (default: %(default)s)",
    )
    parser.addoption("--data", type=Path, help="a folder with MNIST and CIFAR-10, for the conformance checks")
    parser.addoption(
        "--samples", type=int, default=USUAL_SAMPLES, help="of each operator, in the conformance checks"
    )


def vulkan_index():
    """Of the Vulkan device that the user chose, or else the best. Asking here would fix the settings."""
    source = "from pumice.devices import *; print(usable_vulkan(in_use())[0].index)"
    answer = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, check=False)
    if answer.returncode != 0:
        raise pytest.UsageError(f"the tests need a Vulkan device. See `pumice devices`.\n{answer.stderr}")
    return answer.stdout.split()[-1]


def pytest_configure(config):
    vulkan = vulkan_index()
    os.environ["PUMICE_DEVICE"] = f"cpu,{vulkan}" if config.getoption("--first") == "cpu" else f"{vulkan},cpu"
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
