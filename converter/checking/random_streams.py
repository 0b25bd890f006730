"""Gives a graph the random numbers that TensorFlow's CPU kernels draw on one thread."""

from __future__ import annotations

from functools import cache
from typing import Any

import tensorflow as tf

from ...ops import registry
from .nodes import add_call, operands, traced_whole


def settle_random_streams(graph: Any) -> None:
    functions = list(graph.library.function)
    bodies = [(graph.node, False), *((each.node_def, True) for each in functions)]
    nodes = [node for each, _ in bodies for node in each]
    if any(getattr(registry.find(each.op), "is_random", False) for each in nodes):
        # XLA makes other numbers from the same seed.
        for each in (*nodes, *functions):
            each.attr.pop("_XlaMustCompile", None)
        graph.library.function.extend(_draw_rows_in_turn(bodies))


def _draw_rows_in_turn(bodies: list[tuple[Any, bool]]) -> list[Any]:
    """Each thread of StatelessMultinomial starts at another place in the stream, and the number of
    threads is fixed for the whole process. Returns the functions that the graph now calls."""
    added: dict[str, Any] = {}
    for nodes, is_function in bodies:
        for node in [each for each in nodes if each.op == "StatelessMultinomial"]:
            (logits, _, seed), (result,) = operands(node)
            function = _in_turn(logits.dtype, seed.dtype, result.dtype)
            drawn = add_call(nodes, is_function, function, node.input[:3], added)
            # An op whose result has the same name, so that its readers need no edit.
            node.op, node.input[:] = "Identity", [drawn, *node.input[3:]]
            node.ClearField("attr")
            node.attr["T"].type = result.dtype.as_datatype_enum
    return list(added.values())


@cache
def _in_turn(logit_type: Any, seed_type: Any, result_type: Any) -> Any:
    def in_turn(logits: Any, count: Any, seed: Any) -> Any:
        logits = tf.cast(logits, tf.float64)
        logits = tf.where(tf.math.is_finite(logits), logits, tf.constant(float("-inf"), tf.float64))
        largest = tf.maximum(tf.reduce_max(logits, 1, keepdims=True), tf.float64.min)
        totals = tf.cumsum(tf.exp(logits - largest), 1)
        uniform = tf.random.stateless_uniform([tf.shape(logits)[0], count], seed, dtype=tf.float64)
        limits = uniform * totals[:, -1][:, None]
        return tf.raw_ops.UpperBound(sorted_inputs=totals, values=limits, out_type=result_type)

    return traced_whole(in_turn, logit_type, tf.int32, seed_type)
