"""A lossy transmission line in complex64: what its source sees of a load at the far end."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

# Per metre: ohms, henries, siemens and farads, near those of RG-58 cable.
RESISTANCE, INDUCTANCE, CONDUCTANCE, CAPACITANCE = 0.5, 250e-9, 2e-5, 100e-12
METRES = 3.0


def line(hertz: Any, load: Any) -> dict[str, Any]:
    j_omega = tf.complex(tf.zeros_like(hertz), 2 * math.pi * hertz)
    series = RESISTANCE + j_omega * INDUCTANCE
    shunt = CONDUCTANCE + j_omega * CAPACITANCE
    characteristic = tf.sqrt(series / shunt)
    propagation = METRES * characteristic * shunt
    tanh = tf.tanh(propagation)
    reflection = (load - characteristic) / (load + characteristic) * tf.exp(-2 * propagation)
    return {
        "impedance": characteristic
        * (load + characteristic * tanh)
        / (characteristic + load * tanh),
        "reflection": tf.abs(reflection),
        "phase": tf.math.angle(reflection),
    }


def build() -> Any:
    specs = [tf.TensorSpec([None], name="hertz"), tf.TensorSpec([None], tf.complex64, name="load")]
    return tf.function(line, specs)


def example_inputs(count: int = 1000, seed: int = 0) -> dict[str, NDArray[Any]]:
    random = np.random.default_rng(seed)
    load = random.uniform(70, 200, count) + 1j * random.uniform(-100, 100, count)
    hertz = random.uniform(1e6, 3e7, count)
    return {"hertz": hertz.astype(np.float32), "load": load.astype(np.complex64)}
