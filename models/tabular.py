"""A classifier of raw columns, whose typical values run from 0.004 to 900.

`build` trains it for some seconds on the Wisconsin diagnostic breast cancer data, which comes with
the package scikit-learn.
"""

from __future__ import annotations

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from sklearn.datasets import load_breast_cancer

TRAINING_ROWS, TEST_ROWS = slice(400), slice(400, None)


def records(rows: slice) -> tuple[NDArray[Any], NDArray[Any]]:
    """Columns and labels, from a seeded shuffle of the 569 records."""
    columns, labels = load_breast_cancer(return_X_y=True)
    chosen = np.random.default_rng(0).permutation(len(labels))[rows]
    return columns[chosen].astype(np.float32), labels[chosen]


def build() -> Any:
    columns, labels = records(TRAINING_ROWS)
    keras.utils.set_random_seed(0)
    layers = keras.layers
    network = keras.Sequential(
        [
            keras.Input(columns.shape[1:]),
            layers.Normalization(mean=columns.mean(0), variance=columns.var(0)),
            *(layers.Dense(width, activation="relu") for width in (256, 256)),
            layers.Dense(2),
        ]
    )
    network.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    network.fit(columns, labels, epochs=10, verbose=0)
    spec = tf.TensorSpec([None, columns.shape[1]], name="columns")
    return tf.function(lambda columns: {"logits": network(columns)}, [spec], autograph=False)


def example_inputs(rows: slice = TEST_ROWS) -> dict[str, NDArray[Any]]:
    return {"columns": records(rows)[0]}
