"""Starts other Pythons. It imports no framework."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SUPPORT = Path(__file__).parent
SCRIPTS = ROOT / "tests" / "scripts"
NO_DRIVER = {
    "VK_DRIVER_FILES": ROOT / "tests" / "no-such-driver.json",
    "VK_ADD_DRIVER_FILES": "",
    "PUMICE_DEVICE": "",
}
"""Settings that leave a process with a Vulkan loader that finds nothing."""


def environment_with(settings):
    """This process's, but of Pumice's settings only those given and the places of its files."""
    kept = {"PUMICE_CACHE_DIR", "PUMICE_TUNING_FILE", "PUMICE_SETTINGS_FILE"}
    environment = {
        name: value for name, value in os.environ.items() if name in kept or not name.startswith("PUMICE_")
    }
    return environment | {name: str(value) for name, value in settings.items()}


def run_python(*arguments, check=True, typed=None, **settings):
    """With only the given settings."""
    result = subprocess.run(
        [sys.executable, *arguments],
        env=environment_with(settings),
        input=typed,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0 or not check, result.stderr
    return result
