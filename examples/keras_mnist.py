"""Trains one of two perceptrons on MNIST with Keras."""

import argparse
from pathlib import Path

import pumice.keras  # noqa: F401 (must come before Keras)

# isort: split
import keras
import numpy as np
from keras import layers

from image_data import mnist
from training import describe, positive


def mlp_adam() -> tuple[keras.Model, str, int]:
    """Gives the model, its optimizer and its batch size."""
    hidden = [layers.Dense(128, activation="relu"), layers.Dropout(0.2)]
    return classifier(hidden), "adam", 32


def mlp_sgd() -> tuple[keras.Model, str, int]:
    hidden = [layers.Dense(256, activation="relu"), layers.Dense(256, activation="relu")]
    return classifier(hidden), "sgd", 64


def classifier(hidden: list[keras.Layer]) -> keras.Model:
    return keras.Sequential(
        [keras.Input((28, 28)), layers.Flatten(), *hidden, layers.Dense(10, activation="softmax")]
    )


WORKLOADS = {"mlp-adam": mlp_adam, "mlp-sgd": mlp_sgd}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("workload", nargs="?", choices=WORKLOADS, default="mlp-adam", help="which network")
    parser.add_argument("--data", type=Path, default=Path("data"), help="where MNIST is, or is downloaded to")
    parser.add_argument("--device", default="gpu", help="a Keras device, such as gpu:1 or cpu")
    parser.add_argument("--epochs", type=positive, default=5, help="passes over the training set")
    parser.add_argument("--seed", type=int, default=0, help="for the weights, the shuffling and dropout")
    options = parser.parse_args()
    keras.utils.set_random_seed(options.seed)

    def arrays(train: bool) -> tuple[np.ndarray, np.ndarray]:
        images, labels = mnist(options.data, train)
        return (images.squeeze(1) / 255).numpy(), labels.numpy()

    with keras.device(options.device):
        model, optimizer, batch_size = WORKLOADS[options.workload]()
        print(f"Training on {describe(model.weights[0].value.device)}")
        model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
        model.fit(*arrays(train=True), batch_size=batch_size, epochs=options.epochs, verbose=2)
        loss, accuracy = model.evaluate(*arrays(train=False), batch_size=batch_size, verbose=0)
    print(f"loss {loss:.4f}, test accuracy {accuracy:.2%}")


if __name__ == "__main__":
    main()
