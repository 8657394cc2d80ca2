"""Lets `Module.to` move a parameter between the CPU and the device in place, as it does for CUDA.

Otherwise PyTorch makes a new parameter for each use, which unties shared weights and leaves an existing
optimizer with the old ones.
"""

import torch

_library = torch.library.Library("aten", "IMPL")


def _can_take_data_of(tensor: torch.Tensor, source: torch.Tensor) -> bool:
    return all(
        x.device.type in ("cpu", "pumice")
        and x.layout == torch.strided
        and not (x.is_quantized or x.is_nested)
        for x in (tensor, source)
    )


def register() -> None:
    _library.impl("_has_compatible_shallow_copy_type", _can_take_data_of, "PrivateUse1")
