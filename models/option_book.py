"""The value of a book of options in float64, which no stock runtime computes.

Each row of the one input is spot, strike, years, volatility, and 1 for a call or 0 for a put.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from . import black_scholes


def value(options: Any) -> dict[str, Any]:
    both = black_scholes.prices(options[:, 0], options[:, 1], options[:, 2], options[:, 3])
    price = tf.where(options[:, 4] > 0.5, both["call"], both["put"])
    return {"price": price, "total": tf.reduce_sum(price)}


def build() -> Any:
    return tf.function(value, [tf.TensorSpec([None, 5], tf.float64, name="options")])


def example_inputs(count: int = 1000, seed: int = 0) -> dict[str, NDArray[Any]]:
    random = np.random.default_rng(seed)
    terms = [random.uniform(*ends, count) for ends in black_scholes.RANGES.values()]
    return {"options": np.stack([*terms, random.integers(0, 2, count)], axis=1)}
