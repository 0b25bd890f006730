"""Makes a graph fail on the calls for which TensorFlow has no one right answer."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

import tensorflow as tf

from .nodes import add_call, operands, traced_whole

# Their kernels compare with `<`, or are fused into a layer, so a NaN may go anywhere or be lost.
_ORDERINGS = re.compile("MaxPool|TopK|NonMaxSuppression|^Relu6?$")


def fail_on_open_cases(graph: Any) -> None:
    """Those are a NaN that reaches an ordering, and `==` of sizes that do not broadcast."""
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
    graph.library.function.extend(added.values())


@cache
def _without_nan(dtype: Any) -> Any:
    def without_nan(x: Any) -> Any:
        # Unlike an assertion, a bad index leaves the function stateless.
        return tf.gather([x], tf.cast(tf.reduce_any(tf.math.is_nan(x)), tf.int32))

    return traced_whole(without_nan, dtype)
