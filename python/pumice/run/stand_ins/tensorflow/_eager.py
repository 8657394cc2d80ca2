"""What `tf.keras` scripts expect of tensors, and of `keras.backend`, that Keras serves only on TensorFlow."""

from typing import Any

import torch
from keras import ops
from keras._tf_keras.keras import backend

from pumice.patching import Function, around

SAME_IN_OPS = """
    abs cast clip dot equal exp greater greater_equal less less_equal log max maximum mean min minimum
    not_equal ones_like prod reshape round shape sigmoid sign softmax sqrt square squeeze stack std sum
    tanh var zeros_like
"""
RENAMED = {
    "argmax": lambda x, axis=-1: ops.argmax(x, axis),
    "concatenate": lambda tensors, axis=-1: ops.concatenate(tensors, axis),
    "constant": lambda value, dtype=None: ops.convert_to_tensor(value, dtype or "float32"),
    "expand_dims": lambda x, axis=-1: ops.expand_dims(x, axis),
    "flatten": ops.ravel,
    "pow": ops.power,
}


def _on_host(convert: Function, tensor: torch.Tensor, /, *args: Any, **kwargs: Any) -> Any:
    return convert(tensor.detach().cpu(), *args, **kwargs)


def install() -> None:
    around(torch.Tensor, "numpy")(_on_host)
    vars(backend).update({name: getattr(ops, name) for name in SAME_IN_OPS.split()} | RENAMED)
