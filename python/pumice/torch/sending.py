"""Sends the device's tensors to other processes by value.

PyTorch would try to share their memory, drop the message when that fails, and leave the receiver waiting.
The bytes go in the message itself, so they arrive even if the sender has exited.
"""

from collections.abc import Callable
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.multiprocessing.reductions import reduce_storage, reduce_tensor


def _reduce_tensor(tensor: torch.Tensor) -> Any:  # noqa: ANN401 (pickle has many forms for this)
    # A sparse tensor goes as its dense parts, whose storages come back here.
    if tensor.device.type != "pumice" or tensor.layout != torch.strided:
        return reduce_tensor(tensor)
    # Resolving these flags would take the CPU fallback, so they travel beside the elements.
    elements = _with_flags(tensor.detach(), is_conj=False, is_neg=False)
    # One row of a data set must not bring all the others along.
    if elements.nbytes < elements.untyped_storage().nbytes():
        elements = elements.clone()
    rebuild, (_, *layout) = reduce_tensor(elements.requires_grad_(tensor.requires_grad))
    return _rebuild_tensor, (rebuild, (type(tensor), *layout), tensor.is_conj(), tensor.is_neg())


def _rebuild_tensor(
    rebuild: Callable[..., torch.Tensor], arguments: tuple[object, ...], is_conj: bool, is_neg: bool
) -> torch.Tensor:
    return _with_flags(rebuild(*arguments), is_conj, is_neg)


def _with_flags(tensor: torch.Tensor, is_conj: bool, is_neg: bool) -> torch.Tensor:
    torch._C._set_conj(tensor, is_conj)
    torch._C._set_neg(tensor, is_neg)
    return tensor


def _reduce_storage(storage: torch.UntypedStorage) -> Any:  # noqa: ANN401
    if storage.device.type != "pumice":
        return reduce_storage(storage)
    contents = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
    return _rebuild_storage, (contents.cpu().numpy(), storage.device.index)


def _rebuild_storage(contents: NDArray[np.uint8], index: int) -> torch.UntypedStorage:
    return torch.from_numpy(contents).to(torch.device("pumice", index)).untyped_storage()


def register() -> None:
    ForkingPickler.register(torch.Tensor, _reduce_tensor)
    ForkingPickler.register(torch.nn.Parameter, _reduce_tensor)
    ForkingPickler.register(torch.UntypedStorage, _reduce_storage)
