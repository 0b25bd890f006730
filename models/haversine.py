"""Great-circle distances in kilometres between points given in degrees. It needs Asin."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

EARTH_RADIUS = 6371.0088
LIMITS = {"latitude_a": 90, "longitude_a": 180, "latitude_b": 90, "longitude_b": 180}
_RADIANS = math.pi / 180


def distance(latitude_a: Any, longitude_a: Any, latitude_b: Any, longitude_b: Any) -> Any:
    north = tf.square(tf.sin((latitude_b - latitude_a) * (_RADIANS / 2)))
    east = tf.square(tf.sin((longitude_b - longitude_a) * (_RADIANS / 2)))
    chord = north + tf.cos(latitude_a * _RADIANS) * tf.cos(latitude_b * _RADIANS) * east
    return {"distance": 2 * EARTH_RADIUS * tf.asin(tf.sqrt(tf.minimum(chord, 1)))}


def build() -> Any:
    return tf.function(distance, [tf.TensorSpec([None], name=name) for name in LIMITS])


def example_inputs(count: int = 1000, seed: int = 0) -> dict[str, NDArray[Any]]:
    random = np.random.default_rng(seed)
    return {
        name: random.uniform(-limit, limit, count).astype(np.float32)
        for name, limit in LIMITS.items()
    }
