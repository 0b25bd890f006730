"""Gathers and scatters, whatever their dimension numbers, as a choice of rows of a matrix."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from .elementwise import FUNCTIONS
from .program import Op, UnsupportedOp
from .reductions import combiner
from .shapes import (
    Sizes,
    along,
    clamped,
    inverse,
    is_same,
    reshaped,
    sizes_of,
    sliced,
    transposed,
    unstacked,
)

_SEGMENT_REDUCTIONS = {
    "add": tf.math.unsorted_segment_sum,
    "subtract": tf.math.unsorted_segment_sum,
    "multiply": tf.math.unsorted_segment_prod,
    "maximum": tf.math.unsorted_segment_max,
    "minimum": tf.math.unsorted_segment_min,
}


class _Windows:
    """Blocks of one size in an operand. The axes that they span whole make up a row."""

    def __init__(self, x: Any, starts: Mapping[int, Any], batch: Sizes, window: Sizes) -> None:
        """`starts` has, for some axes, where each block begins. They broadcast to `batch`."""
        self.sizes, self.starts, self.batch, self.window = sizes_of(x), starts, batch, window
        axes = range(x.shape.rank)
        whole = [k for k in axes if k not in starts and is_same(window[k], self.sizes[k])]
        self.indexed = [k for k in axes if k not in whole]
        self.order = self.indexed + whole
        self.count = math.prod(self.sizes[k] for k in self.indexed)
        self.row = [self.sizes[k] for k in whole]
        self.rows = reshaped(transposed(x, self.order), [self.count, *self.row])

    def numbers(self, *, is_clamped: bool) -> Any:
        """Of each block's rows. Unless it is clamped, one that sticks out has the row `count`."""
        first, is_inside, stride = tf.zeros(self.batch, tf.int32), tf.constant(True), 1
        offsets = tf.constant(0)
        for position, axis in reversed(list(enumerate(self.indexed))):
            if axis in self.starts:
                start = clamped(self.starts[axis], self.sizes[axis], self.window[axis])
                is_inside &= tf.equal(start, self.starts[axis])
                first += start * stride
            offsets += along(tf.range(self.window[axis]) * stride, position, len(self.indexed))
            stride *= self.sizes[axis]
        offsets = reshaped(offsets, [1, math.prod(self.window[k] for k in self.indexed)])
        if not is_clamped:
            first = tf.where(is_inside, first, self.count)
        numbers = reshaped(first, [math.prod(self.batch), 1]) + offsets
        return tf.reshape(numbers if is_clamped else tf.minimum(numbers, self.count), [-1])

    def restored(self, rows: Any) -> Any:
        return transposed(reshaped(rows, [self.sizes[k] for k in self.order]), inverse(self.order))

    def layout(self, window_dims: Sequence[int], dropped: Sequence[int]) -> list[int]:
        """The axes of a gather's result, or a scatter's updates, in the order of the rows."""
        kept = [axis for axis in range(len(self.sizes)) if axis not in dropped]
        batch = [k for k in range(len(self.batch) + len(kept)) if k not in window_dims]
        return batch + [window_dims[kept.index(axis)] for axis in self.order if axis in kept]


def _starts(
    indices: Any, vector_axis: int, axes: Sequence[int], batching: Mapping[int, int]
) -> tuple[dict[int, Any], Sizes]:
    """`batching` pairs an axis of the operand with the axis of `indices` that runs along it."""
    if indices.dtype.size > 4 or indices.dtype == tf.uint32:
        indices = tf.minimum(tf.maximum(tf.cast(indices, tf.int64), -1), tf.int32.max)
    indices = tf.cast(indices, tf.int32)
    if vector_axis == indices.shape.rank:
        indices = indices[..., None]
    batch = sizes_of(indices)
    del batch[vector_axis]
    parts = (
        [indices]
        if len(axes) == 1
        else [sliced(indices, vector_axis, k, k + 1) for k in range(len(axes))]
    )
    starts = {axis: reshaped(part, batch) for axis, part in zip(axes, parts, strict=True)}
    for axis, own in batching.items():
        position = own - (own > vector_axis)
        starts[axis] = along(tf.range(batch[position]), position, len(batch))
    return starts, batch


