"""The loops that the examples share. Nothing here is particular to Pumice but the import."""

import argparse
from collections.abc import Iterable, Sequence

import torch
import torch.nn.functional as F
from rich.progress import track
from torch import nn

import pumice.torch  # noqa: F401 (registers the device)

Batch = Sequence[torch.Tensor]


def positive(text: str) -> int:
    value = int(text)
    if value < 1:
        raise argparse.ArgumentTypeError(f"expected 1 or more, but got {value}")
    return value


def common_options(description: str | None, epochs: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--device", default="pumice", help="a PyTorch device, such as pumice:1 or cpu")
    parser.add_argument("--epochs", type=positive, default=epochs, help="passes over the training set")
    parser.add_argument("--batch-size", type=positive, default=32, help="samples in a step")
    parser.add_argument("--seed", type=int, default=0, help="for the weights, the shuffling and dropout")
    return parser


def describe(device: torch.device) -> str:
    module = torch.get_device_module(device)
    return (
        f"{device} ({module.get_device_name(device)})" if hasattr(module, "get_device_name") else str(device)
    )


def train_epoch(
    model: nn.Module, optimizer: torch.optim.Optimizer, batches: Iterable[Batch], title: str
) -> float:
    """Returns the mean loss."""
    device = next(model.parameters()).device
    model.train()
    total = torch.zeros((), device=device)
    count = 0
    for images, labels in track(batches, title):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images.to(device)), labels.to(device))
        loss.backward()
        optimizer.step()
        # Summed on the device: reading the loss at every step would make the host wait for it.
        total += loss.detach() * len(labels)
        count += len(labels)
    return total.item() / count


@torch.no_grad()
def accuracy(model: nn.Module, batches: Iterable[Batch]) -> float:
    device = next(model.parameters()).device
    model.eval()
    correct = torch.zeros((), dtype=torch.int64, device=device)
    count = 0
    for images, labels in batches:
        correct += (model(images.to(device)).argmax(1) == labels.to(device)).sum()
        count += len(labels)
    return correct.item() / count


def fit(
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    train: Iterable[Batch],
    test: Iterable[Batch],
    epochs: int,
) -> None:
    print(f"Training on {describe(next(model.parameters()).device)}")
    for epoch in range(1, epochs + 1):
        loss = train_epoch(model, optimizer, train, f"Epoch {epoch}/{epochs}")
        print(f"loss {loss:.4f}, test accuracy {accuracy(model, test):.2%}")
