"""Trains a small convolutional network on scikit-learn's handwritten digits."""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split

from training import common_options, fit


def network() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1, bias=False),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 10),
    )


def main() -> None:
    options = common_options(__doc__, epochs=5).parse_args()
    torch.manual_seed(options.seed)

    digits = load_digits()
    images = torch.tensor(digits.images, dtype=torch.float32).unsqueeze(1) / 16
    train, test = random_split(TensorDataset(images, torch.tensor(digits.target)), [0.8, 0.2])

    model = network().to(options.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
    fit(
        model,
        optimizer,
        DataLoader(train, options.batch_size, shuffle=True),
        DataLoader(test, options.batch_size),
        options.epochs,
    )


if __name__ == "__main__":
    main()
