from functools import partial

import pytest
import torch
from torch import optim

from harness import DEVICE, DISTINCT_DEVICES, counting, on_both

OPTIMIZERS = {
    "sgd": partial(optim.SGD, lr=0.1, momentum=0.9, weight_decay=0.01),
    "nesterov": partial(optim.SGD, lr=0.1, momentum=0.9, nesterov=True),
    "adam": partial(optim.Adam, lr=0.1),
    "adam, one at a time": partial(optim.Adam, lr=0.1, foreach=False),
    "adamw": partial(optim.AdamW, lr=0.1, amsgrad=True),
    "rmsprop": partial(optim.RMSprop, momentum=0.5, centered=True),
    "adagrad": partial(optim.Adagrad, lr=0.1),
}
RARER = [
    *(
        getattr(optim, name)
        for name in ("ASGD", "Adadelta", "Adafactor", "Adamax", "NAdam", "RAdam", "Rprop")
    ),
    partial(optim.SGD, lr=0.1, momentum=0.9, dampening=0.1, weight_decay=0.01, fused=True),
    partial(optim.Adam, lr=0.1, weight_decay=0.1, maximize=True, fused=True),
    partial(optim.AdamW, lr=0.1, amsgrad=True, fused=True),
    partial(optim.Adagrad, lr=0.1, lr_decay=0.5, fused=True),
]


def parameters(sizes, device):
    generator = torch.Generator().manual_seed(0)
    result = [torch.randn(size, generator=generator).to(device).requires_grad_() for size in sizes]
    for parameter in result:
        parameter.grad = torch.randn(parameter.shape, generator=generator).to(device)
    return result


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_three_steps_match_the_cpu(name):
    def trained(device):
        trainable = parameters([(5, 8), 7, 4100, (), 0, (3, 3)], device)
        optimizer = OPTIMIZERS[name](trainable)
        for _ in range(3):
            torch.nn.utils.clip_grad_norm_(trainable, 10)
            optimizer.step()
        return [parameter.detach().cpu() for parameter in trainable]

    for device in DISTINCT_DEVICES:
        torch.testing.assert_close(trained(device), trained("cpu"))


@pytest.mark.parametrize("make", RARER)
def test_the_rarer_optimizers_and_the_fused_forms(make):
    def trained(device):
        trainable = parameters([(5, 8), 12], device)
        optimizer = make(trainable)
        for _ in range(2):
            optimizer.step()
        return [parameter.detach().cpu() for parameter in trainable]

    torch.testing.assert_close(trained(DEVICE), trained("cpu"))


def test_a_fused_step_is_skipped_after_an_overflow():
    (weight,) = parameters([8], DEVICE)
    before, optimizer, scaler = (
        weight.tolist(),
        optim.AdamW([weight], fused=True),
        torch.amp.GradScaler("pumice"),
    )
    scaler.scale(weight.sum() * torch.inf).backward()
    scaler.step(optimizer)
    assert weight.tolist() == before
    assert optimizer.state[weight]["step"] == 0


@pytest.mark.parametrize("name", ["sgd", "adam", "adam, one at a time"])
@on_both
def test_an_update_is_one_dispatch_for_all_small_tensors(name, device):
    optimizer = OPTIMIZERS[name](parameters(range(8, 808, 8), device))
    for _ in range(2):
        optimizer.step()
        torch.pumice.synchronize(device)
    for group in optimizer.param_groups:
        group["lr"] /= 2
    with counting(device) as moved:
        optimizer.step()
    assert (moved["dispatches"], moved["submits"], moved["compiles"]) == (1, 1, 0)
