"""Convolutions with the channels first, which the stock converter takes only in part."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from ...errors import ConversionError
from .. import whole
from ..values import Value
from .common import Form


def convolution(node: Value) -> Form | None:
    is_transposed = "Backprop" in node.op
    if node.inputs[1].size == 0:
        raise ConversionError(
            f"{node.op} at {node.node.name!r} has an empty filter, which TFLite cannot take"
        )
    given = whole.attributes(node.node)
    layout = given["data_format"]
    if not layout.startswith("NC") or (node.op, node.dtype) == ("Conv2D", "float32"):
        return None
    rank, op = len(layout), getattr(tf.raw_ops, node.op)
    order = [0, *range(2, rank), 1]
    moved = {name: [given[name][axis] for axis in order] for name in ("strides", "dilations")}
    if pads := given.get("explicit_paddings"):
        moved["explicit_paddings"] = [pads[2 * axis + side] for axis in order for side in (0, 1)]

    def form(*inputs: Any) -> Any:
        x, options = tf.transpose(inputs[2 if is_transposed else 0], order), dict(moved)
        if is_transposed:
            options |= {"input_sizes": tf.gather(inputs[0], order), "out_backprop": x}
        else:
            options["input"] = x
        y = op(filter=inputs[1], padding=given["padding"], **options)
        return tf.transpose(y, [0, rank - 1, *range(1, rank - 1)])

    return form
