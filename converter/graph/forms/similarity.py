"""The Gaussian window of `tf.image.ssim`, along one axis at a time.

For a depthwise filter of 11 by 11, XNNPACK keeps a pointer for each tap of each pixel. That is
several times slower than TensorFlow, and takes gigabytes for a camera frame.
"""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from .. import whole
from ..values import Value
from .common import Form, sizes

_LONGEST = 1024
_PLAIN = {"padding": "VALID", "data_format": "NHWC", "strides": [1] * 4, "dilations": [1] * 4}


def _is_separable(weights: Value) -> bool:
    """The softmax of a row plus a column is the product of its sums along the two axes."""
    steps = [weights]
    for op in ("Tile", "Reshape", "Softmax", "Reshape", "AddV2"):
        if steps[-1].op != op:
            return False
        steps.append(steps[-1].inputs[0])
    _, window, _, flat, added, _ = steps
    side = (window.shape or (-1,))[0]
    return (
        (weights.shape or ())[:2] in ((side, side), (-1, -1))
        and (window.shape, flat.shape) == ((side, side, 1, 1), (1, side * side))
        and {each.shape for each in added.inputs} == {(1, side), (side, 1)}
    )


def _runs(width: Any, channels: Any) -> int:
    """Into how many equal runs a row of a fixed size is cut, so that their filter stays small."""
    if not (isinstance(width, int) and isinstance(channels, int)):
        return 1
    fitting = (n for n in range(1, width) if width % n == 0 and width * channels <= _LONGEST * n)
    return next(fitting, max(width, 1))


def gaussian_window(node: Value) -> Form | None:
    given = whole.attributes(node.node)
    is_plain = all(given[name] == value for name, value in _PLAIN.items())
    if not (is_plain and node.inputs[0].rank == 4 and _is_separable(node.inputs[1])):
        return None

    def form(images: Any, weights: Any) -> Any:
        # Each pass runs down the columns, with a run of a row as the channels to fill the vectors.
        for axis in (1, 0):
            batch, height, width, channels = sizes(images)
            runs = _runs(width, channels)
            pixels = width // runs
            line = tf.expand_dims(tf.reduce_sum(weights, axis), 1)
            # A tile would not be folded, and XNNPACK takes only a constant filter.
            line = tf.gather(line, tf.range(pixels * channels) % channels, axis=2)
            rows = tf.reshape(images, [batch, height, runs, pixels * channels])
            rows = tf.raw_ops.DepthwiseConv2dNative(input=rows, filter=line, **_PLAIN)
            images = tf.reshape(rows, [batch, sizes(rows)[1], width, channels])
            images = tf.transpose(images, [0, 2, 1, 3])
        return images

    return form
