"""Matrix products and convolutions, in the layouts that TFLite's kernels have."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from .program import Op, UnsupportedOp
from .shapes import grouped, inverse, is_known, padded, reshaped, sizes_of, transposed, unstacked


def dot_general(op: Op, *operands: Any) -> Any:
    numbers = op.attributes["dot_dimension_numbers"]
    x, y = (tf.cast(each, op.results[0].spec.dtype) for each in operands)
    (x_batch, x_inner), (y_batch, y_inner) = (
        (numbers[f"{side}_batching_dimensions"], numbers[f"{side}_contracting_dimensions"])
        for side in ("lhs", "rhs")
    )
    rows = [axis for axis in range(x.shape.rank) if axis not in (*x_batch, *x_inner)]
    columns = [axis for axis in range(y.shape.rank) if axis not in (*y_batch, *y_inner)]
    sizes = [sizes_of(x)[k] for k in (*x_batch, *rows)] + [sizes_of(y)[k] for k in columns]
    left = grouped(x, *([x_batch] if x_batch else []), rows, x_inner)
    right = grouped(y, *([y_batch] if y_batch else []), y_inner, columns)
    if x.dtype.is_integer:  # No kernel multiplies matrices of integers.
        return reshaped(tf.reduce_sum(left[..., None] * right[..., None, :, :], -2), sizes)
    return reshaped(tf.matmul(left, right), sizes)


def convolution(op: Op, x: Any, kernel: Any, given_padding: Any = None) -> Any:
    attributes, numbers = op.attributes, op.attributes["dimension_numbers"]
    count = len(numbers["input_spatial_dimensions"])
    if not 1 <= count <= 3 or attributes["batch_group_count"] != 1:
        raise UnsupportedOp(op, "with groups in the batch, or in more than three dimensions")

    def layout(side: str) -> list[int]:
        batch, channels = (numbers[f"{side}_{each}_dimension"] for each in ("batch", "feature"))
        return [batch, *numbers[f"{side}_spatial_dimensions"], channels]

    dtype = op.results[0].spec.dtype
    features = [numbers[f"kernel_{side}_feature_dimension"] for side in ("input", "output")]
    x = transposed(tf.cast(x, dtype), layout("input"))
    kernel = transposed(tf.cast(kernel, dtype), [*numbers["kernel_spatial_dimensions"], *features])
    for axis in np.flatnonzero(attributes.get("window_reversal", [])):
        kernel = tf.reverse(kernel, [axis])
    strides, spread, dilations = (
        attributes.get(name, [1] * count)
        for name in ("window_strides", "lhs_dilation", "rhs_dilation")
    )
    if given_padding is None:
        amounts = np.broadcast_to(attributes.get("padding", 0), (count, 2)).ravel().tolist()
    else:
        amounts = unstacked(given_padding)
    is_same = (
        {*spread} == {1}
        and is_known(*amounts)
        and amounts == _same_padding(x, kernel, strides, dilations)
    )
    if not is_same:
        low, high, gaps = amounts[::2], amounts[1::2], [each - 1 for each in spread]
        x = padded(x, tf.zeros([], dtype), [0, *low, 0], [0, *high, 0], [0, *gaps, 0])
    padding = "SAME" if is_same else "VALID"
    if count == 1:
        y = _convolved(x[:, None], kernel[None], strides * 2, padding, [1, *dilations])
        y = tf.squeeze(y, 1)
    else:
        y = _convolved(x, kernel, strides, padding, dilations)
    return transposed(y, inverse(layout("output")))


def _same_padding(
    x: Any, kernel: Any, strides: list[int], dilations: list[int]
) -> list[int] | None:
    amounts = []
    for axis, (stride, dilation) in enumerate(zip(strides, dilations, strict=True)):
        size = 1 if stride == 1 else x.shape[axis + 1]
        if size is None:
            return None
        total = max((kernel.shape[axis] - 1) * dilation - (size - 1) % stride, 0)
        amounts += [total // 2, total - total // 2]
    return amounts


def _convolved(x: Any, kernel: Any, strides: list[int], padding: str, dilations: list[int]) -> Any:
    options = {"strides": [1, *strides, 1], "padding": padding, "dilations": [1, *dilations, 1]}
    if len(strides) == 3:
        return tf.raw_ops.Conv3D(input=x, filter=kernel, **options)
    height, width, group, outputs = kernel.shape
    if group == 1 and (channels := x.shape[-1]) > 1 and strides[0] == strides[1]:
        kernel = tf.reshape(kernel, [height, width, channels, outputs // channels])
        return tf.raw_ops.DepthwiseConv2dNative(input=x, filter=kernel, **options)
    return tf.raw_ops.Conv2D(input=x, filter=kernel, **options)
