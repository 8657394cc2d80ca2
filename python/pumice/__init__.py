"""Deep learning on any GPU, through Vulkan, and on the CPU.

Importing this package starts nothing and registers nothing. `import pumice.torch` adds the PyTorch device.
"""

import atexit

import platformdirs

from pumice import _core
from pumice.profiling import profile

__all__ = ["profile", "reset_stats", "stats"]


def stats() -> dict[str, int]:
    """Counts of what has run, over all devices. Work that is still queued is not in them yet."""
    return _core.stats()


def reset_stats() -> None:
    """Zeroes the counts, and makes the memory now in use the peak."""
    _core.reset_stats()


_folders = platformdirs.PlatformDirs("pumice", appauthor=False)
_core.set_default_paths(
    _folders.user_cache_path,
    _folders.user_data_path / "tuning.json",
    _folders.user_config_path / "settings.json",
)
atexit.register(_core.drain)
