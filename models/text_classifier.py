"""A classifier of raw text: lower case, words, a vocabulary, embeddings and their mean."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

_SENTENCES = (
    "The quick brown fox jumps over the lazy dog.",
    "Zwölf Boxkämpfer jagen Viktor quer über den großen Sylter Deich!",
    "Съешь же ещё этих мягких французских булок, да выпей чаю",
    "",
)


def build(texts: Sequence[str] = _SENTENCES, classes: int = 3, length: int | None = 48) -> Any:
    """Its vocabulary is adapted to `texts`. Each is cut or padded to `length` words, if given."""
    keras.utils.set_random_seed(0)
    words = keras.layers.TextVectorization(20_000, output_sequence_length=length)
    words.adapt(list(texts))
    text = keras.Input((), dtype="string", name="text")
    vectors = keras.layers.Embedding(words.vocabulary_size(), 32)(words(text))
    hidden = keras.layers.Dense(32, "relu")(keras.layers.GlobalAveragePooling1D()(vectors))
    return keras.Model(text, {"scores": keras.layers.Dense(classes, "softmax")(hidden)})


def example_inputs(count: int = 4) -> dict[str, Any]:
    return {"text": np.resize(np.array([each.encode() for each in _SENTENCES], object), count)}
