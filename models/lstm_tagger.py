"""A bidirectional LSTM that tags each token, for any batch size and length. Token 0 is padding."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

VOCABULARY = 2000
TAGS = 17


def build(units: int = 64) -> Any:
    """Its weights are random."""
    keras.utils.set_random_seed(0)
    tokens = keras.Input((None,), dtype="int32", name="tokens")
    embedded = keras.layers.Embedding(VOCABULARY, 32, mask_zero=True)(tokens)
    states = keras.layers.Bidirectional(keras.layers.LSTM(units, return_sequences=True))(embedded)
    return keras.Model(tokens, {"tags": keras.layers.Dense(TAGS, name="tags")(states)})


def example_inputs(count: int = 8, seed: int = 0, length: int = 40) -> dict[str, NDArray[Any]]:
    random = np.random.default_rng(seed)
    tokens = random.integers(1, VOCABULARY, (count, length), dtype=np.int32)
    tokens[np.arange(length) >= random.integers(length // 2, length + 1, (count, 1))] = 0
    return {"tokens": tokens}
