"""Which system this is, so that the core's advice on drivers can be for it alone."""

import contextlib
import platform

from pumice import _core


def distribution() -> dict[str, str]:
    """Empty if this is not Linux, or it does not say."""
    with contextlib.suppress(OSError):
        return platform.freedesktop_os_release()
    return {}


def what_to_install() -> str:
    if "microsoft" in platform.release().lower():
        return _core.what_to_install(["wsl"])
    family = f"{distribution().get('ID', '')} {distribution().get('ID_LIKE', '')}".split()
    return _core.what_to_install([platform.system().lower(), *family])
