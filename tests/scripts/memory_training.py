"""Trains the model that is named, and prints a digest of its state beside the counters."""

import hashlib
import json
import sys

import torch
from torch import nn

import pumice.torch


def convolutional():
    def block():
        return nn.Sequential(nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.Dropout(0.1))

    head = nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*(block() for _ in range(10)), *head), (8, 16, 16, 16)


def dense():
    """Has 16 MiB of weights."""
    return nn.Sequential(*(nn.Sequential(nn.Linear(512, 512), nn.Tanh()) for _ in range(16))), (8, 512)


def resnet50():
    import torchvision

    return torchvision.models.resnet50(num_classes=10), (4, 3, 112, 112)


torch.manual_seed(0)
model, shape = globals()[sys.argv[1]]()
model.to("pumice")
optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9, weight_decay=1e-4)
inputs, labels = torch.randn(shape).to("pumice"), torch.randint(10, shape[:1]).to("pumice")
losses = []
for _ in range(3):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(inputs), labels)
    loss.backward()
    optimizer.step()
    losses.append(loss.item())

digest = hashlib.sha256()
for tensor in model.state_dict().values():
    digest.update(tensor.cpu().numpy())
print(json.dumps(pumice.stats() | {"digest": digest.hexdigest(), "losses": losses}))
