"""Trains a two-layer perceptron on MNIST with Adam."""

from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from image_data import mnist
from training import common_options, fit, positive


def network(hidden: int = 128) -> nn.Module:
    model = nn.Sequential(
        nn.Flatten(), nn.Linear(28 * 28, hidden), nn.ReLU(), nn.Dropout(0.2), nn.Linear(hidden, 10)
    )
    # Keras's initialisation, which this workload's published accuracy comes from.
    for layer in model:
        if isinstance(layer, nn.Linear):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
    return model


def main() -> None:
    parser = common_options(__doc__, epochs=5)
    parser.add_argument("--data", type=Path, default=Path("data"), help="where MNIST is, or is downloaded to")
    parser.add_argument("--hidden", type=positive, default=128, help="width of the hidden layer")
    parser.add_argument("--samples", type=positive, help="use only this many images of each set")
    options = parser.parse_args()
    torch.manual_seed(options.seed)

    def batches(train: bool) -> DataLoader[tuple[torch.Tensor, ...]]:
        images, labels = (tensor[: options.samples] for tensor in mnist(options.data, train))
        return DataLoader(TensorDataset(images / 255, labels), options.batch_size, shuffle=train)

    model = network(options.hidden).to(options.device)
    fit(
        model, torch.optim.Adam(model.parameters()), batches(train=True), batches(train=False), options.epochs
    )


if __name__ == "__main__":
    main()
