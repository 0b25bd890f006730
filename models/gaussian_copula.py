"""A bivariate Gaussian copula: its log density, and the distribution of v given u."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from .black_scholes import normal_cdf

CORRELATION = 0.6


def copula(u: Any, v: Any) -> dict[str, Any]:
    x, y = tf.math.ndtri(u), tf.math.ndtri(v)
    deviation = math.sqrt(1 - CORRELATION**2)
    residual = (y - CORRELATION * x) * (1 / deviation)
    return {
        "log_density": 0.5 * (tf.square(y) - tf.square(residual)) - math.log(deviation),
        "conditional": normal_cdf(residual),
    }


def build() -> Any:
    return tf.function(copula, [tf.TensorSpec([None], name=name) for name in "uv"])


def example_inputs(count: int = 1000, seed: int = 0) -> dict[str, NDArray[Any]]:
    random = np.random.default_rng(seed)
    return {name: random.uniform(1e-6, 1 - 1e-6, count).astype(np.float32) for name in "uv"}
