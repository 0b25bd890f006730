"""Ops on strings that the stock converter takes only on numbers, or only in low ranks."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from .. import whole
from ..values import Value
from .common import Form

_MOST_COMPARED_AXES = 4


def by_their_places(node: Value) -> Form | None:
    """The op moves the strings' places, and a gather follows."""
    if node.dtype != "string":
        return None
    given = whole.attributes(node.node)
    attributes = {name: value for name, value in given.items() if not name.startswith("T")}
    move, names = getattr(tf.raw_ops, node.op), ("input", "seq_lengths")

    def form(x: Any, *others: Any) -> Any:
        places = tf.reshape(tf.range(tf.size(x)), tf.shape(x))
        inputs = dict(zip(names, (places, *others), strict=False))
        return tf.gather(tf.reshape(x, [-1]), move(**inputs, **attributes))

    return form


def comparison(node: Value) -> Form | None:
    if node.dtype != "string" or max(x.rank or 0 for x in node.inputs) <= _MOST_COMPARED_AXES:
        return None
    compare = tf.equal if node.op == "Equal" else tf.not_equal

    def form(*operands: Any) -> Any:
        shape = tf.broadcast_dynamic_shape(*map(tf.shape, operands))
        flat = (tf.reshape(tf.broadcast_to(each, shape), [-1]) for each in operands)
        return tf.reshape(compare(*flat), shape)

    return form
