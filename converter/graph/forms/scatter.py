"""Scatters, in time linear in the tensor and the updates.

The stock converter updates by arithmetic on a mask, which fails on an infinity, a NaN or a repeated
index. Here a tensor is seen as a matrix, with a row for each place that an index can name. Types
that these builtins lack go to the native ops.

DYNAMIC_UPDATE_SLICE and SPARSE_TO_DENSE would suit a few updates, but keep a quantized model float.
"""

from __future__ import annotations

import math
from typing import Any

import tensorflow as tf

from ....ops.scatters import WRITTEN_IN_BUILTINS
from ..values import Value
from .common import Form, length, sizes

# GATHER takes longer to find a row this narrow than to copy it, which shows from this height.
_NARROW, _TALL = 4, 2048


def into_tensor(node: Value) -> Form:
    ignores, op = _ignores_bad_indices(node), node.op

    def form(tensor: Any, indices: Any, updates: Any) -> Any:
        if op == "TensorScatterUpdate":
            return _updated(tensor, indices, updates, ignores)
        sums = _sums(_shape(tensor), indices, updates, ignores)
        return tensor + sums if op == "TensorScatterAdd" else tensor - sums

    return form


def into_zeros(node: Value) -> Form | None:
    """The builtin cannot ignore a bad index, and on 2.14 checks only the offset that one gives."""
    ignores = _ignores_bad_indices(node)
    if not ignores and (node.inputs[0].shape or ())[-1:] == (1,):
        return None
    return lambda indices, updates, shape: _sums(
        tf.cast(shape, tf.int32), indices, updates, ignores
    )


def into_variable(node: Value) -> Form:
    dtype, adds = node.attribute("dtype").type, node.op == "ResourceScatterAdd"
    op = "TensorScatterAdd" if adds else "TensorScatterUpdate"

    def form(variable: Any, rows: Any, updates: Any) -> None:
        old = tf.raw_ops.ReadVariableOp(resource=variable, dtype=dtype)
        shape, indices = _shape(old), tf.expand_dims(rows, -1)
        if updates.shape.rank == 0:
            updates = tf.fill(tf.concat([tf.shape(rows), tf.shape(old)[1:]], 0), updates)
        if old.dtype.name not in WRITTEN_IN_BUILTINS[op]:
            # The native op takes no scalar update.
            new = getattr(tf.raw_ops, op)(tensor=old, indices=indices[None], updates=updates[None])
        elif adds:
            new = old + _sums(shape, indices, updates)
        else:
            new = _updated(old, indices, updates)
        tf.raw_ops.AssignVariableOp(resource=variable, value=new)

    return form


def with_rows(tensor: Any, rows: Any, updates: Any) -> Any:
    """`tensor` with these rows replaced, for other forms."""
    indices = tf.expand_dims(rows, -1)
    if tensor.dtype.name in WRITTEN_IN_BUILTINS["TensorScatterUpdate"]:
        return _updated(tensor, indices, updates)
    return tf.tensor_scatter_nd_update(tensor, indices, updates)


def _ignores_bad_indices(node: Value) -> bool:
    return bool(node.attribute("bad_indices_policy").s == b"IGNORE")


def _updated(tensor: Any, indices: Any, updates: Any, ignores: bool = False) -> Any:
    rows, height, updates = _as_rows(_shape(tensor), indices, updates)
    matrix = tf.reshape(tensor, [height, *sizes(updates)[1:]])
    if ignores:
        matrix = _replaced(matrix, tf.where(rows < height, rows, -1), updates)
    elif block := _rows_per_block(matrix, updates):
        matrix = _replaced_in_blocks(matrix, rows, updates, block)
    else:
        matrix = _replaced(matrix, rows, updates)
    return tf.reshape(matrix, tf.shape(tensor))


def _replaced(matrix: Any, rows: Any, updates: Any) -> Any:
    """Each row is taken from its last update, or else from the matrix."""
    height = length(matrix)
    last = tf.math.unsorted_segment_max(tf.range(height, height + length(rows)), rows, height)
    return tf.gather(tf.concat([matrix, updates], 0), tf.maximum(last, tf.range(height)))


