"""The variables that Keras reads once, as it is imported."""

import os


def choose_pumice() -> None:
    """KERAS_BACKEND overrides keras.json. A device index that the user has given is kept."""
    _, colon, index = os.environ.get("KERAS_TORCH_DEVICE", "").partition(":")
    os.environ.update(KERAS_BACKEND="torch", KERAS_TORCH_DEVICE=f"pumice{colon}{index}")
