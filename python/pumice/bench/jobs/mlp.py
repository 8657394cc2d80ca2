"""Perceptrons for MNIST's shapes, with Keras's default learning rates."""

from functools import partial

from torch import nn, optim

from pumice.bench.jobs.job import Job
from pumice.bench.jobs.training import Training, random_batches

# With only a few, the model learns them by heart, and its gradients sink into slow denormal numbers.
BATCHES = 256


def with_adam(batch: int) -> Job:
    model = nn.Sequential(nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Dropout(0.2), nn.Linear(128, 10))
    return Training(model, partial(optim.Adam, lr=0.001), random_batches(BATCHES, batch, 28, 28))


def with_sgd(batch: int) -> Job:
    model = nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 10))
    return Training(model, partial(optim.SGD, lr=0.01), random_batches(BATCHES, batch, 784))
