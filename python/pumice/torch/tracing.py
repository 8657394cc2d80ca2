"""Tells `torch.export` and Dynamo how the device lays its results out. Their graphs view them so."""

import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format

from pumice.patching import Function, around


def _convolution_format(original: Function, image: Tensor, weight: Tensor, backend: object) -> object:
    """Results are channels-last if either operand is."""
    if image.device.type != "pumice":
        return original(image, weight, backend)
    of_image = suggest_memory_format(image)
    return suggest_memory_format(weight) if of_image == torch.contiguous_format else of_image


def register() -> None:
    around(torch._C, "_conv_determine_backend_memory_format")(_convolution_format)
