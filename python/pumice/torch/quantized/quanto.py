"""optimum-quanto's products, with the weights left packed."""

import torch
from optimum.quanto.library.qbytes_mm import qbytes_int_mm, qbytes_mm
from torch import Tensor

from pumice.torch.quantized.packed import Packed

_BYTE_FORMATS = {torch.int8: "int8", torch.float8_e4m3fn: "float8_e4m3fn", torch.float8_e5m2: "float8_e5m2"}

_library = torch.library.Library("quanto", "IMPL")


def _qbytes_mm(input: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
    output: Tensor
    if input.dtype == weight.dtype == torch.int8:
        output = qbytes_int_mm(input, weight, scales)
    elif weight.dtype in _BYTE_FORMATS:
        by_row = scales.reshape(-1, 1).expand(len(weight), 1)
        packed = Packed(weight.view(torch.uint8), _BYTE_FORMATS[weight.dtype], [by_row])
        output = packed.linear(input.to(scales.dtype))
    else:
        output = qbytes_mm(input, weight, scales)
    return output


def _unpack(packed: Tensor, bits: int) -> Tensor:
    """With no concatenation it is one elementwise kernel, which a product can take into its loads."""
    shifts = torch.arange(0, 8, bits, dtype=torch.uint8, device=packed.device)
    fields = packed >> shifts.view(-1, *[1] * packed.dim()) & (1 << bits) - 1
    return fields.flatten(0, 1)


def register() -> None:
    _library.impl("qbytes_mm", _qbytes_mm, "PrivateUse1")
    _library.impl("unpack", _unpack, "PrivateUse1")
