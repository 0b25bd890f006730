"""The state of a tf.random.Generator, and the algorithm that only XLA has."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from ....ops import registry
from ....ops.random.drawing import THREEFRY
from ...errors import ConversionError
from ..values import Value
from .common import Form

_BLOCKS_PER_NUMBER = 256

ALGORITHM_INPUTS = {
    op.custom_name: position
    for op in registry.native_ops().values()
    for position, each in enumerate(op.definition.inputs)
    if op.is_random and each.name in ("alg", "algorithm")
}


def refuse_threefry(node: Value, position: int | None = None) -> None:
    algorithm = node.inputs[position or ALGORITHM_INPUTS[node.op]].constant
    if algorithm and (algorithm.value == THREEFRY).any():
        raise ConversionError(
            f"{node.op} at {node.node.name!r} uses the ThreeFry algorithm, which TensorFlow has "
            'only under XLA; use alg="philox"'
        )


def read_and_skip(node: Value) -> Form:
    """The stock converter adds to the 128-bit counter in uint64, which the builtins lack."""
    refuse_threefry(node, 1)

    def form(variable: Any, algorithm: Any, numbers: Any) -> Any:
        state = tf.reshape(tf.raw_ops.ReadVariableOp(resource=variable, dtype=tf.int64), [3])
        low, high, key = tf.unstack(state)
        moved = low + tf.bitcast(numbers, tf.int64) * _BLOCKS_PER_NUMBER
        # Without a sign, a negative number is above the others.
        has_wrapped = tf.not_equal(moved < low, tf.not_equal(moved < 0, low < 0))
        after = tf.stack([moved, high + tf.cast(has_wrapped, tf.int64), key])
        tf.raw_ops.AssignVariableOp(resource=variable, value=after)
        return state

    return form
