"""Reads of a variable that the stock converter does not know, and so cannot freeze either."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from ..values import Value
from .common import Form


def gather_nd(node: Value) -> Form:
    dtype = node.attribute("dtype").type

    def form(variable: Any, indices: Any) -> Any:
        value = tf.raw_ops.ReadVariableOp(resource=variable, dtype=dtype)
        return tf.raw_ops.GatherNd(params=value, indices=indices)

    return form
