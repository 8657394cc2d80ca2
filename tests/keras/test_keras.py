"""Keras on the device, against Keras on the CPU."""

import importlib
import os
from unittest import mock

import numpy as np
import pytest
import torch

import pumice
from harness import BOTH, CPU_DEVICE, DEVICE, final_accuracy, run_process
from pumice import tile

RANDOM = np.random.default_rng(0)
IMAGES, TOKENS = RANDOM.normal(size=(8, 4, 4, 2)), RANDOM.integers(6, size=(8, 2))
LABELS = RANDOM.integers(4, size=8)


@pytest.fixture(scope="module")
def keras(tmp_path_factory):
    with mock.patch.dict(os.environ, KERAS_HOME=str(tmp_path_factory.mktemp("keras"))):
        importlib.import_module("pumice.keras")
    return importlib.import_module("keras")


def classifier(keras, inputs, hidden, optimizer):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input(inputs.shape[1:]), *hidden(keras.layers), keras.layers.Dense(4)])
    model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


def flat(layers):
    return [layers.Flatten()]


def convolutional(layers):
    return [
        layers.Conv2D(4, 3, padding="same", activation="relu"),
        layers.BatchNormalization(),
        layers.MaxPooling2D(),
        layers.Flatten(),
    ]


def recurrent(layers):
    return [layers.Embedding(6, 4), layers.LSTM(4)]


@pytest.mark.parametrize(
    ("inputs", "hidden", "optimizer"),
    [(IMAGES, flat, "adam"), (IMAGES, convolutional, "sgd"), (TOKENS, recurrent, "sgd")],
    ids=["dense", "convolutional", "recurrent"],
)
def test_fit_evaluate_and_predict_match_the_cpu(keras, inputs, hidden, optimizer):
    def results(model):
        losses = model.fit(inputs, LABELS, epochs=3, shuffle=False, verbose=0).history["loss"]
        losses.append(model.evaluate(inputs, LABELS, verbose=0))
        return np.float32(losses), model.predict(inputs, verbose=0), model.get_weights()

    model = classifier(keras, inputs, hidden, optimizer)
    with keras.device("cpu:0"):
        reference = classifier(keras, inputs, hidden, optimizer)
        reference.set_weights(model.get_weights())
        expected = results(reference)
    torch.testing.assert_close(results(model), expected)
    assert {weight.value.device for weight in model.weights} == {DEVICE}
    assert all(weight.value.is_cpu for weight in reference.weights)


def test_a_model_fits_on_vulkan_as_on_the_cpu_device(keras):
    def losses(device):
        with keras.device(f"gpu:{device.index}"):
            model = classifier(keras, IMAGES, flat, "sgd")
            model.set_weights([np.full(weight.shape, 0.01) for weight in model.weights])
            assert {weight.value.device for weight in model.weights} == {device}
            return np.float32(model.fit(IMAGES, LABELS, epochs=3, shuffle=False, verbose=0).history["loss"])

    torch.testing.assert_close(*map(losses, BOTH))


def test_sgd_with_momentum_follows_its_definition(keras):
    weight, optimizer = keras.Variable([1.0, 2.0]), keras.optimizers.SGD(0.25, momentum=0.5, nesterov=True)
    for _ in range(2):
        optimizer.apply([keras.ops.convert_to_tensor([4.0, -8.0])], [weight])
    # In steps of rate * gradient, the velocity is 1 and then 1.5, and each update is 1 + velocity / 2.
    assert weight.numpy().tolist() == [1 - 3.25, 2 + 6.5]


def test_a_saved_model_goes_on_training_the_same(keras, tmp_path):
    model = classifier(keras, IMAGES, flat, "adam")
    model.fit(IMAGES, LABELS, shuffle=False, verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    for each in model, loaded:
        each.fit(IMAGES, LABELS, shuffle=False, verbose=0)
    assert loaded.weights[0].value.device == DEVICE
    torch.testing.assert_close(loaded.get_weights(), model.get_weights(), rtol=0, atol=0)


def test_mixed_precision_matches_the_cpu(keras, request):
    request.addfinalizer(lambda: keras.mixed_precision.set_global_policy("float32"))
    keras.mixed_precision.set_global_policy("mixed_float16")
    model, reference = (classifier(keras, IMAGES, flat, "sgd") for _ in range(2))
    before = model.get_weights()[0]
    model.fit(IMAGES, LABELS, epochs=2, shuffle=False, verbose=0)
    with keras.device("cpu"):
        reference.fit(IMAGES, LABELS, epochs=2, shuffle=False, verbose=0)
    assert model(IMAGES).dtype == torch.float16
    assert not np.allclose(model.get_weights()[0], before)
    # PyTorch's tolerance for float16, which the gradients were computed in.
    torch.testing.assert_close(model.get_weights(), reference.get_weights(), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("workload", ["mlp-adam", "mlp-sgd"])
def test_a_step_of_the_examples_is_few_kernels_and_compiles_once(keras, workload):
    model, optimizer, batch_size = importlib.import_module("keras_mnist").WORKLOADS[workload]()
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    steps, counts = 4, []
    images, labels = RANDOM.random((steps * batch_size, 28, 28)), np.full(steps * batch_size, 3)
    count = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: counts.append(pumice.stats()))
    history = model.fit(images, labels, batch_size, epochs=2, callbacks=[count], verbose=0).history
    first, second = counts
    assert second["compiles"] == first["compiles"]
    # Vulkan updates all the weights in one dispatch, and the CPU device one by one.
    unbatched = len(model.weights) - 1 if DEVICE == CPU_DEVICE else 0
    assert second["dispatches"] - first["dispatches"] <= (30 + unbatched) * steps
    assert history["loss"][1] < history["loss"][0]


@pytest.mark.conformance
@pytest.mark.parametrize(("workload", "published"), [("mlp-adam", 97.7), ("mlp-sgd", 93.6)])
def test_the_examples_reach_their_published_accuracy(request, workload, published):
    data = request.config.getoption("--data") or "data"
    assert final_accuracy("keras_mnist.py", workload, "--data", data) >= published - 0.5


def test_gpu_names_are_pumice_devices(keras):
    with keras.device("GPU:1"):
        assert keras.ops.convert_to_tensor([1]).device == torch.device("pumice:1")
    with pytest.raises(RuntimeError, match="no device pumice:99"), keras.device("gpu:99"):
        pass


def test_importing_keras_first_says_what_to_do(tmp_path):
    result = run_process(
        "-c", "import keras, pumice.keras", check=False, KERAS_BACKEND="torch", KERAS_HOME=tmp_path
    )
    assert "Put `import pumice.keras` above every import of Keras" in result.stderr


def test_a_layer_written_in_tile_trains_like_dense(keras):
    dense = tile.compile(
        "function (X[N,I], W[I,J], B) -> (Y) { P[n,j : N,J] = +(X[n,i] * W[i,j]); Y = P + B; }"
    )

    class TileDense(keras.layers.Dense):
        def call(self, inputs):
            return dense(inputs, self.kernel, self.bias)

    def trained(layer):
        model = classifier(keras, IMAGES, lambda layers: [layers.Flatten(), layer(4)], "sgd")
        model.fit(IMAGES, LABELS, epochs=3, shuffle=False, verbose=0)
        return model.get_weights()

    torch.testing.assert_close(trained(TileDense), trained(keras.layers.Dense))
