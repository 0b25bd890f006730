"""Makes a graph fail on the calls for which TensorFlow has no one right answer."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

import tensorflow as tf

from ..graph.graphs import attribute
from .factorisations import needs_regular_matrix, regular_only
from .nodes import add_call, operands, traced_whole

# Their kernels compare with `<`, or are fused into a layer, so a NaN may go anywhere or be lost.
_ORDERINGS = re.compile(
    "MaxPool|TopK|NonMaxSuppression|^CTC|Dilation|RGBToHSV|Adjust(Hue|Sat)|^Relu6?$"
)
_CONVOLUTIONS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative")


def fail_on_open_cases(graph: Any) -> None:
    """Those are a NaN that reaches an ordering, `==` of sizes that do not broadcast, a matrix
    that is singular to within rounding, and with oneDNN an empty convolution."""
    added: dict[str, Any] = {}
    bodies = [(graph.node, False), *((each.node_def, True) for each in graph.library.function)]
    for nodes, is_function in bodies:
        for node in list(nodes):
            if node.op in ("Equal", "NotEqual"):
                node.attr["incompatible_shape_error"].b = True
            for position, each in enumerate(operands(node)[0]):
                if _ORDERINGS.search(node.op) and each.dtype.is_floating:
                    function, value = _without_nan(each.dtype), node.input[position]
                    node.input[position] = add_call(nodes, is_function, function, [value], added)
            if node.op in _CONVOLUTIONS and _misshapes_empty_convolutions():
                function = _leaving_a_result(
                    tf.as_dtype(attribute(node, "T").type),
                    attribute(node, "padding").s == b"VALID",
                    attribute(node, "data_format").s.startswith(b"NC"),
                    tuple(attribute(node, "dilations").list.i),
                )
                node.input[0] = add_call(nodes, is_function, function, node.input[:2], added)
            if needs_regular_matrix(node):
                function = regular_only(node.op, operands(node)[0][0].dtype)
                node.input[0] = add_call(nodes, is_function, function, node.input[:1], added)
    graph.library.function.extend(added.values())


def _unless(fails: Any, x: Any) -> Any:
    # Unlike an assertion, a bad index leaves the function stateless. It needs something to read.
    return tf.reshape([x], tf.gather([tf.shape([x])], tf.cast(fails, tf.int32)))[0]


@cache
def _without_nan(dtype: Any) -> Any:
    def without_nan(x: Any) -> Any:
        return _unless(tf.reduce_any(tf.math.is_nan(x)), x)

    return traced_whole(without_nan, dtype)


@cache
def _misshapes_empty_convolutions() -> bool:
    """oneDNN, which TensorFlow uses on some CPUs, gives them the shape of their input."""
    with tf.init_scope():
        empty = tf.nn.depthwise_conv2d(tf.ones([1] * 4), tf.ones([2, 1, 1, 1]), [1] * 4, "VALID")
    return bool(empty.shape[1])


@cache
def _leaving_a_result(
    dtype: Any, is_valid: bool, is_channels_first: bool, dilations: tuple[int, ...]
) -> Any:
    spatial = slice(2, None) if is_channels_first else slice(1, -1)

    def leaving_a_result(x: Any, filters: Any) -> Any:
        reach = (tf.shape(filters)[:-2] - 1) * (dilations[spatial] or 1) if is_valid else 0
        return _unless(tf.reduce_any(tf.shape(x)[spatial] <= reach) | (tf.size(x) == 0), x)

    return traced_whole(leaving_a_result, dtype, dtype)