def gather(op: Op, x: Any, indices: Any, given_sizes: Any = None) -> Any:
    numbers = op.attributes["dimension_numbers"]
    batching = dict(
        zip(numbers["operand_batching_dims"], numbers["start_indices_batching_dims"], strict=True)
    )
    starts, batch = _starts(
        indices, numbers["index_vector_dim"], numbers["start_index_map"], batching
    )
    window = op.attributes["slice_sizes"] if given_sizes is None else unstacked(given_sizes)
    dropped = [*numbers["collapsed_slice_dims"], *batching]
    blocks = _Windows(x, starts, batch, window)
    rows = tf.gather(blocks.rows, blocks.numbers(is_clamped=True))
    shaped = reshaped(rows, [*batch, *(window[k] for k in blocks.order if k not in dropped)])
    return transposed(shaped, inverse(blocks.layout(numbers["offset_dims"], dropped)))


def scatter(op: Op, x: Any, indices: Any, updates: Any, *others: Any) -> Any:
    (body,) = op.regions
    kind = "set" if list(body.results) == [body.arguments[1]] else combiner(body)
    if others or kind not in ("set", *_SEGMENT_REDUCTIONS):
        raise UnsupportedOp(op, "unless it sets, adds, multiplies or takes an extreme")
    numbers = op.attributes["scatter_dimension_numbers"]
    batching = dict(
        zip(numbers["input_batching_dims"], numbers["scatter_indices_batching_dims"], strict=True)
    )
    axes = numbers["scattered_dims_to_operand_dims"]
    starts, batch = _starts(indices, numbers["index_vector_dim"], axes, batching)
    dropped = [*numbers["inserted_window_dims"], *batching]
    extents = (sizes_of(updates)[axis] for axis in numbers["update_window_dims"])
    window = [1 if axis in dropped else next(extents) for axis in range(x.shape.rank)]
    blocks = _Windows(x, starts, batch, window)
    updates = transposed(updates, blocks.layout(numbers["update_window_dims"], dropped))
    return _updated(blocks, blocks.numbers(is_clamped=False), updates, kind)


def dynamic_update_slice(op: Op, x: Any, update: Any, *corner: Any) -> Any:
    window, sizes = sizes_of(update), sizes_of(x)
    starts = {
        axis: tf.cast(start, tf.int32)
        for axis, start in enumerate(corner)
        if not is_same(window[axis], sizes[axis])
    }
    if all(is_same(window[axis], 1) for axis in starts):  # As in each step of a scan.
        for axis, start in starts.items():
            is_chosen = tf.equal(tf.range(sizes[axis]), clamped(start, sizes[axis], 1))
            chosen = along(is_chosen, axis, len(sizes))
            update = tf.where(chosen, update, x)
        return update
    blocks = _Windows(x, starts, [], window)
    return _updated(
        blocks, blocks.numbers(is_clamped=True), transposed(update, blocks.order), "set"
    )


def _updated(blocks: _Windows, numbers: Any, updates: Any, kind: str) -> Any:
    count = sizes_of(numbers)[0]
    if is_same(count, 0):
        return blocks.restored(blocks.rows)
    updates = reshaped(updates, [count, *blocks.row])

    def by_row(reduction: Any, values: Any) -> Any:
        return reduction(values, numbers, blocks.count + 1)[:-1]

    # Of the updates of one row, the last wins. A row that has none gets a negative number.
    last = by_row(tf.math.unsorted_segment_max, tf.range(count))
    if kind == "set":
        new = tf.gather(updates, tf.maximum(last, 0))
    else:
        new = FUNCTIONS[kind](blocks.rows, by_row(_SEGMENT_REDUCTIONS[kind], updates))
    if kind in ("set", "maximum", "minimum"):
        new = tf.where(along(last >= 0, 0, new.shape.rank), new, blocks.rows)
    return blocks.restored(new)


def dynamic_slice(op: Op, x: Any, *corner: Any) -> Any:
    window = op.attributes["slice_sizes"]
    starts = [
        0 if is_same(size, extent) else clamped(at, size, extent)
        for at, size, extent in zip(corner, sizes_of(x), window, strict=True)
    ]
    return tf.slice(x, starts, window) if window else x
