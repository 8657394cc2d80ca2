"""The perceptrons of `mlp.py` in Keras. A call is an epoch of `model.fit`, callbacks and all."""

import importlib
import inspect
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from pumice.bench.checking import Evidence
from pumice.bench.jobs.job import Device, Job, Result, Step, bytes_in
from pumice.bench.jobs.training import spot_values
from pumice.bench.options import PLAIN, Menu, Options

PIXELS, CLASSES = 784, 10


def _prescale(optimizer: Any) -> None:  # noqa: ANN401
    """Gives this SGD the step that `pumice.keras` gives to all, which no other side can import."""
    stock = inspect.unwrap(type(optimizer)._parallel_update_step)
    optimizer._parallel_update_step = lambda gradients, variables, rate: stock(
        optimizer, torch._foreach_mul(gradients, rate), variables, 1.0
    )


class Fitting(Job):
    checked_steps = 2

    def __init__(self, widths: list[int], dropout: float, optimizer: str, batch: int, steps: int) -> None:
        self.dropout, self.optimizer, self.batch, self.steps_per_call = dropout, optimizer, batch, steps
        self.images, self.labels = torch.randn(steps * batch, PIXELS), torch.randint(CLASSES, [steps * batch])
        self.layers = [
            torch.nn.Linear(*pair) for pair in zip([PIXELS, *widths], [*widths, CLASSES], strict=True)
        ]
        self.model: Any = None

    def load_framework(self, device: Device) -> None:
        kind = torch.device(device).type
        os.environ.update(KERAS_BACKEND="torch", KERAS_TORCH_DEVICE=kind)
        importlib.import_module("pumice.keras" if kind == "pumice" else "keras")

    def menu(self) -> Menu:
        return {"optimizer": ("default", "prescaled")} if self.optimizer == "sgd" else {}

    def place(self, device: Device, half: bool, options: Options = PLAIN) -> Step:
        self.load_framework(device)
        import keras

        *hidden, last = (layer.out_features for layer in self.layers)
        self.model = model = keras.Sequential(
            [
                keras.Input([PIXELS]),
                *(keras.layers.Dense(width, activation="relu") for width in hidden),
                *([keras.layers.Dropout(self.dropout)] if self.dropout else []),
                keras.layers.Dense(last, activation="softmax"),
            ]
        )
        model.set_weights([each.numpy() for each in self._initial_weights()])
        model.compile(
            self.optimizer,
            "sparse_categorical_crossentropy",
            metrics=["accuracy"],
            jit_compile=options.compiled,
        )
        if options.optimizer == "prescaled":
            _prescale(model.optimizer)
        data = self.images.numpy(), self.labels.numpy()
        return lambda: torch.tensor(model.fit(*data, self.batch, shuffle=False, verbose=0).history["loss"])

    def evidence(self, place: Callable[[Job], Step]) -> Evidence:
        # Each device has its own random numbers.
        self.dropout = 0
        self.images, self.labels = (
            each[: self.checked_steps * self.batch] for each in (self.images, self.labels)
        )
        loss = np.asarray(place(self)())
        trained = spot_values(weight.value for weight in self.model.trainable_weights)
        return {"loss": loss, "update": trained - spot_values(self._initial_weights())}

    def least_bytes(self, result: Result) -> int:
        return bytes_in([self.images[: self.batch]]) + 2 * bytes_in(self._initial_weights())

    def _initial_weights(self) -> list[torch.Tensor]:
        return [each.detach() for layer in self.layers for each in (layer.weight.T, layer.bias)]


def with_adam(batch: int, steps: int) -> Job:
    return Fitting([128], 0.2, "adam", batch, steps)


def with_sgd(batch: int, steps: int) -> Job:
    return Fitting([256, 256], 0, "sgd", batch, steps)
