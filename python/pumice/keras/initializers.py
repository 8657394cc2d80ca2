"""The initializers that factor a matrix. On the host, a seed gives the same weights for every device."""

from typing import Any

import keras

from pumice.patching import Function, around


def _on_host(initialize: Function, /, *args: Any, **kwargs: Any) -> Any:
    with keras.device("cpu"):
        values = initialize(*args, **kwargs)
    return keras.ops.convert_to_tensor(values)


def install() -> None:
    # Every recurrent layer starts from it.
    around(keras.initializers.Orthogonal, "__call__")(_on_host)
