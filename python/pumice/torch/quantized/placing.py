"""transformers and diffusers choose a device for bitsandbytes only from among those that they know."""

from typing import Any
from unittest import mock

import torch

from pumice.patching import Function, around


def _default_to_the_device(original: Function, quantizer: Any, device_map: Any) -> Any:
    return original(quantizer, {"": torch.device("pumice")} if device_map is None else device_map)


def _validate_as_with_a_gpu(original: Function, *arguments: Any, **options: Any) -> Any:
    with mock.patch.object(torch.xpu, "is_available", return_value=True):
        return original(*arguments, **options)


def in_transformers() -> None:
    from transformers.quantizers import auto

    for quantizer in auto.Bnb4BitHfQuantizer, auto.Bnb8BitHfQuantizer:
        around(quantizer, "update_device_map")(_default_to_the_device)


def in_diffusers() -> None:
    from diffusers.quantizers import bitsandbytes

    for quantizer in bitsandbytes.BnB4BitDiffusersQuantizer, bitsandbytes.BnB8BitDiffusersQuantizer:
        around(quantizer, "update_device_map")(_default_to_the_device)
        around(quantizer, "validate_environment")(_validate_as_with_a_gpu)
