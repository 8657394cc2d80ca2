"""ATen's products with quantised weights."""

import torch
from torch import Tensor

from pumice.torch.composed.registry import aten, compose
from pumice.torch.quantized.packed import Packed


def _require(condition: bool, operator: str, expected: str, *tensors: Tensor) -> None:
    if not condition:
        got = " and ".join(f"{tensor.dtype} of shape {tuple(tensor.shape)}" for tensor in tensors)
        raise RuntimeError(f"{operator}: expected {expected}, but got {got}")


@compose(aten._weight_int8pack_mm.default, differentiable=True)
def _weight_int8pack_mm(input: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
    fits = input.dim() == 2 and weight.dtype == torch.int8 and input.shape[1:] == weight.shape[1:]
    _require(fits, "_weight_int8pack_mm", "a matrix and an int8 one of the same width", input, weight)
    return Packed(weight, "int8", [scales.unsqueeze(-1)]).linear(input)


@compose(aten._convert_weight_to_int4pack.default)
def _convert_weight_to_int4pack(weight: Tensor, inner_k_tiles: int) -> Tensor:
    """Each device has a layout of its own. This one keeps the bytes as they come."""
    fits = weight.dim() == 2 and weight.dtype == torch.uint8
    _require(fits, "_convert_weight_to_int4pack", "a uint8 matrix", weight)
    return weight.clone(memory_format=torch.contiguous_format)


@compose(aten._weight_int4pack_mm.default, differentiable=True)
def _weight_int4pack_mm(input: Tensor, weight: Tensor, group_size: int, scales_and_zeros: Tensor) -> Tensor:
    name = "_weight_int4pack_mm"
    is_ours = weight.dim() == 2 and weight.dtype == torch.uint8
    _require(is_ours, name, "a weight that _convert_weight_to_int4pack packed on this device", weight)
    rows, depth = weight.shape[0], 2 * weight.shape[1]
    _require(input.shape[1:] == (depth,), name, f"an input with {depth} columns", input)
    fits = scales_and_zeros.shape[1:] == (rows, 2) and len(scales_and_zeros) * group_size == depth
    _require(fits, name, f"a scale and a zero for each {group_size} of {rows}x{depth}", scales_and_zeros)
    scales, zeros = scales_and_zeros.permute(2, 1, 0)
    return Packed(weight, "uint4_high_first_less_8", [scales, None, zeros]).linear(input)
