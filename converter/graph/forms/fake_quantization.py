"""Fake quantization, on TensorFlow's grid.

The stock converter makes it a QUANTIZE and a DEQUANTIZE, whose grid it works out in its own way,
and adds more of them after a mean or a concatenation. A float model gets plain arithmetic instead.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from ..values import Value
from .common import Chooser, Form


def _grid(node: Value) -> Form:
    """A function from the given range to one that has zero on a step, and the size of a step."""
    first, last = float(node.attribute("narrow_range").b), 2.0 ** node.attribute("num_bits").i - 1
    given = node.attribute("min").f, node.attribute("max").f

    def grid(low: Any = given[0], high: Any = given[1]) -> tuple[Any, Any, Any]:
        low, high = tf.convert_to_tensor(low), tf.convert_to_tensor(high)
        step = (high - low) / (last - first)
        # A range from 0 to 0 gives zeros.
        zero = first - low / tf.where(step > 0, step, 1)
        zero = tf.floor(tf.minimum(tf.maximum(zero, first), last) + 0.5)
        return (first - zero) * step, (last - zero) * step, step

    return grid


def _with_min_max(node: Value) -> Form:
    grid = _grid(node)

    def form(x: Any, *ends: Any) -> Any:
        low, high, step = grid(*ends)
        per_unit = 1 / tf.where(step > 0, step, 1)
        steps = (tf.maximum(tf.minimum(x, high), low) - low) * per_unit
        # Adding whole steps, and not `low`, keeps zero exact.
        return (tf.floor(steps + 0.5) + tf.round(low * per_unit)) * step

    return form


def _with_nudged_range(node: Value) -> Form | None:
    """Where zero falls halfway between two steps, the stock converter may pick the other one."""
    keywords = {
        "num_bits": node.attribute("num_bits").i,
        "narrow_range": node.attribute("narrow_range").b,
    }
    if not all(each.constant for each in node.inputs[1:]):
        return _with_min_max(node)
    with tf.init_scope():
        low, high, _ = _grid(node)(
            *(each.constant.value for each in node.inputs[1:] if each.constant)
        )
    op = (
        tf.raw_ops.FakeQuantWithMinMaxVarsPerChannel
        if low.shape.rank
        else tf.raw_ops.FakeQuantWithMinMaxVars
    )
    return lambda x, *given: op(inputs=x, min=low.numpy(), max=high.numpy(), **keywords)


def _quantize_and_dequantize(node: Value) -> Form | None:
    is_signed, is_given = node.attribute("signed_input").b, node.attribute("range_given").b
    axis, rank = node.attribute("axis").i, node.inputs[0].rank
    rounds_up = node.attribute("round_mode").s == b"HALF_UP"
    bits = node.inputs[3].array if node.inputs[3:] else node.attribute("num_bits").i
    if bits is None or (axis != -1 and rank is None):
        return None
    last = 2.0 ** (int(bits) - is_signed) - 1
    first = -last - (not node.attribute("narrow_range").b) if is_signed else 0.0
    others = None if axis == -1 else [each for each in range(rank or 0) if each != axis]

    def form(x: Any, low: Any, high: Any, *num_bits: Any) -> Any:
        if not is_given:
            low, high = tf.reduce_min(x, others), tf.reduce_max(x, others)
        if others is not None:
            shape = [1 if each in others else -1 for each in range(rank or 0)]
            low, high = tf.reshape(low, shape), tf.reshape(high, shape)
        largest = np.finfo(x.dtype.as_numpy_dtype).max
        by_low = tf.where(first * low > 0, first / low, largest)
        by_high = tf.where(last * high > 0, last / high, largest)
        is_by_low = by_low < by_high
        step = tf.where(is_by_low, low / (first or 1), high / last)
        if is_given:
            low, high = (
                tf.where(is_by_low, low, first * step),
                tf.where(is_by_low, last * step, high),
            )
            x = tf.maximum(tf.minimum(x, high), low)
        steps = x * tf.minimum(by_low, by_high)
        return (tf.floor(steps + 0.5) if rounds_up else tf.round(steps)) * step

    return form


def _unless_range_is_fixed(node: Value) -> Form | None:
    is_fixed = node.attribute("range_given").b and node.attribute("axis").i == -1
    return None if is_fixed else _quantize_and_dequantize(node)


_WITH_MIN_MAX = (
    "FakeQuantWithMinMaxArgs",
    "FakeQuantWithMinMaxVars",
    "FakeQuantWithMinMaxVarsPerChannel",
)
_QUANTIZE_AND_DEQUANTIZE = [f"QuantizeAndDequantizeV{version}" for version in (2, 3, 4)]
IN_FLOAT: dict[str, Chooser] = {
    **dict.fromkeys(_WITH_MIN_MAX, _with_min_max),
    **dict.fromkeys(_QUANTIZE_AND_DEQUANTIZE, _quantize_and_dequantize),
}
WITH_RANGES: dict[str, Chooser] = {
    **dict.fromkeys(_WITH_MIN_MAX, _with_nudged_range),
    **dict.fromkeys(_QUANTIZE_AND_DEQUANTIZE, _unless_range_is_fixed),
}