def _rows_per_block(matrix: Any, updates: Any) -> int | None:
    """None unless the updates are known to be few and narrow.

    `height / block + count * block` rows are gathered, which is least at a square root.
    """
    height, count, width = matrix.shape[0], updates.shape[0], updates.shape[1:].num_elements()
    if not count or not width or width > _NARROW:
        return None
    if height is None:
        return 64 if count <= 64 else None
    best = math.isqrt(height // count)
    if best < 8 or height < _TALL:
        return None
    return next((each for each in range(best, best // 2, -1) if height % each == 0), best)


def _replaced_in_blocks(matrix: Any, rows: Any, updates: Any, block: int) -> Any:
    """Copies a block for each update, updates the last copy of each block, and puts those back."""
    (count, *row), height = updates.shape, length(matrix)
    total = (height + block - 1) // block
    is_ragged = matrix.shape[0] is None or height % block
    if is_ragged:
        filler = tf.gather(matrix, tf.zeros([total * block - height], tf.int32))
        matrix = tf.concat([matrix, filler], 0)
    blocks = tf.reshape(matrix, [total, block, *row])
    touched = tf.where(rows < height, rows // block, total)
    last = tf.gather(tf.math.unsorted_segment_max(tf.range(count), touched, total), touched)
    copies = tf.reshape(tf.gather(blocks, touched), [count * block, *row])
    copies = _replaced(copies, last * block + rows % block, updates)
    blocks = _replaced(blocks, touched, tf.reshape(copies, [count, block, *row]))
    matrix = tf.reshape(blocks, [total * block, *row])
    return matrix[:height] if is_ragged else matrix


def _sums(shape: Any, indices: Any, updates: Any, ignores: bool = False) -> Any:
    rows, height, updates = _as_rows(shape, indices, updates)
    count, *row = sizes(updates)
    if ignores:
        height += 1
    elif not (isinstance(height, int) and height):
        # 2.14 divides by the height, so no rows become one empty row.
        height, row = tf.maximum(height, 1), [_product(row) * tf.minimum(height, 1)]
        updates = tf.reshape(updates, [count, *row])
    sums = tf.scatter_nd(tf.expand_dims(rows, 1), updates, [height, *row])
    return tf.reshape(sums[:-1] if ignores else sums, shape)


def _as_rows(shape: Any, indices: Any, updates: Any) -> tuple[Any, Any, Any]:
    """The row of each update, the number of rows, and the updates as a matrix.

    A bad index gives the row after the last, on which the builtins raise.
    """
    outer = _shape(indices)
    depth, count = outer[-1], _product(outer[:-1])
    if not isinstance(depth, int):
        shape = tf.convert_to_tensor(shape, tf.int32)
    bounds = shape[:depth]
    height, indices = _product(bounds), tf.reshape(indices, [count, depth])
    if isinstance(depth, int) and depth:
        rows = _rows_by_columns(indices, bounds, height)
    else:
        rows = _rows_of_any_depth(indices, tf.convert_to_tensor(bounds, tf.int32), height)
    row = shape[depth:]
    # A reshape may cost a copy, so a row keeps its axes while the kernels can take that rank.
    if not isinstance(row, list) or len(row) > 2:
        row = [_product(row)]
    return rows, height, tf.reshape(updates, [count, *row])


def _rows_by_columns(indices: Any, bounds: Any, height: Any) -> Any:
    """Broadcasts, reductions of short axes and LOGICAL_AND are all slow in the stock kernels."""
    count, depth = sizes(indices)
    if depth == 1:
        columns = [tf.reshape(indices, [count])]
    else:
        by_axis = tf.transpose(indices)
        columns = [by_axis[axis] for axis in range(depth)]  # UNPACK lacks int64.
    rows = tf.cast(columns[0], tf.int32)
    for axis in range(1, depth):
        rows = rows * bounds[axis] + tf.cast(columns[axis], tf.int32)
    for axis, column in enumerate(columns):
        rows = tf.where(column < tf.cast(bounds[axis], column.dtype), rows, height)
        rows = tf.where(column < 0, height, rows)
    return rows


def _rows_of_any_depth(indices: Any, bounds: Any, height: Any) -> Any:
    axes = tf.range(length(bounds))
    strides = tf.reduce_prod(tf.where(axes > tf.expand_dims(axes, 1), bounds, 1), 1)
    is_inside = (indices >= 0) & (indices < tf.cast(bounds, indices.dtype))
    rows = tf.reduce_sum(tf.cast(indices, tf.int32) * strides, 1)
    return tf.where(tf.reduce_all(is_inside, 1), rows, height)


def _shape(x: Any) -> Any:
    return tf.shape(x) if x.shape.rank is None else sizes(x)


def _product(factors: Any) -> Any:
    """Never a reduction of an empty tensor, which not every runtime can do."""
    if isinstance(factors, list):
        return math.prod(factors)
    return tf.reduce_prod(tf.concat([factors, [1]], 0))
