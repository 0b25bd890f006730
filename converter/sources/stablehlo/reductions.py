"""Reductions, windows and sorts, whose work is given as a small function to be recognised."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce as folded
from typing import Any

import numpy as np
import tensorflow as tf

from .elementwise import FUNCTIONS, widened
from .program import Block, Op, UnsupportedOp
from .shapes import (
    Sizes,
    grouped,
    inverse,
    is_known,
    is_same,
    padded,
    reshaped,
    sizes_of,
    sliced,
    transposed,
    unstacked,
)

_REDUCTIONS = {
    "add": tf.reduce_sum,
    "multiply": tf.reduce_prod,
    "maximum": tf.reduce_max,
    "minimum": tf.reduce_min,
    "and": tf.reduce_all,
    "or": tf.reduce_any,
}
_CUMULATIVE = ("cumsum", "cumprod", "cummax", "cummin")
_RUNNING = {"add": tf.cumsum, "multiply": tf.math.cumprod}
# The comparisons in JAX's argmax and argmin: the better value, a NaN, a tie and the first index.
_POSITIONS = {("GT", "NE", "EQ", "LT"): tf.argmax, ("LT", "NE", "EQ", "LT"): tf.argmin}


def combiner(body: Block) -> str | None:
    """The name of the op, if the function is one op on its two arguments."""
    op = body.results[0].source
    is_plain = op and len(body.results) == 1 and list(op.operands) == list(body.arguments)
    return op.name if op and is_plain else None


def _directions(body: Block) -> tuple[str, ...]:
    return tuple(op.attributes["comparison_direction"] for op in body.ops if op.name == "compare")


def _is_neutral(kind: str, initial: Any) -> bool:
    dtype = initial.dtype
    low, high = (dtype.min, dtype.max) if dtype.is_integer else (-np.inf, np.inf)
    neutral = {"add": 0, "multiply": 1, "maximum": low, "minimum": high, "and": True, "or": False}
    return bool(tf.get_static_value(initial) == neutral[kind])


def reduce(op: Op, *operands: Any) -> Any:
    axes, (body,) = op.attributes["dimensions"], op.regions
    if len(operands) == 4 and len(axes) == 1 and _directions(body) in _POSITIONS:
        counter = op.operands[1].source
        if counter and counter.name.endswith("iota"):
            return _best(operands[0], axes[0], _directions(body), operands[1].dtype)
    kind = combiner(body)
    if kind not in _REDUCTIONS or (kind in ("and", "or")) != (operands[0].dtype == tf.bool):
        raise UnsupportedOp(op, "with a function of your own")
    x, initial = operands
    result = _REDUCTIONS[kind](x, axes)
    return result if _is_neutral(kind, initial) else FUNCTIONS[kind](result, initial)


def _best(x: Any, axis: int, directions: Any, index_type: Any) -> list[Any]:
    """The extreme and its position. In JAX, a NaN beats every number."""
    numbers = widened(x)
    position = _POSITIONS[directions](numbers, axis, index_type)
    if x.dtype.is_floating:
        is_nan = tf.not_equal(x, x)
        first_nan = tf.argmax(widened(is_nan), axis, index_type)
        position = tf.where(tf.reduce_any(is_nan, axis), first_nan, position)
    extreme = tf.reduce_max if directions[0] == "GT" else tf.reduce_min
    return [tf.cast(extreme(numbers, axis), x.dtype), position]


def reduce_window(op: Op, x: Any, initial: Any, *given: Any) -> Any:
    kind, rank = combiner(op.regions[0]), x.shape.rank
    if kind not in _REDUCTIONS or not _is_neutral(kind, initial):
        raise UnsupportedOp(op, "with a function of your own")
    if given:
        window, strides, spread, dilations = map(unstacked, given[:4])
        amounts = unstacked(given[4])
        low, high = amounts[::2], amounts[1::2]
    else:
        names = ("window_dimensions", "window_strides", "base_dilations", "window_dilations")
        window, strides, spread, dilations = (op.attributes.get(n, [1] * rank) for n in names)
        low, high = np.broadcast_to(op.attributes.get("padding", 0), (rank, 2)).T.tolist()
    is_dense = all(is_same(each, 1) for each in (*spread, *dilations))
    axes = [k for k in range(rank) if not (is_same(window[k], 1) and is_same(strides[k], 1))]
    if is_dense and len(axes) == 1 and _is_running(op, x, axes[0], window, strides, low, high):
        return _running(op, x, kind, initial, axes[0], is_reversed=is_same(low[axes[0]], 0))
    if not is_known(*window, *strides, *dilations):
        raise UnsupportedOp(op, "with a window of dynamic size")
    x = padded(x, initial, low, high, [each - 1 for each in spread])
    if is_dense and x.dtype == tf.float32 and kind in ("add", "maximum") and len(axes) in (1, 2):
        return _pooled(x, kind, axes, window, strides)
    for axis in axes:
        reach = (window[axis] - 1) * dilations[axis]
        taps = range(0, reach + 1, dilations[axis])
        views = [sliced(x, axis, tap, tap - reach or None, strides[axis]) for tap in taps]
        x = folded(FUNCTIONS[kind], views)
    return x


def _is_running(
    op: Op, x: Any, axis: int, window: Sizes, strides: Sizes, low: Sizes, high: Sizes
) -> bool:
    """JAX writes a cumulative sum as a window of the axis's length, with padding on one side."""
    size = x.shape[axis]
    if size is None:
        return not is_known(window[axis]) and op.function.startswith(_CUMULATIVE)
    amounts = [each for each in (*low, *high) if not is_same(each, 0)]
    is_one_sided = len(amounts) == 1 and is_same(low[axis] + high[axis], size - 1)
    return is_one_sided and is_same(window[axis], size) and is_same(strides[axis], 1)


