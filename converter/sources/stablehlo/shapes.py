"""Shapes whose sizes are numbers where they are known, and tensors where they are not."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

Sizes = Sequence[Any]


def sizes_of(x: Any) -> list[Any]:
    return [tf.shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape)]


def unstacked(x: Any, known: Sequence[int | None] | None = None) -> list[Any]:
    """The entries of a small integer tensor, in order, apart from those that are `known`."""
    if known is not None:
        return [
            own if size is None else size for own, size in zip(unstacked(x), known, strict=True)
        ]
    if (static := tf.get_static_value(x)) is not None:
        return [int(each) for each in np.ravel(static)]
    # JAX joins its sizes into vectors, in which only some are dynamic.
    if x.op.type in ("Cast", "Reshape"):
        return unstacked(x.op.inputs[0])
    if x.op.type == "ConcatV2" and tf.get_static_value(x.op.inputs[-1]) == 0:
        return [entry for part in x.op.inputs[:-1] for entry in unstacked(part)]
    x = tf.cast(x, tf.int32)
    return tf.unstack(tf.reshape(x, [x.shape.num_elements()])) if x.shape.rank else [x]


def is_known(*sizes: Any) -> bool:
    return not any(map(tf.is_tensor, sizes))


def is_same(size: Any, other: Any) -> bool:
    return is_known(size, other) and size == other


def reshaped(x: Any, sizes: Sizes) -> Any:
    """A constant shape lets the runtime plan its memory, and one size can be left to it."""
    known = [size if is_known(size) else None for size in sizes]
    if known.count(None) > 1 or (None in known and 0 in known):
        y = tf.reshape(x, tf.stack(sizes))
    elif x.shape.rank is not None and x.shape.as_list() == known:
        y = x
    else:
        y = tf.reshape(x, tf.constant([-1 if size is None else size for size in known], tf.int32))
    y.set_shape(known)
    return y


def transposed(x: Any, order: Sequence[int]) -> Any:
    return x if list(order) == sorted(order) else tf.transpose(x, order)


def clamped(start: Any, size: Any, extent: Any) -> Any:
    """Where a block of this extent begins, once it is moved to lie inside an axis."""
    return tf.maximum(tf.minimum(tf.cast(start, tf.int32), size - extent), 0)


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def grouped(x: Any, *groups: Sequence[int]) -> Any:
    """With one axis for each group of its axes."""
    sizes = sizes_of(x)
    ordered = transposed(x, [axis for group in groups for axis in group])
    return reshaped(ordered, [math.prod(sizes[axis] for axis in group) for group in groups])


def along(values: Any, axis: int, rank: int) -> Any:
    """A vector, shaped to broadcast along one axis."""
    return reshaped(values, [sizes_of(values)[0] if k == axis else 1 for k in range(rank)])


def sliced(x: Any, axis: int, start: Any, stop: Any, step: Any = 1) -> Any:
    return x[(*[slice(None)] * axis, slice(start, stop, step))]


def padded(x: Any, value: Any, low: Sizes, high: Sizes, interior: Sizes = ()) -> Any:
    """As StableHLO pads: a negative amount crops, and `interior` goes between the elements."""
    rank = x.shape.rank
    for axis, gap in enumerate(interior):
        if not is_same(gap, 0):
            sizes = sizes_of(x)
            spread = reshaped(x, [math.prod(sizes[: axis + 1]), 1, math.prod(sizes[axis + 1 :])])
            spread = tf.pad(spread, [[0, 0], [0, gap], [0, 0]], constant_values=value)
            sizes[axis] *= gap + 1
            x = sliced(reshaped(spread, sizes), axis, 0, sizes[axis] - gap)
    growth = [[_positive(low[axis]), _positive(high[axis])] for axis in range(rank)]
    if not all(is_same(amount, 0) for pair in growth for amount in pair):
        sizes = [size + sum(pair) for size, pair in zip(sizes_of(x), growth, strict=True)]
        x = tf.pad(x, growth, constant_values=value)
        if not all(is_known(*pair) for pair in growth):  # The stock converter then knows no size.
            x = tf.reshape(x, tf.stack(sizes))
    for axis in range(rank):
        before, after = _positive(-low[axis]), _positive(-high[axis])
        if not (is_same(before, 0) and is_same(after, 0)):
            x = sliced(x, axis, before, sizes_of(x)[axis] - after)
    return x


def _positive(amount: Any) -> Any:
    return max(int(amount), 0) if is_known(amount) else tf.maximum(amount, 0)
