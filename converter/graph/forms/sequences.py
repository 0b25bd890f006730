"""Range and Unique, whose builtins are right only on integers."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from ..values import Value
from .common import Form, length


def range_of_floats(node: Value) -> Form | None:
    """The builtin adds the step again and again, so its rounding errors pile up."""
    dtype = tf.as_dtype(node.attribute("Tidx").type)

    def form(start: Any, limit: Any, delta: Any) -> Any:
        steps = (limit - start) / delta
        # The builtin raises on a negative count, as TensorFlow does on a step that never arrives.
        arrives = tf.not_equal(delta, 0) & (steps >= 0)
        count = tf.where(arrives, tf.cast(tf.math.ceil(steps), tf.int32), -1)
        return start + tf.cast(tf.range(count), dtype) * delta

    return form if dtype.is_floating else None


def unique_floats(node: Value) -> Form | None:
    """The builtin takes NaN as equal to everything, and TensorFlow as equal to nothing."""

    def form(x: Any) -> Any:
        positions = tf.range(length(x))
        is_number = tf.equal(x, x)
        groups = tf.unique(tf.where(is_number, x, 0)).idx
        keys, indices = tf.unique(tf.where(is_number, groups, -1 - positions))
        firsts = tf.math.unsorted_segment_min(positions, indices, length(keys))
        return tf.gather(x, firsts), tf.cast(indices, node.attribute("out_idx").type)

    return form if node.dtype == "float32" else None