def _running(op: Op, x: Any, kind: str, initial: Any, axis: int, *, is_reversed: bool) -> Any:
    if kind in _RUNNING:
        return _RUNNING[kind](x, axis, reverse=is_reversed)
    if (size := x.shape[axis]) is None:
        raise UnsupportedOp(op, f"as a running {kind} along an axis of dynamic size")
    for step in range((size - 1).bit_length()):
        shift = [(-1 if is_reversed else 1) * 2**step * (k == axis) for k in range(x.shape.rank)]
        x = FUNCTIONS[kind](x, padded(x, initial, shift, [-each for each in shift]))
    return x


def _pooled(x: Any, kind: str, axes: Sequence[int], window: Sizes, strides: Sizes) -> Any:
    """As an image, whose batch is the axes before the first that is pooled."""
    sizes = sizes_of(x)
    batch = list(range(axes[0]))
    channels = [k for k in range(axes[0], len(sizes)) if k not in axes]
    image = grouped(x, batch, axes[:1], axes[1:], channels)
    extent, steps = ([*(each[k] for k in axes), 1][:2] for each in (window, strides))
    if kind == "add":
        image = tf.nn.avg_pool2d(image, extent, steps, "VALID") * math.prod(extent)
    else:
        image = tf.nn.max_pool2d(image, extent, steps, "VALID")
    for axis, size in zip(axes, sizes_of(image)[1:], strict=False):
        sizes[axis] = size
    order = [*batch, *axes, *channels]
    return transposed(reshaped(image, [sizes[k] for k in order]), inverse(order))


def sort(op: Op, *operands: Any) -> list[Any]:
    """JAX sorts upward by its first few operands, stably and with NaN last."""
    (body,) = op.regions
    read = {slot for each in body.ops for slot in each.operands}
    keys = [x for x, slot in zip(operands, body.arguments[::2], strict=True) if slot in read]
    is_usual = {each.name for each in body.ops} <= {"constant", "compare", "select", "and", "or"}
    if not is_usual or not {"LT"} <= {*_directions(body)} <= {"LT", "EQ", "NE"}:
        raise UnsupportedOp(op, "with this comparison")
    rank = operands[0].shape.rank
    axis = op.attributes["dimension"] % rank
    others = [k for k in range(rank) if k != axis]
    order = None
    for key in reversed(keys):
        for falling in _falling_keys(grouped(key, others, [axis])):
            current = falling if order is None else tf.gather(falling, order, batch_dims=1)
            step = tf.math.top_k(current, sizes_of(current)[1]).indices
            order = step if order is None else tf.gather(order, step, batch_dims=1)
    sizes = [sizes_of(operands[0])[k] for k in (*others, axis)]
    results = (tf.gather(grouped(x, others, [axis]), order, batch_dims=1) for x in operands)
    return [transposed(reshaped(y, sizes), inverse([*others, axis])) for y in results]


def _falling_keys(key: Any) -> list[Any]:
    """For top_k, which is stable. The one that counts most is the last."""
    if not key.dtype.is_floating:
        return [-1 - widened(key)]
    key = key if key.dtype == tf.float64 else tf.cast(key, tf.float32)
    is_nan = tf.not_equal(key, key)
    return [tf.where(is_nan, tf.zeros([], key.dtype), -key), -widened(is_nan)]


def top_k(op: Op, x: Any, count: Any = None) -> Any:
    if count is None:
        count = (op.attributes.get("composite_attributes") or op.attributes["mhlo.attributes"])["k"]
    return tuple(tf.math.top_k(x, tf.cast(count, tf.int32)))
