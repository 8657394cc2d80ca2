"""PyTorch's ModuleInfo and optimizer databases, in float32."""

import copy
import random

import pytest
import torch
from torch.testing._internal.common_modules import module_db
from torch.testing._internal.common_optimizers import optim_db
from torch.utils._pytree import tree_leaves, tree_map

import pumice
from harness import DEVICE
from operator_database import gradients_of, moved
from tolerances import tolerance_for

pytestmark = pytest.mark.conformance


def assert_all_close(actual, expected):
    for got, want in zip(actual, expected, strict=True):
        torch.testing.assert_close(got, want, equal_nan=True, **tolerance_for(want))


def forward_and_backward(module, given, device):
    module = copy.deepcopy(module).to(device)
    args, kwargs = inputs = tree_map(lambda value: moved(value, device), (given.args, given.kwargs))
    outputs = [each for each in tree_leaves(module(*args, **kwargs)) if isinstance(each, torch.Tensor)]
    gradients = gradients_of(outputs, (inputs, list(module.parameters())))
    return [each.detach().cpu() for each in [*outputs, *gradients, *module.buffers()]]


@pytest.mark.parametrize("entry", module_db, ids=lambda entry: entry.name)
def test_a_module_matches_the_cpu(entry, request):
    samples = entry.module_inputs_func(entry, "cpu", torch.float32, requires_grad=True, training=True)
    for sample in random.Random(0).sample(samples, min(request.config.getoption("--samples"), len(samples))):
        module = entry.module_cls(*sample.constructor_input.args, **sample.constructor_input.kwargs).float()
        # A lazy module gets its weights from its first call.
        module(*sample.forward_input.args, **sample.forward_input.kwargs)
        # Each device has its own random numbers.
        for part in module.modules():
            if isinstance(part, torch.nn.Dropout | torch.nn.RReLU | torch.nn.MultiheadAttention):
                part.eval()
        assert_all_close(
            *(forward_and_backward(module, sample.forward_input, device) for device in (DEVICE, "cpu"))
        )
    assert pumice.stats()["fallbacks"] == 0


def three_steps(optimizer_class, options, device):
    torch.manual_seed(0)
    weight = torch.randn(4, 6).to(device).requires_grad_()
    optimizer = optimizer_class([weight], **options)

    def closure():
        optimizer.zero_grad()
        loss = (weight - 1).square().sum() + weight.sin().sum()
        loss.backward()
        return loss

    for _ in range(3):
        optimizer.step(closure)
    return [weight.detach().cpu()]


@pytest.mark.parametrize(
    "entry", [each for each in optim_db if not each.only_supports_sparse_grads], ids=lambda entry: entry.name
)
def test_an_optimizer_matches_the_cpu(entry):
    for sample in entry.optim_inputs_func("cpu", torch.float32):
        for form in [{}, *({name: True} for name in entry.supported_impls if name != "differentiable")]:
            options = sample.kwargs | form
            # PyTorch refuses this pair on every device.
            if "foreach" in form and isinstance(options.get("lr"), torch.Tensor):
                continue
            assert_all_close(*(three_steps(entry.optim_cls, options, device) for device in (DEVICE, "cpu")))
    assert pumice.stats()["fallbacks"] == 0
