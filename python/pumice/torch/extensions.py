"""The parts of PyTorch that learn of the device from Python."""

from pumice.torch import compiling, distributed, moving, profiler, sync_batch_norm  # noqa: F401


def register() -> None:
    for part in compiling, distributed, moving, profiler:
        part.register()
