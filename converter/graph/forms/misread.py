"""Ops with an attribute or an operand that the stock converter drops or misreads."""

from __future__ import annotations

import functools
from typing import Any

import tensorflow as tf

from ...errors import ConversionError
from ..values import Value
from .common import Form, sizes


def atan2(node: Value) -> Form | None:
    """The builtin does not broadcast."""

    def form(y: Any, x: Any) -> Any:
        both = tf.broadcast_dynamic_shape(tf.shape(y), tf.shape(x))
        shape = [both[axis] if size < 0 else size for axis, size in enumerate(node.shape or ())]
        return tf.atan2(tf.broadcast_to(y, shape), tf.broadcast_to(x, shape))

    shapes = {each.shape for each in node.inputs}
    is_computed = not all(each.constant for each in node.inputs)
    return form if node.shape and len(shapes) > 1 and is_computed else None


def constant_sum(node: Value) -> Form | None:
    """The stock converter folds the sum of a large constant as if no axis were negative."""
    x, axes = node.inputs
    if not x.constant or axes.array is None or (axes.array >= 0).all():
        return None
    return functools.partial(tf.reduce_sum, keepdims=node.attribute("keep_dims").b)


def cast(node: Value) -> Form | None:
    source, target = (tf.as_dtype(node.type_of(name)).real_dtype for name in ("SrcT", "DstT"))
    is_narrowing = source.is_floating and target.is_floating and target.size < source.size
    if is_narrowing and node.attribute("Truncate").b:
        raise ConversionError(
            f"Cast at {node.node.name!r} has Truncate=True, and TFLite's casts can only round"
        )
    # The builtin has no uint64. To other integers, that is an int64 of the same bits.
    if target == tf.uint64 and (source.is_integer or source.is_bool):
        return lambda x: tf.bitcast(tf.cast(x, tf.int64), target)
    if source == tf.uint64 and (target.is_integer or target.is_bool):
        return lambda x: tf.cast(tf.bitcast(x, tf.int64), target)
    return None


def gather_nd(node: Value) -> None:
    if node.attribute("bad_indices_policy").s == b"IGNORE":
        raise ConversionError(
            f"GatherNd at {node.node.name!r} has bad_indices_policy='IGNORE', and TFLite's fails "
            "on a bad index; clip the indices, and mask the result with tf.where"
        )


def ensure_shape(node: Value) -> Form:
    """A reshape tells the stock converter as much, and fails on another number of elements."""
    promised = tf.TensorShape(node.attribute("shape").shape)

    def form(x: Any) -> Any:
        if promised.rank is None or x.shape.is_subtype_of(promised):
            return x
        return tf.reshape(x, [tf.shape(x)[i] if n is None else n for i, n in enumerate(promised)])

    return form


def equality(node: Value) -> Form | None:
    """`==` gives one False for shapes that do not broadcast, so its own rank may be unknown."""
    a, b = (each.shape or () for each in node.inputs)
    pairs = zip(reversed(a), reversed(b), strict=False)
    is_equal = node.op == "Equal"
    if any(len({*pair} - {1, -1}) == 2 for pair in pairs):
        return lambda x, y: tf.constant(not is_equal)
    if node.attribute("incompatible_shape_error").b or node.shape is not None:
        return None
    return lambda x, y: tf.equal(x, y) if is_equal else tf.not_equal(x, y)


def strided_slice(node: Value) -> Form | None:
    """Indices of 64 bits are read as if they had 32. An empty ellipsis hides a plain slice."""
    names = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    masks = {f"{name}_mask": node.attribute(f"{name}_mask").i for name in names}
    count, ellipsis = node.inputs[1].size or 0, masks["ellipsis_mask"]
    is_plain = ellipsis and sum(masks.values()) == ellipsis and 0 < count - 1 == node.inputs[0].rank

    def form(x: Any, *indices: Any) -> Any:
        if is_plain:
            kept = [i for i in range(count) if 1 << i != ellipsis]
            indices = tuple(tf.gather(each, kept) for each in indices)
        clipped = (tf.maximum(tf.minimum(each, tf.int32.max), -tf.int32.max) for each in indices)
        return tf.strided_slice(
            x, *(tf.cast(each, tf.int32) for each in clipped), **({} if is_plain else masks)
        )

    return form if is_plain or node.type_of("Index") == "int64" else None


def slice_of_everything(node: Value) -> Form | None:
    """It is dropped, and with it the error on a start other than zero."""
    x, begin, _ = node.inputs
    if begin.constant or not node.size or node.shape != x.shape:
        return None
    return lambda x, begin, size: tf.gather([x], tf.reduce_max(tf.abs(tf.cast(begin, tf.int32))))


def transpose(node: Value) -> Form | None:
    """A negative axis is misread when two transposes are joined."""
    order = node.inputs[1].array
    if order is None or (order >= 0).all():
        return None
    return lambda x, given: tf.transpose(x, order % len(order))


def concatenation(node: Value) -> Form | None:
    """A piece with no elements is dropped, even if it is long along the axis."""
    *pieces, given = node.inputs
    if given.array is None or not node.rank or any(x.shape is None for x in pieces):
        return None
    axis = given.array.item() % node.rank
    if not any(x.size == 0 and (x.shape or ())[axis] for x in pieces):
        return None

    def form(*inputs: Any) -> Any:
        shapes = list(map(sizes, inputs[:-1]))
        shape = [*shapes[0][:axis], sum(each[axis] for each in shapes), *shapes[0][axis + 1 :]]
        return tf.zeros(shape, node.dtype)

    return form


def bilinear_resize(node: Value) -> Form | None:
    """The builtin gives the type that it takes, and TensorFlow's op always float32."""
    if node.dtype == "float32":
        return None
    grid = {name: node.attribute(name).b for name in ("align_corners", "half_pixel_centers")}
    return lambda images, size: tf.raw_ops.ResizeBilinear(
        images=tf.cast(images, tf.float32), size=size, **grid
    )


def narrow_arithmetic(node: Value) -> Form | None:
    """The builtins take such integers only as quantized values. A cast back wraps around."""
    is_lacking = node.dtype in ("uint8", "int8", "uint16") or (node.op, node.dtype) == (
        "Sub",
        "int16",
    )
    if not is_lacking:
        return None
    op = getattr(tf.raw_ops, node.op)
    return lambda x, y: tf.cast(op(x=tf.cast(x, tf.int32), y=tf.cast(y, tf.int32)), x.dtype)
