"""Makes each of Keras's steps the same windows of work, so that only the first ones compile."""

from typing import Any

import torch
from keras.callbacks import CallbackList
from keras.src.backend.torch.optimizers.torch_sgd import SGD
from keras.src.optimizers.base_optimizer import BaseOptimizer
from keras.src.trainers.trainer import Trainer

from pumice import _core
from pumice.patching import Function, around


def _submit_first(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    _core.submit()
    return function(*args, **kwargs)


def _submit_afterwards(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    result = function(*args, **kwargs)
    _core.submit()
    return result


def _step_without_waiting(
    step: Function, optimizer: SGD, gradients: list[torch.Tensor], variables: object, rate: Any
) -> None:
    """Keras passes the rate as a Python number, which waits for the device. Scaling first needs no number."""
    step(optimizer, torch._foreach_mul(gradients, rate), variables, 1.0)


def install() -> None:
    around(BaseOptimizer, "apply")(_submit_afterwards)
    # Callbacks read the metrics from another thread, which would cut the next step at a random point.
    around(CallbackList, "on_train_batch_end", "on_test_batch_end", "on_predict_batch_end")(_submit_first)
    # Otherwise an epoch's first step would fuse with the zeroing, and the zeroing with whatever came before.
    for advice in _submit_first, _submit_afterwards:
        around(Trainer, "reset_metrics")(advice)
    around(SGD, "_parallel_update_step")(_step_without_waiting)
