"""Fake quantization that is to become real. Any other is a composite op, in plain arithmetic."""

from __future__ import annotations

import tensorflow as tf

from ..values import Value
from .common import Chooser, Form

_WITH_MIN_MAX = (
    "FakeQuantWithMinMaxArgs",
    "FakeQuantWithMinMaxVars",
    "FakeQuantWithMinMaxVarsPerChannel",
)


def has_fixed_range(node: Value) -> bool:
    """Whether it is fake quantization whose range the stock converter can apply."""
    if node.op.startswith("QuantizeAndDequantizeV"):
        return bool(node.attribute("range_given").b and node.attribute("axis").i == -1)
    return node.op in _WITH_MIN_MAX and all(each.constant for each in node.inputs[1:])


def _with_nudged_range(node: Value) -> Form | None:
    """Where zero falls halfway between two steps, the stock converter may pick the other one."""
    if not has_fixed_range(node):
        return None
    keywords = {
        "num_bits": node.attribute("num_bits").i,
        "narrow_range": node.attribute("narrow_range").b,
    }
    given = [each.constant.value for each in node.inputs[1:] if each.constant]
    low, high = given or (node.attribute("min").f, node.attribute("max").f)
    op = (
        tf.raw_ops.FakeQuantWithMinMaxVarsPerChannel
        if node.op.endswith("PerChannel")
        else tf.raw_ops.FakeQuantWithMinMaxVars
    )
    with tf.init_scope():
        # The op takes the largest numbers to the ends of its own grid.
        ends = [
            op(inputs=tf.fill(tf.shape(low), end), min=low, max=high, **keywords).numpy()
            for end in (tf.float32.min, tf.float32.max)
        ]
    return lambda x, *given: op(inputs=x, min=ends[0], max=ends[1], **keywords)


WITH_RANGES: dict[str, Chooser] = dict.fromkeys(_WITH_MIN_MAX, _with_nudged_range)
