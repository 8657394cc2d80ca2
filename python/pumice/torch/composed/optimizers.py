"""The optimizers' `fused=True` forms. The stream makes each a few dispatches, as it does the other forms."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from pumice.torch.composed.registry import Kernel, aten, compose

Tensors = list[Tensor]


def _wide(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _gradient(grad: Tensor, maximize: bool, grad_scale: Tensor | None) -> Tensor:
    if grad_scale is not None:
        grad.div_(grad_scale)
    return -_wide(grad) if maximize else _wide(grad)


def _commit(updates: Iterable[tuple[Tensor, Tensor]], found_inf: Tensor | None) -> None:
    """After an overflow the step is skipped, with no wait to find that out."""
    for tensor, value in updates:
        tensor.copy_(value if found_inf is None else torch.where(found_inf.view([]) != 0, tensor, value))


def _adam(decouples_decay: bool) -> Kernel:
    def step(
        params: Tensors,
        grads: Tensors,
        means: Tensors,
        squares: Tensors,
        largest_squares: Tensors,
        steps: Tensors,
        *,
        lr: float | Tensor,
        beta1: float,
        beta2: float,
        weight_decay: float,
        eps: float,
        amsgrad: bool,
        maximize: bool,
        grad_scale: Tensor | None = None,
        found_inf: Tensor | None = None,
    ) -> None:
        for index, param in enumerate(params):
            value, grad = _wide(param), _gradient(grads[index], maximize, grad_scale)
            if weight_decay and decouples_decay:
                value = value * (1 - lr * weight_decay)
            elif weight_decay:
                grad = grad.add(value, alpha=weight_decay)
            mean = _wide(means[index]).lerp(grad, 1 - beta1)
            square = _wide(squares[index]).lerp(grad * grad, 1 - beta2)
            updates = [(means[index], mean), (squares[index], square)]
            if amsgrad:
                square = square.maximum(largest_squares[index])
                updates.append((largest_squares[index], square))
            # Spread over the parameter, so that the powers join its kernel rather than take their own.
            count = steps[index].expand_as(param)
            spread = (square / _bias_correction(beta2, count)).sqrt() + eps
            updates.append((param, value - mean / _bias_correction(beta1, count) * lr / spread))
            _commit(updates, found_inf)

    return step


def _bias_correction(beta: float, count: Tensor) -> Tensor:
    """1 - beta ** count, without the cancellation."""
    return -(count * (math.log(beta) if beta else -math.inf)).expm1()


compose(aten._fused_adam_.default, aten._fused_adam_.tensor_lr)(_adam(decouples_decay=False))
compose(aten._fused_adamw_.default, aten._fused_adamw_.tensor_lr)(_adam(decouples_decay=True))


@compose(aten._fused_sgd_.default, aten._fused_sgd_.tensor_lr)
def sgd(
    params: Tensors,
    grads: Tensors,
    velocities: Tensors,
    *,
    weight_decay: float,
    momentum: float,
    lr: float | Tensor,
    dampening: float,
    nesterov: bool,
    maximize: bool,
    is_first_step: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
) -> None:
    for index, param in enumerate(params):
        grad, updates = _gradient(grads[index], maximize, grad_scale), []
        if weight_decay:
            grad = grad.add(param, alpha=weight_decay)
        if momentum:
            if is_first_step:
                # It is unset, and would stay so if this step were skipped.
                velocities[index].zero_()
            velocity = grad if is_first_step else _wide(velocities[index]) * momentum + grad * (1 - dampening)
            updates.append((velocities[index], velocity))
            grad = grad.add(velocity, alpha=momentum) if nesterov else velocity
        _commit([*updates, (param, param - grad * lr)], found_inf)


@compose(aten._fused_adagrad_.default, aten._fused_adagrad_.tensor_lr)
def adagrad(
    params: Tensors,
    grads: Tensors,
    sums: Tensors,
    steps: Tensors,
    *,
    lr: float | Tensor,
    lr_decay: float,
    weight_decay: float,
    eps: float,
    maximize: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
) -> None:
    for param, given, total, count in zip(params, grads, sums, steps, strict=True):
        grad = _gradient(given, maximize, grad_scale)
        if weight_decay:
            grad = grad.add(param, alpha=weight_decay)
        squares = total.addcmul(grad, grad)
        change = grad * lr / (1 + (count.expand_as(param) - 1) * lr_decay) / (squares.sqrt() + eps)
        _commit([(total, squares), (param, param - change)], found_inf)
