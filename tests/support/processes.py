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


def run_python(*arguments, check=True, typed=None, **settings):
    """With only the given settings."""
    kept = {"PUMICE_CACHE_DIR", "PUMICE_TUNING_FILE", "PUMICE_SETTINGS_FILE"}
    environment = {
        name: value for name, value in os.environ.items() if name in kept or not name.startswith("PUMICE_")
    }
    environment |= {name: str(value) for name, value in settings.items()}
    result = subprocess.run(
        [sys.executable, *arguments],
        env=environment,
        input=typed,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0 or not check, result.stderr
    return result
