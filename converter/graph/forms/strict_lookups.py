"""Keras's lookups with `num_oov_indices=0`, which assert that they know every token.

The stock converter strips assertions, and the -1 of an unknown token would then pass for an id.
"""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from ..graphs import Body, attribute

_COMPLAINT = b"When `num_oov_indices=0`"


def results_in(body: Body) -> set[str]:
    """The names of the nodes that hand on the ids once the assertion has held."""
    messages = {
        name
        for name, node in body.nodes.items()
        if node.op == "StringFormat" and attribute(node, "template").s.startswith(_COMPLAINT)
    }
    assertions = {
        f"^{name}"
        for name, node in body.nodes.items()
        if node.op == "Assert" and any(each.node in messages for each in body.inputs(node))
    }
    return {
        name
        for name, node in body.nodes.items()
        if node.op == "Identity"
        and not assertions.isdisjoint(node.input)
        and tf.as_dtype(attribute(node, "T").type).is_integer
    }


def only_if_found(ids: Any) -> Any:
    """Every runtime refuses a GATHER whose index is out of range."""
    is_unknown = tf.reduce_any(tf.equal(ids, -1))
    return ids + tf.gather(tf.zeros([1], ids.dtype), tf.cast(is_unknown, tf.int32))
