"""Which device Keras works on: `keras.device`, and models that follow it."""

from typing import Any

import torch
from keras.src.backend.torch import core
from keras.src.backend.torch.trainer import TorchTrainer

from pumice.patching import Function, around
from pumice.torch.devices import get_device_properties


def _device_name(parse: Function, name: str) -> str:
    """Keras turns "gpu" into "cuda", and recognises the CPU only without an index."""
    parsed: str = parse(name).replace("cuda", "pumice")
    if parsed.startswith("pumice"):
        get_device_properties(parsed)  # Lists the devices if there is no such one.
    return "cpu" if parsed.startswith("cpu") else parsed


def _move_model_first(make_function: Function, model: Any, *args: Any, **kwargs: Any) -> Any:
    """TensorFlow's users build a model anywhere, and choose the device around `fit` or `predict`."""
    device = torch.empty(0, device=core.get_device()).device
    optimizer = getattr(model, "optimizer", None)
    for variable in model.variables + model.metrics_variables + getattr(optimizer, "variables", []):
        tensor = variable.value
        if tensor.device != device:
            tensor.grad = None
            tensor.data = tensor.data.to(device)
    return make_function(model, *args, **kwargs)


def install() -> None:
    around(core, "_parse_device_input")(_device_name)
    # Every `fit`, `evaluate`, `predict` and `*_on_batch` calls one of these before its first step.
    around(TorchTrainer, "make_train_function", "make_test_function", "make_predict_function")(
        _move_model_first
    )
