"""A back end for bitsandbytes. Its own kernels for any device serve the operators that are not here."""

import math
from collections.abc import Sequence

import bitsandbytes
import torch
import torch.nn.functional as F
from bitsandbytes.backends.cpu.ops import _optimizer_update_8bit_blockwise_cpu
from bitsandbytes.backends.utils import _get_4bit_code
from torch import Tensor

from pumice.torch.composed.registry import Kernel
from pumice.torch.quantized.packed import Packed

# bitsandbytes quantises its scales in runs of this many.
_SCALES_IN_A_RUN = 256

_library = torch.library.Library("bitsandbytes", "IMPL")


def _check(
    format: str, shape: Sequence[int], blocksize: int, codes: Tensor, bits: int, absmax: Tensor
) -> None:
    elements = math.prod(shape)
    size, blocks = -(-elements * bits // 8), -(-elements // blocksize)
    if not size <= codes.nbytes < size + codes.itemsize or absmax.numel() != blocks:
        raise ValueError(
            f"the weight of shape {tuple(shape)} is not {format} in blocks of {blocksize}: it needs {size} "
            f"bytes and {blocks} scales, but has {codes.nbytes} and {absmax.numel()}"
        )


def _dequantize_flat(
    codes: Tensor, format: str, block_bytes: int, absmax: Tensor, code_book: Tensor, dtype: torch.dtype
) -> Tensor:
    """With the last block filled out."""
    codes = codes.reshape(-1).view(torch.uint8)
    if missing := len(absmax) * block_bytes - len(codes):
        codes = F.pad(codes, (0, missing))
    packed = Packed(codes.view(-1, block_bytes), format, [absmax.view(-1, 1), None, None, code_book])
    return packed.dequantize(dtype).view(-1)


def _dequantize_blockwise(
    codes: Tensor, absmax: Tensor, code_book: Tensor, blocksize: int, dtype: torch.dtype
) -> Tensor:
    _check("8-bit", codes.shape, blocksize, codes, 8, absmax)
    flat = _dequantize_flat(codes, "uint8", blocksize, absmax, code_book, dtype)
    return flat[: codes.numel()].view(codes.shape)


def _dequantize_4bit(
    codes: Tensor, absmax: Tensor, blocksize: int, kind: str, shape: Sequence[int], dtype: torch.dtype
) -> Tensor:
    _check(kind, shape, blocksize, codes, 4, absmax)
    code_book = _get_4bit_code(kind, codes.device)
    flat = _dequantize_flat(codes, "uint4_high_first", blocksize // 2, absmax, code_book, dtype)
    return flat[: math.prod(shape)].view(*shape)


def _multiply(
    input: Tensor,
    codes: Tensor,
    shape: Sequence[int],
    blocksize: int,
    scales: Tensor,
    code_book: Tensor,
    bias: Tensor | None = None,
    coding: Sequence[Tensor] = (),
) -> Tensor:
    """With a `coding`, which is their code book, their own scales and their offset, `scales` are codes."""
    rows, depth = shape
    if input.shape[-1] != depth:
        raise RuntimeError(f"an input of shape {tuple(input.shape)} does not fit a weight of {tuple(shape)}")
    # Blocks run on from one row into the next, so a row's own groups may have to be shorter.
    group = math.gcd(depth, blocksize)
    if group != blocksize:
        if coding:
            scales = _dequantize_blockwise(scales, coding[1], coding[0], _SCALES_IN_A_RUN, torch.float32)
            scales, coding = scales + coding[2], ()
        if group == 1:
            flat = _dequantize_flat(codes, "uint4_high_first", blocksize // 2, scales, code_book, input.dtype)
            return F.linear(input, flat[: rows * depth].view(rows, depth), bias)
        scales = scales.unsqueeze(1).expand(-1, blocksize // group).flatten()[: rows * depth // group]
    codes = codes.view(-1).view(torch.uint8)[: rows * depth // 2].view(rows, -1)
    parts = [scales.view(rows, -1), None, None, code_book, *coding]
    return Packed(codes, "uint4_high_first", parts).linear(input, bias)


def _gemm_4bit(
    input: Tensor,
    codes: Tensor,
    shape: Sequence[int],
    absmax: Tensor,
    blocksize: int,
    kind: str,
    bias: Tensor | None = None,
    absmax_8bit: Tensor | None = None,
    absmax_code: Tensor | None = None,
    absmax_offset: Tensor | None = None,
) -> Tensor:
    scales = absmax if absmax_8bit is None else absmax_8bit
    coding = () if absmax_code is None or absmax_offset is None else (absmax_code, absmax, absmax_offset)
    _check(kind, shape, blocksize, codes, 4, scales)
    return _multiply(input, codes, shape, blocksize, scales, _get_4bit_code(kind, codes.device), bias, coding)


def _gemv_4bit(
    input: Tensor, codes: Tensor, shape: Sequence[int], absmax: Tensor, code_book: Tensor, blocksize: int
) -> Tensor:
    _check("4-bit", shape, blocksize, codes, 4, absmax)
    return _multiply(input, codes, shape, blocksize, absmax, code_book)


def _int8_linear_matmul(input: Tensor, weight: Tensor) -> Tensor:
    return torch._int_mm(input.reshape(-1, input.shape[-1]), weight.t()).view(*input.shape[:-1], -1)


def _int8_vectorwise_quant(matrix: Tensor, threshold: float = 0.0) -> tuple[Tensor, Tensor, Tensor | None]:
    """Elements from `threshold` up take no part, and their columns are multiplied in floats instead."""
    rows = matrix.reshape(-1, matrix.shape[-1]).float()
    is_outlier = rows.abs() >= threshold if threshold > 0 else None
    if is_outlier is not None:
        rows = rows.masked_fill(is_outlier, 0)
    largest = rows.abs().amax(1)
    levels = (rows * (127 / largest).unsqueeze(1)).round().nan_to_num(0)
    if is_outlier is None:
        return levels.to(torch.int8).view(matrix.shape), largest, None
    has_outlier = is_outlier.any(0)
    codes = levels.masked_fill(has_outlier, 0).to(torch.int8).view(matrix.shape)
    return codes, largest, has_outlier.nonzero().view(-1)


def _int8_double_quant(
    matrix: Tensor, threshold: float = 0.0
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor | None]:
    by_rows, row_largest, outlier_columns = _int8_vectorwise_quant(matrix, threshold)
    columns = matrix.reshape(-1, matrix.shape[-1]).t()
    if threshold > 0:
        columns = columns.masked_fill(columns.abs() >= threshold, 0)
    by_columns, column_largest, _ = _int8_vectorwise_quant(columns)
    return by_rows, by_columns.t().reshape(matrix.shape), row_largest, column_largest, outlier_columns


def _into_last_argument(kernel: Kernel) -> Kernel:
    def write(*arguments: Tensor) -> None:
        arguments[-1].copy_(kernel(*arguments[:-1]).view(arguments[-1].shape))

    return write


def register() -> None:
    bitsandbytes.supported_torch_devices.add("pumice")
    with_out_forms: dict[str, Kernel] = {
        "dequantize_4bit": _dequantize_4bit,
        "dequantize_blockwise": _dequantize_blockwise,
        "gemv_4bit": _gemv_4bit,
        "int8_linear_matmul": _int8_linear_matmul,
    }
    kernels: dict[str, Kernel] = {
        **with_out_forms,
        **{f"{name}.out": _into_last_argument(kernel) for name, kernel in with_out_forms.items()},
        "gemm_4bit": _gemm_4bit,
        "int8_double_quant": _int8_double_quant,
        "int8_vectorwise_quant": _int8_vectorwise_quant,
        # Despite its name, it is written in PyTorch's operators, which the queue fuses.
        "optimizer_update_8bit_blockwise": _optimizer_update_8bit_blockwise_cpu,
    }
    for name, kernel in kernels.items():
        _library.impl(name, kernel, "PrivateUse1")
