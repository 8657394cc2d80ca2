"""Importing this, before Keras, makes Keras 3 run on Pumice through its PyTorch back end."""

import sys

from pumice import patches, patching
from pumice.keras_environment import choose_pumice

if "keras" not in sys.modules:
    choose_pumice()

import keras

import pumice.torch  # noqa: F401 (registers the device)

_torch_backend = sys.modules.get("keras.src.backend.torch.core")
if keras.backend.backend() != "torch" or not getattr(_torch_backend, "DEFAULT_DEVICE", "").startswith(
    "pumice"
):
    raise ImportError(
        "Keras was imported first, and has already chosen its back end and device. "
        "Put `import pumice.keras` above every import of Keras, or start the script with `pumice run`. "
        "In a notebook, restart the kernel."
    )

patching.apply(patches.FOR_KERAS)
