from functools import partial

import pytest
import torch
from torch import optim

from harness import DISTINCT_DEVICES, NATIVE, counting

OPTIMIZERS = {
    "sgd": partial(optim.SGD, lr=0.1, momentum=0.9, weight_decay=0.01),
    "nesterov": partial(optim.SGD, lr=0.1, momentum=0.9, nesterov=True),
    "adam": partial(optim.Adam, lr=0.1),
    "adam, one at a time": partial(optim.Adam, lr=0.1, foreach=False),
    "adamw": partial(optim.AdamW, lr=0.1, amsgrad=True),
    "rmsprop": partial(optim.RMSprop, momentum=0.5, centered=True),
    "adagrad": partial(optim.Adagrad, lr=0.1),
}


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


@pytest.mark.parametrize("name", ["sgd", "adam", "adam, one at a time"])
def test_many_tensors_are_updated_in_one_dispatch(name):
    optimizer = OPTIMIZERS[name](parameters(range(8, 808, 8), NATIVE))
    for _ in range(2):
        optimizer.step()
        torch.pumice.synchronize()
    for group in optimizer.param_groups:
        group["lr"] /= 2
    with counting() as moved:
        optimizer.step()
    assert (moved["dispatches"], moved["submits"], moved["compiles"]) == (1, 1, 0)
