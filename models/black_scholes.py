"""Black-Scholes prices of European options. Stock runtimes refuse it, for want of Erf."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

RATE = 0.03
RANGES = {"spot": (50, 150), "strike": (50, 150), "years": (0.1, 3), "volatility": (0.1, 0.6)}


def normal_cdf(x: Any) -> Any:
    return 0.5 * (1 + tf.math.erf(x * math.sqrt(0.5)))


def prices(spot: Any, strike: Any, years: Any, volatility: Any) -> dict[str, Any]:
    spread = volatility * tf.sqrt(years)
    d1 = (tf.math.log(spot / strike) + RATE * years) / spread + 0.5 * spread
    present_strike = strike * tf.exp(-RATE * years)
    call = spot * normal_cdf(d1) - present_strike * normal_cdf(d1 - spread)
    return {"call": call, "put": call - spot + present_strike}


def build() -> Any:
    return tf.function(prices, [tf.TensorSpec([None], name=name) for name in RANGES])


def example_inputs(count: int = 1000, seed: int = 0) -> dict[str, NDArray[Any]]:
    random = np.random.default_rng(seed)
    return {name: random.uniform(*ends, count).astype(np.float32) for name, ends in RANGES.items()}
