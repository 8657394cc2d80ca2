"""Trains torchvision's ResNet-50 on CIFAR-10 with SGD."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, default_collate
from torchvision.models import resnet50

from image_data import cifar10
from training import Batch, common_options, fit, positive


def prepare(images: torch.Tensor, size: int) -> torch.Tensor:
    """From bytes to floats between -1 and 1, `size` pixels a side."""
    return F.interpolate(images / 127.5 - 1, size, mode="bilinear")


def optimizer_for(model: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9, weight_decay=1e-4)


def main() -> None:
    parser = common_options(__doc__, epochs=1)
    parser.add_argument(
        "--data", type=Path, default=Path("data"), help="where CIFAR-10 is, or is downloaded to"
    )
    parser.add_argument(
        "--image-size", type=positive, default=224, help="images are resized to this many pixels a side"
    )
    parser.add_argument("--samples", type=positive, help="use only this many images of each set")
    options = parser.parse_args()
    torch.manual_seed(options.seed)

    def collate(samples: list[Batch]) -> Batch:
        images, labels = default_collate(samples)
        return prepare(images, options.image_size), labels

    def batches(train: bool) -> DataLoader[tuple[torch.Tensor, ...]]:
        images, labels = (tensor[: options.samples] for tensor in cifar10(options.data, train))
        # Batch norm cannot train on a last batch of one image.
        drop_last = train and len(labels) % options.batch_size == 1
        return DataLoader(
            TensorDataset(images, labels),
            options.batch_size,
            shuffle=train,
            collate_fn=collate,
            drop_last=drop_last,
        )

    model = resnet50(num_classes=10).to(options.device)
    fit(model, optimizer_for(model), batches(train=True), batches(train=False), options.epochs)


if __name__ == "__main__":
    main()
