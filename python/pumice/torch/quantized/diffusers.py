"""diffusers' GGUF layers, with the blocks left packed."""

from typing import Any

from diffusers.quantizers.gguf import utils
from torch import Tensor

from pumice.patching import Function, around
from pumice.torch.quantized.packed import GGUF_FORMATS, Packed


def _forward(original: Function, layer: Any, input: Tensor) -> Any:
    format = GGUF_FORMATS.get(getattr(layer.weight, "quant_type", -1))
    if format is None or input.device.type != "pumice":
        return original(layer, input)
    return Packed(layer.weight.as_tensor(), format).linear(input, layer.bias)


def register() -> None:
    around(utils.GGUFLinear, "forward_native")(_forward)
