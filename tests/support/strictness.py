"""Every test runs with no fallback, on poisoned memory and, on Vulkan, under the validation layer."""

import os
from pathlib import Path

import pytest

from processes import run_python

# Settings are read at first use, so this is early enough.
os.environ.setdefault("PUMICE_STRICT", "1")
os.environ.update(
    PUMICE_POISON="1",
    PUMICE_TUNING_FILE=str(Path(__file__).with_name("no-such-tuning.json")),
    PUMICE_SETTINGS_FILE=str(Path(__file__).with_name("no-such-settings.json")),
)


def add_options(parser):
    parser.addoption(
        "--first",
        choices=["cpu", "vulkan"],
        default="cpu",
        help="the back end that is device 0, on which the front ends' tests run (default: %(default)s)",
    )
    parser.addoption("--no-validation", action="store_true", help="for a system that lacks Vulkan's layer")
    parser.addoption("--data", type=Path, help="a folder with MNIST and CIFAR-10, for the conformance checks")


def _vulkan_index():
    """Of the Vulkan device that the user chose, or else the best. Asking here would fix the settings."""
    source = "from pumice.devices import *; print(usable_vulkan(in_use())[0].index)"
    chosen = os.environ.get("PUMICE_DEVICE", "")
    answer = run_python("-c", source, check=False, PUMICE_DEVICE=chosen, PUMICE_EMULATE="native")
    if answer.returncode != 0:
        raise pytest.UsageError(f"the tests need a Vulkan device. See `pumice devices`.\n{answer.stderr}")
    return answer.stdout.split()[-1]


def use_both_back_ends(config):
    os.environ["PUMICE_VALIDATE"] = "0" if config.getoption("--no-validation") else "1"
    vulkan = _vulkan_index()
    os.environ["PUMICE_DEVICE"] = f"cpu,{vulkan}" if config.getoption("--first") == "cpu" else f"{vulkan},cpu"
