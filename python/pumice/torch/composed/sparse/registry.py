"""Registers a Python function as the kernel for a sparse layout."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch._ops import OpOverload

from pumice.torch.composed.registry import AnyKernel, aten, without_autocast

COO, COMPRESSED = "SparsePrivateUse1", "SparseCsrPrivateUse1"

_library = torch.library.Library("aten", "IMPL")


def compose_sparse(operator: OpOverload, *layouts: str) -> Callable[[AnyKernel], AnyKernel]:
    """The function returns a new tensor, even for an in-place or `out=` form."""

    def register(kernel: AnyKernel) -> AnyKernel:
        def write(first: Tensor, *arguments: object, out: Tensor | None = None, **options: object) -> Tensor:
            return overwrite(first if out is None else out, kernel(first, *arguments, **options))

        replace_sparse(operator, *layouts)(write if operator._schema.is_mutable else kernel)
        return kernel

    return register


def replace_sparse(operator: OpOverload, *layouts: str) -> Callable[[AnyKernel], AnyKernel]:
    """The function does all that the operator's schema says."""

    def register(kernel: AnyKernel) -> AnyKernel:
        for layout in layouts:
            _library.impl(operator, without_autocast(kernel), layout)
        return kernel

    return register


def overwrite(target: Tensor, result: Tensor) -> Tensor:
    if result.layout != target.layout or not torch.can_cast(result.dtype, target.dtype):
        raise RuntimeError(
            f"a result of {result.layout} {result.dtype} cannot be written to {target.layout} {target.dtype}"
        )
    aten._copy_from_and_resize(result.to(target.dtype), target)
    return target


def as_on_the_cpu(operator: OpOverload, *arguments: object, **options: object) -> Tensor:
    """PyTorch's own COO kernel, for arguments with which it only rearranges dense tensors."""
    result: Tensor = operator._op_dk(torch._C.DispatchKey.SparseCPU, *arguments, **options)
    return result
