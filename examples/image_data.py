"""MNIST and CIFAR-10 as tensors of bytes: read from a folder that has them, or else downloaded into it."""

import gzip
from pathlib import Path

import numpy as np
import torch
from torchvision import datasets

Split = tuple[torch.Tensor, torch.Tensor]
"""Images (count, channel, height, width) and their labels."""


def _find(folder: Path, subfolder: str, name: str) -> Path | None:
    return next((path for path in (folder / subfolder / name, folder / name) if path.is_file()), None)


def _read_idx(path: Path, header_bytes: int) -> torch.Tensor:
    return torch.frombuffer(
        bytearray(gzip.decompress(path.read_bytes())), dtype=torch.uint8, offset=header_bytes
    )


def mnist(folder: Path, train: bool) -> Split:
    """Looks for the four original `.gz` files in `folder` or in its `mnist`."""
    part = "train" if train else "t10k"
    images = _find(folder, "mnist", f"{part}-images-idx3-ubyte.gz")
    labels = _find(folder, "mnist", f"{part}-labels-idx1-ubyte.gz")
    if images and labels:
        return _read_idx(images, 16).view(-1, 1, 28, 28), _read_idx(labels, 8).long()
    data = datasets.MNIST(folder, train, download=True)
    return data.data.unsqueeze(1), data.targets


def cifar10(folder: Path, train: bool) -> Split:
    """Looks for `cifar10-sample.npz` in `folder` or in its `cifar10-sample`.

    That file holds `x_train` and `x_test`, each (count, 32, 32, 3), and `y_train` and `y_test`.
    """
    if sample := _find(folder, "cifar10-sample", "cifar10-sample.npz"):
        part = "train" if train else "test"
        with np.load(sample) as arrays:
            images, labels = arrays[f"x_{part}"], arrays[f"y_{part}"]
    else:
        data = datasets.CIFAR10(folder, train, download=True)
        images, labels = data.data, data.targets
    return torch.tensor(images).permute(0, 3, 1, 2).contiguous(), torch.tensor(labels).long().flatten()
