"""A small 3-D CNN that classifies clips of 8 frames of 32 by 32 pixels."""

from __future__ import annotations

from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

CLIP_SHAPE = (8, 32, 32, 3)
CLASSES = 10


def build() -> Any:
    """Its weights are random."""
    keras.utils.set_random_seed(0)
    layers = keras.layers
    clips = keras.Input(CLIP_SHAPE, name="clips")
    x = layers.MaxPooling3D((1, 2, 2))(
        layers.Conv3D(8, 3, padding="same", activation="relu")(clips)
    )
    x = layers.MaxPooling3D(2)(layers.Conv3D(16, 3, padding="same", activation="relu")(x))
    x = layers.AveragePooling3D(3, strides=2, padding="same")(x)
    return keras.Model(clips, {"logits": layers.Dense(CLASSES, name="logits")(layers.Flatten()(x))})


def example_inputs(count: int = 4, seed: int = 0) -> dict[str, NDArray[Any]]:
    return {"clips": np.random.default_rng(seed).random((count, *CLIP_SHAPE), np.float32)}
