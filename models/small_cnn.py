"""A small image classifier with seeded, untrained weights and an activation of your choice."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

IMAGE_SHAPE = (32, 32, 3)
CLASSES = 10


def build(activation: str | Callable[[Any], Any] = "softplus") -> Any:
    """`activation` is a function, "erf", or a name that Keras knows, such as "tanh"."""
    function = tf.math.erf if activation == "erf" else activation
    x = image = keras.Input(IMAGE_SHAPE, name="image")
    for seed, filters in enumerate((16, 32, 32)):
        weights = keras.initializers.HeNormal(seed)
        x = keras.layers.Conv2D(filters, 3, 2, "same", kernel_initializer=weights)(x)
        x = keras.layers.Activation(function)(x)
    x = keras.layers.Flatten()(x)
    logits = keras.layers.Dense(CLASSES, kernel_initializer=keras.initializers.HeNormal(3))(x)
    return keras.Model(image, {"logits": logits})


def example_inputs(count: int = 8, seed: int = 0) -> dict[str, NDArray[Any]]:
    images = np.random.default_rng(seed).uniform(-1, 1, (count, *IMAGE_SHAPE))
    return {"image": images.astype(np.float32)}
