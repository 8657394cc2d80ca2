"""The parts of PyTorch that learn of the device from Python."""

from pumice.torch import compiling, distributed, moving, profiler


def register() -> None:
    for part in compiling, distributed, moving, profiler:
        part.register()
