"""Diffusers finds the device by itself, through `torch.accelerator`, but only once, as it is imported."""

import torch


def find_the_device() -> None:
    from diffusers.utils import torch_utils

    torch_utils.TorchDeviceBackend._detect_device_type.cache_clear()
    torch_utils._DTYPE_UNSUPPORTED_DEVICES[torch.float64] |= {"pumice"}


def accept_its_names() -> None:
    from diffusers.pipelines.pipeline_utils import SUPPORTED_DEVICE_MAP

    names = ["pumice", "cuda"] if torch.cuda.is_available() else ["pumice"]
    SUPPORTED_DEVICE_MAP.extend(name for name in names if name not in SUPPORTED_DEVICE_MAP)
