"""Stands in for torch-directml. Its devices are Pumice's."""

import torch

from pumice.torch.devices import current_device as default_device
from pumice.torch.devices import device_count, get_device_name, is_available

from .functions import (
    apply_rotary_position_emb,
    mlp_llama,
    mlp_phi,
    mlp_phi2,
    mlp_phi3,
    multi_head_attention,
    rmsnorm,
)

__all__ = [
    "apply_rotary_position_emb",
    "default_device",
    "device",
    "device_count",
    "device_name",
    "is_available",
    "mlp_llama",
    "mlp_phi",
    "mlp_phi2",
    "mlp_phi3",
    "multi_head_attention",
    "rmsnorm",
]


def device(device_id: int | None = None) -> torch.device:
    index = default_device() if device_id is None else device_id
    device_name(index)  # Lists the devices if there is no such one.
    return torch.device("pumice", index)


def device_name(device_id: int) -> str:
    return get_device_name(device_id)
