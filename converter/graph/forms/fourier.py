"""The FFT of real numbers, of which the stock converter gives only the first half."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from ..values import Value
from .common import Form


def transform_of_real(node: Value) -> Form | None:
    """Where the builtin takes the length, the model need not have our op: mirror its half."""
    (z,) = node.inputs
    n = z.shape[-1] if z.shape else -1
    types = (z.type_of("SrcT"), z.type_of("DstT")) if z.op == "Cast" else ()
    if types != ("float32", "complex64") or n < 2 or n & (n - 1):
        return None
    bins = np.arange(n, dtype=np.int32)
    sources, signs = np.minimum(bins, n - bins), np.where(2 * bins > n, -1, 1).astype(np.float32)

    def form(z: Any) -> Any:
        half = tf.signal.rfft(tf.math.real(z), [n])
        parts = (tf.math.real(half), tf.math.imag(half))
        real, imaginary = (tf.gather(each, sources, axis=z.shape.rank - 1) for each in parts)
        return tf.bitcast(tf.stack([real, imaginary * signs], -1), tf.complex64)

    return form
