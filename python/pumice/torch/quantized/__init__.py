"""Quantised weights: the device's operators for them, and the layers and libraries built on those."""

from pumice.torch.quantized import aten  # noqa: F401 (registers)
from pumice.torch.quantized.layers import quantize

__all__ = ["quantize"]
