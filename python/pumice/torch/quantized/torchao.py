"""torchao's products: those that it has only for CUDA, and those that would write their weights out."""

from typing import Any
from unittest import mock

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from torchao.kernel import intmm
from torchao.quantization import Float8Tensor, Int4Tensor, Int8Tensor, IntxUnpackedToInt8Tensor, quant_api

from pumice.patching import Function, around
from pumice.torch.quantized.packed import Packed


def _plain_from_floats(weight: Tensor, group_size: int) -> Tensor:
    """Each group's range is cut into 16 levels from -8, and what it calls a zero point is the value of 0."""
    groups = weight.float().unflatten(1, (-1, group_size))
    least, most = groups.aminmax(dim=2, keepdim=True)
    scales = (most - least).clamp(min=1e-6) / 15
    levels = (((groups - least) / scales).round() - 8).to(torch.int8).flatten(1)
    scale, zero_point = (part.squeeze(2).t().contiguous() for part in (scales, least + 8 * scales))
    codes = levels[:, 1::2] << 4 | levels[:, ::2] & 15
    plain: Tensor = Int4Tensor(
        codes, scale.to(weight.dtype), zero_point.to(weight.dtype), [1, group_size], weight.shape
    )
    return plain


def _quantize(original: Function, weight: Tensor, config: Any) -> Any:
    if weight.device.type != "pumice":
        return original(weight, config)
    is_plain = config.int4_packing_format == "plain" and config.int4_choose_qparams_algorithm == "tinygemm"
    if is_plain and weight.dim() == 2 and weight.shape[1] % config.group_size == 0:
        return _plain_from_floats(weight, config.group_size)
    # The tiled format needs only ATen's operators, but asks for a recent NVIDIA card.
    with mock.patch.object(torch.cuda, "get_device_capability", return_value=(8, 0)):
        return original(weight, config)


def _multiply(_original: Function, input: Tensor, weight: Any, bias: Tensor | None = None) -> Tensor:
    if weight.activation_dtype == torch.float8_e4m3fn:
        raise NotImplementedError("on pumice, an Int4Tensor weight cannot take float8 activations")
    if weight.act_pre_scale is not None:
        input = input * weight.act_pre_scale
    return Packed(weight.qdata, "int4", [weight.scale.t(), None, weight.zero_point.t()]).linear(input, bias)


def _multiply_int8(original: Function, a: Tensor, b: Tensor) -> Any:
    """Its own prints one operand, which waits for the device, and widens both."""
    return torch._int_mm(a, b) if a.device.type == "pumice" else original(a, b)


def _keeping_no_floats(linear: Function, input: Tensor, *rest: Any, **options: Any) -> Any:
    """Autograd would keep the unpacked weights. This unpacks them again, inside the gradient's product."""
    if not (input.requires_grad and torch.is_grad_enabled()):
        return linear(input, *rest, **options)
    return checkpoint(
        lambda x: linear(x, *rest, **options), input, use_reentrant=False, preserve_rng_state=False
    )


def _on_the_device(kind: Any, replacement: Function) -> None:
    """Makes `F.linear` with such weights call `replacement`, with the original as first argument."""
    original = kind._TORCH_FN_TABLE[kind][F.linear]

    @kind.implements_torch_function(F.linear)  # type: ignore[untyped-decorator]
    def linear(function: Function, types: Any, args: Any, kwargs: Any) -> Any:
        def theirs(*arguments: Any, **options: Any) -> Any:
            return original(function, types, arguments, options)

        is_ours = args[0].device.type == "pumice"
        return replacement(theirs, *args, **kwargs) if is_ours else theirs(*args, **kwargs)


def register() -> None:
    around(intmm, "safe_int_mm")(_multiply_int8)
    around(quant_api, "_int4_weight_only_quantize_tensor")(_quantize)
    _on_the_device(Int4Tensor, _multiply)
    for kind in Float8Tensor, Int8Tensor, IntxUnpackedToInt8Tensor:
        _on_the_device(kind, _keeping_no_floats)
