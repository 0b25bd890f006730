"""Five small classifiers to train on a device, compiled with Adam, and data that they can learn."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers
from numpy.typing import NDArray

CLASSES = 10
_WORDS = 5000


def _mlp() -> tuple[Any, Any]:
    x = keras.Input((784,))
    hidden = layers.Dropout(0.2)(layers.Dense(256, "relu")(x))
    return x, layers.Dense(128, "relu")(hidden)


def _cnn() -> tuple[Any, Any]:
    y = x = keras.Input((28, 28, 1))
    for filters in (16, 32):
        y = layers.BatchNormalization()(layers.Conv2D(filters, 3, 1, "same", use_bias=False)(y))
        y = layers.MaxPooling2D()(layers.ReLU()(y))
    return x, layers.Flatten()(y)


def _lstm() -> tuple[Any, Any]:
    x = keras.Input((32, 16))
    return x, layers.LSTM(64)(x)


def _embedding() -> tuple[Any, Any]:
    x = keras.Input((40,), dtype="int32")
    mean = layers.GlobalAveragePooling1D()(layers.Embedding(_WORDS, 32)(x))
    return x, layers.Dense(32, "relu")(mean)


def _transformer() -> tuple[Any, Any]:
    x = keras.Input((32,), dtype="int32")
    y = layers.Embedding(_WORDS // 5, 64)(x)
    for _ in range(2):
        attended = layers.Dropout(0.1)(layers.MultiHeadAttention(4, 16)(y, y))
        y = layers.LayerNormalization()(y + attended)
        y = layers.LayerNormalization()(y + layers.Dense(64)(layers.Dense(128, "relu")(y)))
    return x, layers.GlobalAveragePooling1D()(y)


KINDS: dict[str, Callable[[], tuple[Any, Any]]] = {
    "MLP": _mlp,
    "CNN with batch norm": _cnn,
    "LSTM": _lstm,
    "embedding": _embedding,
    "transformer": _transformer,
}


def build(kind: str = "MLP") -> Any:
    """It sets Keras's global seed, so that each call gives the same weights."""
    keras.utils.set_random_seed(0)
    x, features = KINDS[kind]()
    model = keras.Model(x, layers.Dense(CLASSES)(features))
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


def example_inputs(model: Any, count: int = 32, seed: int = 0) -> dict[str, NDArray[Any]]:
    """A batch for `train`. Each class has words of its own, or a pattern under the noise."""
    random, shape = np.random.default_rng(seed), model.input.shape[1:]
    y = random.integers(CLASSES, size=count, dtype=np.int32)
    if model.input.dtype == "int32":
        words = random.integers(90, size=(count, *shape), dtype=np.int32)
        return {"x": words * CLASSES + y[:, None], "y": y}
    patterns = np.random.default_rng(CLASSES).normal(size=(CLASSES, *shape))
    return {
        "x": (0.3 * patterns[y] + random.normal(size=(count, *shape))).astype(np.float32),
        "y": y,
    }
