"""The parts of PyTorch that learn of the device from Python."""

from pumice.torch import compiling, distributed, moving, profiler, sending, without_float64


def register() -> None:
    for part in compiling, distributed, moving, profiler, sending, without_float64:
        part.register()
