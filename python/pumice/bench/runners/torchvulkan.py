import torchvulkan  # noqa: F401 (registers the device)

from pumice.bench.runners.pytorch import TorchDevice


class TorchVulkan(TorchDevice):
    kind = "vulkan"
