"""Convolutional networks."""

from functools import partial

import torch
from torch import nn, optim
from torchvision.models import mobilenet_v3_large, resnet

from pumice.bench.jobs.job import Call, Job
from pumice.bench.jobs.training import Training, random_batches

SGD = partial(optim.SGD, lr=0.001, momentum=0.9, weight_decay=1e-4)


def convolution(batch: int, pixels: int) -> Job:
    return Call(nn.Conv2d(3, 8, 3, padding=1), torch.randn(batch, 3, pixels, pixels))


def espcn(width: int, height: int) -> Job:
    """Doubles a colour frame's width and height (Shi and others, 2016)."""
    model = nn.Sequential(
        nn.Conv2d(3, 64, 5, padding=2),
        nn.Tanh(),
        nn.Conv2d(64, 32, 3, padding=1),
        nn.Tanh(),
        nn.Conv2d(32, 3 * 2 * 2, 3, padding=1),
        nn.PixelShuffle(2),
    )
    return Call(model, torch.rand(1, 3, height, width))


def resnet50(classes: int) -> nn.Module:
    model: nn.Module = resnet.resnet50(num_classes=classes)
    # At the default of 1, the untrained network so amplifies rounding that no two devices' gradients agree.
    for module in model.modules():
        if isinstance(module, resnet.Bottleneck):
            nn.init.constant_(module.bn3.weight, 0.1)
    return model


def resnet50_inference(batch: int, pixels: int) -> Job:
    return Call(resnet50(classes=1000), torch.randn(batch, 3, pixels, pixels))


def resnet50_training(batch: int, pixels: int) -> Job:
    return Training(resnet50(classes=10), SGD, random_batches(4, batch, 3, pixels, pixels))


def mobilenet_inference(batch: int, pixels: int) -> Job:
    model = mobilenet_v3_large()
    # With the initial statistics the activations fade to nothing, where a wrong kernel could hide.
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1
    with torch.no_grad():
        model.features(torch.randn(4, 3, 96, 96))
    return Call(model, torch.randn(batch, 3, pixels, pixels))


def mobilenet_training(batch: int, pixels: int) -> Job:
    model = mobilenet_v3_large(num_classes=10, dropout=0.0)
    return Training(model, SGD, random_batches(4, batch, 3, pixels, pixels))
