"""Runs the checks on one device, in another process, so that a driver's crash is only a failed check."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass

from pumice.devices import DeviceInfo, discovered, usable_vulkan
from pumice.setup.checks import CHECKS

PATIENCE_SECONDS = 180
# With `-m`, a user's random.py in the working folder would be imported.
_RUN_CHECKS = "import sys; sys.path = [*filter(None, sys.path)]; import pumice.setup.checks as c; c.main()"


@dataclass(frozen=True)
class Outcome:
    name: str
    passed: bool
    detail: str

    def __str__(self) -> str:
        return f"{'ok' if self.passed else 'FAILED':<7}{self.name}{': ' if self.detail else ''}{self.detail}"


def try_out(device: DeviceInfo) -> list[Outcome]:
    """Stops at a check that ends the process."""
    # If the CPU stood alone, PUMICE_EMULATE would put a Vulkan device in its place.
    listed = [device] if device.is_vulkan else [device, *usable_vulkan(discovered())[:1]]
    with subprocess.Popen(
        [sys.executable, "-c", _RUN_CHECKS],
        env=os.environ | {"PUMICE_DEVICE": ",".join(str(each.index) for each in listed)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
    ) as process:
        try:
            output, errors = process.communicate(timeout=PATIENCE_SECONDS)
            ending = " ".join(
                [f"its process ended with status {process.returncode}.", *errors.splitlines()[-1:]]
            )
        except subprocess.TimeoutExpired:
            process.kill()
            output, ending = process.communicate()[0], f"it had not ended after {PATIENCE_SECONDS} s"
    # Drivers print things too.
    outcomes = [Outcome(**json.loads(line)) for line in output.splitlines() if line.startswith('{"name"')]
    return outcomes + [Outcome(name, False, ending) for name in list(CHECKS)[len(outcomes) :][:1]]
