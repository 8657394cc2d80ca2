"""What a bug report needs, as plain text. A part that fails says why, and the rest still print."""

import dataclasses
import os
import platform
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path

from pumice import _core, parts
from pumice.devices import discovered, in_use, usable_vulkan
from pumice.setup.advice import distribution
from pumice.setup.trial import try_out

_PACKAGES = ("numpy", "torch", "keras", "onnxruntime")
_VARIABLES = ("PUMICE_", "VK_", "MESA_", "RADV_", "LP_", "MVK_", "KERAS_BACKEND")


def _system() -> Iterator[str]:
    yield f"Pumice {_core.version}, {parts.describe()}"
    yield f"{platform.platform()} {distribution().get('PRETTY_NAME', '')}".strip()
    yield f"{platform.machine()}, {os.cpu_count()} cores, with {', '.join(_core.instruction_sets())}"
    yield f"Python {platform.python_version()}"
    for package in _PACKAGES:
        try:
            yield f"{package} {metadata.version(package)}"
        except metadata.PackageNotFoundError:
            yield f"{package} is not installed"


def _environment() -> Iterator[str]:
    return (f"{name}={value}" for name, value in sorted(os.environ.items()) if name.startswith(_VARIABLES))


def _settings() -> Iterator[str]:
    file = _core.settings_file()
    yield f"settings: {file}{'' if file.exists() else ' (none)'}"
    yield from (f"  {name} = {value}" for name, value in _core.stored_settings().items())
    file = _core.tuning_file()
    yield f"tuning: {file}{'' if file.exists() else ' (none)'}"


def _devices() -> Iterator[str]:
    if not usable_vulkan(discovered()):
        yield from _core.explain_absence().splitlines()
    for device in discovered():
        fields = dataclasses.asdict(device)
        yield f"{fields.pop('index')}: {fields.pop('name')}"
        yield from (f"  {name}: {value}" for name, value in fields.items())


def _checks() -> Iterator[str]:
    for number, device in enumerate(in_use()):
        yield f"pumice:{number} is {device.name}"
    for device in {device.index: device for device in in_use()}.values():
        yield f"on device {device.index}:"
        yield from (f"  {outcome}" for outcome in try_out(device))


_PARTS: dict[str, Callable[[], Iterator[str]]] = {
    "System": _system,
    "Environment": _environment,
    "Files": _settings,
    "Devices": _devices,
    "Checks": _checks,
}


def report() -> Iterator[str]:
    """Its lines, with ~ for the home folder, because they are meant to be posted."""
    for title, part in _PARTS.items():
        lines: list[str] = []
        try:
            lines.extend(part())
        except RuntimeError as error:
            lines += f"error: {error}".splitlines()
        yield title
        yield from (f"  {line}".replace(f"{Path.home()}{os.sep}", f"~{os.sep}") for line in lines or ["none"])
