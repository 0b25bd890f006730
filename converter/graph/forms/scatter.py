"""Scatters, in time linear in the tensor and the updates.

The stock converter updates by arithmetic on a mask, which fails on an infinity, a NaN or a repeated
index. Here a tensor is seen as a matrix, with a row for each place that an index can name. Types
that these builtins lack go to the native ops.
"""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from ....ops.scatters import WRITTEN_IN_BUILTINS
from ..values import Value
from .common import Form


def into_tensor(node: Value) -> Form:
    ignores, op = _ignores_bad_indices(node), node.op

    def form(tensor: Any, indices: Any, updates: Any) -> Any:
        if op == "TensorScatterUpdate":
            return _updated(tensor, indices, updates, ignores)
        sums = _sums(tf.shape(tensor), indices, updates, ignores)
        return tensor + sums if op == "TensorScatterAdd" else tensor - sums

    return form


def into_zeros(node: Value) -> Form | None:
    """The builtin cannot ignore a bad index, and on 2.14 checks only the offset that one gives."""
    ignores = _ignores_bad_indices(node)
    if not ignores and (node.inputs[0].shape or ())[-1:] == (1,):
        return None
    return lambda indices, updates, shape: _sums(shape, indices, updates, ignores)


def into_variable(node: Value) -> Form:
    dtype, adds = node.attribute("dtype").type, node.op == "ResourceScatterAdd"
    op = "TensorScatterAdd" if adds else "TensorScatterUpdate"

    def form(variable: Any, rows: Any, updates: Any) -> None:
        old = tf.raw_ops.ReadVariableOp(resource=variable, dtype=dtype)
        shape, indices = tf.shape(old), tf.expand_dims(rows, -1)
        if updates.shape.rank == 0:
            updates = tf.fill(tf.concat([tf.shape(rows), shape[1:]], 0), updates)
        if old.dtype.name not in WRITTEN_IN_BUILTINS[op]:
            # The native op takes no scalar update.
            new = getattr(tf.raw_ops, op)(tensor=old, indices=indices[None], updates=updates[None])
        elif adds:
            new = old + _sums(shape, indices, updates)
        else:
            new = _updated(old, indices, updates)
        tf.raw_ops.AssignVariableOp(resource=variable, value=new)

    return form


def _ignores_bad_indices(node: Value) -> bool:
    return bool(node.attribute("bad_indices_policy").s == b"IGNORE")


def _updated(tensor: Any, indices: Any, updates: Any, ignores: bool = False) -> Any:
    """Each row is taken from its last update, or else from the tensor."""
    rows, height, updates = _as_rows(tf.shape(tensor), indices, updates)
    count, width = tf.unstack(tf.shape(updates))
    if ignores:
        rows = tf.where(rows < height, rows, -1)
    last = tf.math.unsorted_segment_max(height + tf.range(count), rows, height)
    both = tf.concat([tf.reshape(tensor, [height, width]), updates], 0)
    return tf.reshape(tf.gather(both, tf.maximum(last, tf.range(height))), tf.shape(tensor))


def _sums(shape: Any, indices: Any, updates: Any, ignores: bool = False) -> Any:
    shape = tf.cast(shape, tf.int32)
    rows, height, updates = _as_rows(shape, indices, updates)
    matrix = [height + 1 if ignores else height, tf.shape(updates)[1]]
    sums = tf.scatter_nd(tf.expand_dims(rows, 1), updates, matrix)
    return tf.reshape(sums[:-1] if ignores else sums, shape)


def _as_rows(shape: Any, indices: Any, updates: Any) -> tuple[Any, Any, Any]:
    """The row of each update, the number of rows, and the updates as a matrix.

    A bad index gives the row after the last, on which the builtins raise.
    """
    depth = indices.shape[-1] if indices.shape.rank else None
    if depth is None:
        depth = tf.shape(indices)[-1]
    bounds, count = shape[:depth], _product(tf.shape(indices)[:-1])
    height, axes = _product(bounds), tf.range(depth)
    strides = tf.reduce_prod(tf.where(axes > tf.expand_dims(axes, 1), bounds, 1), 1)
    indices = tf.reshape(indices, [count, depth])
    is_inside = (indices >= 0) & (indices < tf.cast(bounds, indices.dtype))
    rows = tf.reduce_sum(tf.cast(indices, tf.int32) * strides, 1)
    rows = tf.where(tf.reduce_all(is_inside, 1), rows, height)
    return rows, height, tf.reshape(updates, [count, _product(shape[depth:])])


def _product(sizes: Any) -> Any:
    """Never of an empty tensor, which not every runtime reduces."""
    return tf.reduce_prod(tf.concat([sizes, [1]], 0))
