"""Sends what a script asks of CUDA to Pumice.

Only the functions that name a device are wrapped. A `TorchFunctionMode` would see more, but it would slow
every operation, reach one thread only, and turn off PyTorch's fast paths.
"""

from pumice.run.cuda import autocast, module, parallel, placement, tensor_types


def redirect() -> None:
    for part in module, placement, tensor_types, autocast, parallel:
        part.redirect()
