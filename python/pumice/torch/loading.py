"""Lets a DataLoader's worker return tensors that are on the device, by way of the host.

PyTorch would try to share their memory, drop the batch when that fails, and leave the loop waiting for it.
"""

from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch.multiprocessing.reductions import reduce_tensor
from torch.utils.data import get_worker_info


def _reduce(tensor: torch.Tensor) -> Any:  # noqa: ANN401 (pickle has many forms for this)
    if tensor.device.type == "pumice" and get_worker_info() is not None:
        return _move_back, (tensor.detach().cpu(), tensor.device, tensor.requires_grad)
    return reduce_tensor(tensor)


def _move_back(tensor: torch.Tensor, device: torch.device, requires_grad: bool) -> torch.Tensor:
    return tensor.to(device).requires_grad_(requires_grad)


def register() -> None:
    ForkingPickler.register(torch.Tensor, _reduce)
