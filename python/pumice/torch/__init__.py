"""Importing this registers the PyTorch device "pumice", and `torch.pumice`, which mirrors `torch.cuda`."""

import torch

from pumice.torch import backend

torch.utils.rename_privateuse1_backend("pumice")
torch._register_device_module("pumice", backend)
torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)
