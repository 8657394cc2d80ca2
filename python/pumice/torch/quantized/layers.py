"""`pumice.torch.quantize`, and the layers that it makes."""

from collections.abc import Collection
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pumice.torch.quantized import blocks
from pumice.torch.quantized.packed import Packed
from pumice.torch.quantized.read_only import ReadOnly

Model = TypeVar("Model", bound=nn.Module)


class _Quantized(nn.Module):
    """Keeps `weight_codes` in place of the weight. A layer becomes one of these, so its hooks stay."""

    weight_codes: nn.Parameter
    weight_format: str
    weight_name: str
    weight_columns: int
    weight_like: Tensor
    """Empty. It has the dtype that the weight would have, after any `.to`."""

    def _packed(self) -> Packed:
        return Packed(self.weight_codes, self.weight_format, (), self.weight_name)

    @property
    def weight(self) -> Tensor:
        """A copy in floats. On the device it costs nothing unless it is read, and little if by a product."""
        codes = self.weight_codes
        packed = Packed(codes.to("pumice") if codes.is_cpu else codes, self.weight_format)
        floats = packed.dequantize(self.weight_like.dtype)[:, : self.weight_columns].to(codes.device)
        return ReadOnly.of(
            floats,
            f"{self.weight_name} is {self.weight_format}, so it cannot be changed. "
            "To merge an adapter, merge it into the model in floats, and quantize that",
        )

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, format={self.weight_format}"


class QuantizedLinear(_Quantized, nn.Linear):  # type: ignore[override]
    int8_activations = False

    def forward(self, input: Tensor) -> Tensor:
        if input.shape[-1:] != (self.in_features,):
            raise RuntimeError(
                f"{self.weight_name} takes {self.in_features} features, but got shape {tuple(input.shape)}"
            )
        if padding := -self.in_features % blocks.BLOCK:
            input = F.pad(input, (0, padding))
        return self._packed().linear(input, self.bias, self.int8_activations)


class QuantizedEmbedding(_Quantized, nn.Embedding):  # type: ignore[override]
    def forward(self, input: Tensor) -> Tensor:
        rows = self._packed().dequantize(self.weight_like.dtype, input.reshape(-1))
        return rows[:, : self.embedding_dim].contiguous().view(*input.shape, self.embedding_dim)


# A subclass may compute anything, so only these very classes are taken.
_CLASSES: dict[type[nn.Module], type[_Quantized]] = {
    nn.Linear: QuantizedLinear,
    nn.Embedding: QuantizedEmbedding,
}


def _can_quantize(layer: nn.Module) -> bool:
    weight = layer._parameters.get("weight")
    return (
        type(layer) in _CLASSES
        and type(weight) is nn.Parameter
        and weight.dtype in (torch.float32, torch.float16, torch.bfloat16)
        and weight.numel() > 0
        and weight.shape[1] >= blocks.BLOCK
        and getattr(layer, "max_norm", None) is None
    )


def _convert(layer: nn.Module, name: str, codes: nn.Parameter, format: str) -> None:
    weight = layer.get_parameter("weight")
    del layer.weight
    layer.__class__ = _CLASSES[type(layer)]
    layer.register_parameter("weight_codes", codes)
    layer.register_buffer("weight_like", weight.new_empty(0), persistent=False)
    vars(layer).update(weight_format=format, weight_name=name, weight_columns=weight.shape[1])


def quantize(
    model: Model, bits: int = 4, *, skip: Collection[str] = (), int8_activations: bool = False
) -> Model:
    """Keeps the weights of `model`'s linear and embedding layers in 4 or 8 bits. Returns `model` itself.

    It may still be on the CPU. Tied weights stay tied. `skip` names modules to leave, as "lm_head" or "mlp".
    With `int8_activations`, a layer may round its input as llama.cpp does, where that is faster.
    """
    if bits not in blocks.FORMATS:
        raise ValueError(f"quantize: bits must be 4 or 8, but is {bits!r}")
    skipped = {skip} if isinstance(skip, str) else set(skip)
    modules = dict(model.named_modules())
    within = {name: {part for part in skipped if f".{part}." in f".{name}."} for name in modules}
    if unknown := skipped.difference(*within.values()):
        raise ValueError(f"quantize: the model has no module called {min(unknown)!r} to skip")
    chosen = {name for name, layer in modules.items() if not within[name] and _can_quantize(layer)}
    # Codes beside floats that must stay would only take more memory.
    kept = {id(each) for name in modules.keys() - chosen for each in modules[name].parameters(recurse=False)}
    layers = {
        f"{name}.weight".lstrip("."): layer
        for name, layer in modules.items()
        if name in chosen and id(layer.weight) not in kept
    }
    # All are encoded first, so that an error leaves the model as it was.
    codes: dict[int, nn.Parameter] = {}
    for name, layer in layers.items():
        weight = layer.get_parameter("weight")
        if weight.is_meta:
            raise ValueError(f"quantize: {name} has no values yet, as it is on the meta device")
        if id(weight) not in codes:
            codes[id(weight)] = nn.Parameter(blocks.encode(name, weight, bits), requires_grad=False)
    for name, layer in layers.items():
        _convert(layer, name, codes[id(layer.weight)], blocks.FORMATS[bits])
        if isinstance(layer, QuantizedLinear):
            layer.int8_activations = int8_activations
    return model
