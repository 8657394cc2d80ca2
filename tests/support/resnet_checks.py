"""Compares one step of a ResNet on a device with the same step on the CPU, from the same weights.

Whole runs cannot be compared: they drift apart even between two runs on the CPU.
"""

import copy
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import nn


@dataclass
class Step:
    loss: float
    gradients: torch.Tensor
    statistics: dict[str, torch.Tensor]
    gates: list[torch.Tensor]
    """For each ReLU, which inputs it let through."""


def take_step(model, images, labels, device, dtype, gates=None):
    """With `gates`, each ReLU lets through what it did in another run, whatever its own input's sign."""
    model = copy.deepcopy(model).to(device, dtype).train()
    model.zero_grad()
    seen = []

    def gate(module, inputs, output):
        seen.append(output > 0)
        return None if gates is None else inputs[0] * gates[len(seen) - 1]

    for module in model.modules():
        if isinstance(module, nn.ReLU):
            module.inplace = gates is None
            module.register_forward_hook(gate)
    loss = F.cross_entropy(model(images.to(device, dtype)), labels.to(device))
    loss.backward()
    gradients = torch.cat([parameter.grad.cpu().double().flatten() for parameter in model.parameters()])
    statistics = {name: buffer.cpu() for name, buffer in model.named_buffers()}
    return Step(loss.item(), gradients, statistics, [tensor.cpu() for tensor in seen])


def gradient_error(model, images, labels, step):
    """The relative error against float64.

    A ReLU input that rounds across zero switches a whole path on or off, which says nothing about
    accuracy. So the float64 run uses the same gates as the run that it judges.
    """
    exact = take_step(model, images, labels, "cpu", torch.float64, step.gates).gradients
    return ((step.gradients - exact).norm() / exact.norm()).item()


def assert_step_matches_cpu(model, images, labels, device):
    """Returns a line of the figures."""
    model = copy.deepcopy(model).cpu()
    ours, cpu = (take_step(model, images, labels, where, torch.float32) for where in (device, "cpu"))
    our_error, cpu_error = (gradient_error(model, images, labels, step) for step in (ours, cpu))
    figures = (
        f"loss {ours.loss:.6f} (CPU {cpu.loss:.6f}), gradient error {our_error:.2e} (CPU {cpu_error:.2e})"
    )
    assert abs(ours.loss - cpu.loss) <= 1e-4, figures
    assert our_error <= 5 * cpu_error, figures
    torch.testing.assert_close(ours.statistics, cpu.statistics, rtol=1e-4, atol=1e-4)

    with torch.no_grad():
        expected = model.eval()(images)
        actual = model.to(device)(images.to(device)).cpu()
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-4 * expected.abs().max().item())
    return figures
