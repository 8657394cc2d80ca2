"""Trains as a script for PlaidML does."""

import os

import numpy as np
import plaidml.keras

plaidml.keras.install_backend()
os.environ["KERAS_BACKEND"] = "plaidml.keras.backend"

import keras  # noqa: E402
from keras.layers import Dense  # noqa: E402
from keras.models import Sequential  # noqa: E402

keras.utils.set_random_seed(0)
points = np.random.randn(160, 8)
labels = keras.utils.to_categorical(points[:, 0] > 0)
model = Sequential()
model.add(Dense(2, activation="softmax", input_shape=(8,)))
model.compile(keras.optimizers.SGD(0.5), "categorical_crossentropy", metrics=["accuracy"])
history = model.fit(points, labels, batch_size=16, epochs=3, verbose=0).history
print(model.weights[0].value.device, history["accuracy"][-1])
