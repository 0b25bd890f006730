"""Programs that a pattern of the stock converter gets wrong, by the rule that prevents it."""

import numpy as np
import pytest
import tensorflow as tf
from converting import ops_in
from repairs import assert_right, floats

from tflite_ops.converter.graph import shields

nn = tf.nn
ROW, MATRIX, IMAGE = floats(1, 3), floats(2, 3), floats(1, 6, 6, 3)
WEIGHTS, BIAS, WINDOW = floats(3, 2), floats(2), floats(3, 3, 3, 2)
ONES, ODD = np.ones((2, 3), np.float32), np.float32([np.nan, -1, 2])
ROWS = np.float32([1, -1, 1])


def prelu(x, slope):
    return nn.relu(x) + nn.relu(-x) * slope


def normalized(x, scale):
    return tf.compat.v1.nn.fused_batch_norm(x, scale, ROWS, ROWS, ROWS + 2, is_training=False)[0]


def dilated(x, paddings, stride=1):
    spread = tf.space_to_batch(x, [2, 2], paddings)
    return tf.batch_to_space(nn.conv2d(spread, WINDOW, stride, "VALID"), [2, 2], [[0, 0], [0, 0]])


# Each is a function and its inputs.
STATIC = {
    "constant_that_broadcasts": [
        (lambda x: tf.maximum(x, 0 * ONES), floats(3)),
        (lambda x: tf.minimum(nn.relu(x), 6 * ONES), ROW),
        (lambda x: ONES / (tf.exp(-x) + 1), floats(3)),
        (lambda x: x @ WEIGHTS + np.ones((4, 2), np.float32), ROW),
        (lambda x: (x - floats(1, 1, 1, 1)) @ WEIGHTS, floats(3, 1, 3)),
        (lambda x: (x + ROWS) @ WEIGHTS + BIAS, floats(2, 1)),
        (lambda x: nn.conv2d(x, WINDOW, 1, "SAME") + floats(1, 1, 1, 1, 2), IMAGE),
        (lambda i: tf.equal(i, tf.range(4)[None, None]), np.int32([[1], [2]])),
    ],
    "zero_divided": [(lambda x: 0.0 / tf.sqrt(x), np.float32([4, 0, -1]))],
    "constant_before_transposed": [
        (lambda x: 2 - tf.transpose(tf.exp(x)), MATRIX),
        (lambda x: tf.cast(tf.unstack(tf.shape(x))[1], x.dtype) - tf.transpose(tf.exp(x)), MATRIX),
        (lambda x: WEIGHTS / tf.transpose(tf.exp(x)), MATRIX),
        (lambda x: -tf.transpose(tf.exp(x)) + 3, MATRIX),
    ],
    "division_by_constant": [(lambda x: tf.floor(x / 41), np.float32([41, 82, 123]))],
    "extreme_bound": [
        (lambda x: tf.maximum(x, np.inf), np.float32(1)),
        (lambda x: tf.minimum(x, np.finfo(np.float32).max), np.float32(np.inf)),
    ],
    "regrouped_sum": [
        (lambda x, y: x + (y - y), floats(3), ODD),
        (lambda x: x + 12582912.0 + -12582912.0, 5 * MATRIX),
    ],
    "l2_normalization": [
        (tf.math.l2_normalize, np.float32([[3, 0], [0, 4]])),
        (lambda x: x / tf.sqrt(tf.reduce_sum(tf.square(x))), np.float32([[3, 0], [0, 4]])),
        (lambda x: tf.math.l2_normalize(x, -1, 1e-4), np.float32([[3e-4, 4e-4]])),
        (lambda x: tf.math.l2_normalize(x, [-1, 1]), floats(2, 3, 4)),
        (lambda x: tf.math.l2_normalize(x, -1), floats(1, 2, 1, 2, 3)),
        (lambda x: x * tf.math.rsqrt(tf.reduce_sum(tf.square(x), -1)), floats(3, 3)),
    ],
    "slope_that_broadcasts": [(prelu, floats(2, 1), floats(3))],
    "negated_ordering": [(lambda x: ~(x > 0), ODD), (lambda x: ~(x <= 0), ODD)],
    "ordering_of_booleans": [(lambda x: tf.cast(x > 0, tf.float32) >= 0, ROW)],
    "selection_of_rows": [
        (lambda k, x: tf.compat.v1.where(k > 0, x, tf.zeros([3, 3])), ROWS, floats(3, 3))
    ],
    "constant_before_layer": [
        (lambda x: (x + np.float32([2])) @ WEIGHTS + BIAS, MATRIX),
        (lambda x: (x - 1e6) @ WEIGHTS + BIAS, MATRIX + np.float32(1e6)),
        (lambda x: nn.conv2d((x - 1e4) * 2, WINDOW, 1, "VALID"), IMAGE + np.float32(1e4)),
    ],
    "constant_after_layer": [
        (lambda x: (x + ROWS) @ WEIGHTS + np.float32([np.inf, 1]) > 0, MATRIX),
        (lambda x: x @ WEIGHTS * np.float32([np.inf, 1]) > 0, MATRIX),
    ],
    "clamp_after_product": [
        (lambda x, y: nn.relu(x @ y), MATRIX, WEIGHTS),
        (lambda x, y: tf.maximum(tf.einsum("ij,jk", x, y), 0), MATRIX, WEIGHTS),
    ],
    "operands_of_product": [
        (lambda i: tf.one_hot(i, 3) @ WEIGHTS, np.int32([1, -1, 3])),
        (lambda x: tf.linalg.matvec(x, [0.0]) == 0, ODD.reshape(1, 3, 1)),
        (lambda x, y: tf.tensordot(x, y, 1), floats(3), WEIGHTS),
        (
            lambda x, y: tf.reshape(tf.matmul(tf.reshape(x, [4, 4]), y, True), [2, 2, 3]),
            *(floats(2, 2, 4), floats(4, 3)),
        ),
        (
            lambda x, y: tf.matmul(nn.relu(tf.transpose(x) @ floats(2, 4)), y, True),
            *(MATRIX, WEIGHTS),
        ),
        (
            lambda x, y: x @ tf.reshape(tf.transpose(y, [2, 3, 0, 1]), [6, 4, 5]),
            *(floats(6, 2, 4), floats(4, 5, 2, 3)),
        ),
    ],
    "dilation": [
        (lambda x: dilated(x, [[4, 0], [4, 0]]), IMAGE),
        (lambda x: dilated(x, [[2, 2], [2, 2]], 2), IMAGE),
    ],
    "slice_past_the_end": [
        (lambda x: x[1:10], floats(4)),
        (lambda x, i: tf.strided_slice(x, i, i + 2, [1]), floats(5), np.int32([4])),
        (lambda x, i: tf.strided_slice(x, i, i - 2, [-1]), floats(5), np.int32([3])),
    ],
    "stack_of_slices": [
        (lambda x: tf.stack([tf.reshape(x[i : i + 1], []) for i in range(3)]), floats(5))
    ],
    "concatenation_of_unstacked": [(lambda x: tf.concat(tf.unstack(x, 2, 1), 0), floats(3, 2, 4))],
    "squeeze_of_transposed": [
        (lambda x: tf.squeeze(tf.transpose(x, [2, 0, 1]), -1), floats(2, 1, 3))
    ],
    "two_transposes": [
        (
            lambda x: tf.transpose(tf.reshape(tf.transpose(x, [0, 2, 1, 3]), [3] * 3), [0, 2, 1]),
            floats(1, 3, 3, 3),
        ),
    ],
    "broadcast_to_higher_rank": [
        (lambda x: tf.reduce_sum(tf.broadcast_to(x, [2, 3, 3, 4]), 2, True), floats(1, 1, 4))
    ],
    "gather_of_cast": [
        (lambda x, i: tf.gather(tf.cast(x, tf.float32), i), np.uint32([1, 2]), np.int32([1]))
    ],
    "clamp_of_integers": [(lambda x: tf.maximum(tf.minimum(x, 6), 0), np.int64([-1, 3, 9]))],
    "part_of_broadcast": [
        (lambda x, part=part: part(tf.broadcast_to(x, [2])), np.complex64([3 + 4j]))
        for part in (tf.math.real, tf.math.imag, tf.abs)
    ],
    "cast_of_one_hot": [(lambda i: tf.cast(tf.one_hot(i, 3, 5, -1), tf.float32), np.int32([1]))],
}
WITH_LIBRARY = {
    "transform_of_cast": [(lambda x: tf.signal.fft(tf.cast(x, tf.complex64)), floats(2, 6))],
}
WITH_DYNAMIC_BATCH = {
    "dynamic_sizes_taken_as_equal": [
        (lambda x, y: x + tf.zeros_like(y), ROW, MATRIX),
        (lambda x, y: tf.reshape(x, [-1, 3]) + tf.reshape(y, [-1, 3]), floats(3), floats(6)),
    ],
    "constant_that_we_miss": [
        (lambda x: x * tf.signal.hann_window(tf.shape(x)[-1], False), floats(3, 2))
    ],
    "reshape_of_reshape": [
        (
            lambda x: tf.shape(tf.reshape(y := tf.reshape(x, [-1, 1]), [tf.shape(y)[0], -1])),
            floats(0, 3),
        )
    ],
    "stack_of_unstacked": [(lambda x: tf.stack(tf.unstack(x, 2)), MATRIX)],
    "tile_of_dynamic_size": [(lambda x: tf.tile(x, [2]) * 2, floats(3))],
    "scale_of_zero": [(lambda x: normalized(x, np.float32([0, 0, 0])), floats(2, 2, 2, 3))],
    "reshape_of_broadcast": [
        (lambda x: tf.reshape(tf.broadcast_to(x, [2, 2, 1]), [-1, 2]), floats(2, 1))
    ],
    "constant_selection": [(lambda x, y: tf.where(True, x, y), ROW, MATRIX)],
    "shape_of_fill": [(lambda x: tf.shape(tf.fill(tf.shape(x), 1.0), tf.int64), MATRIX)],
    "slice_past_the_end": [
        (lambda x: x[:5], floats(3)),
        (lambda x: x[..., 1:3], floats(2)),
        (lambda x: x[1:5, 0:2], MATRIX),
    ],
}


def named(table):
    return {f"{rule}{i}": each for rule, cases in table.items() for i, each in enumerate(cases)}


@pytest.mark.parametrize(
    ("table", "shapes"),
    [(STATIC, "static"), (WITH_LIBRARY, "static"), (WITH_DYNAMIC_BATCH, "dynamic batch")],
    ids=["static", "library", "dynamic"],
)
def test_each_program_is_right(table, shapes):
    assert_right(named(table), shapes, stock=table is not WITH_LIBRARY)


def test_every_rule_has_a_program():
    tested = {*STATIC, *WITH_LIBRARY, *WITH_DYNAMIC_BATCH}
    assert {rule.__name__ for rule in shields.RULES} == tested


def test_zeros_whose_shape_is_only_partly_dynamic():
    programs = {"x": (lambda x: x * tf.zeros(tf.shape(x)[1]), MATRIX)}
    assert_right(programs, "dynamic batch")


@pytest.mark.parametrize("shapes", ["static", "dynamic batch"])
def test_fusions_that_are_right_stay(shapes):
    programs = {
        "dense": (lambda x: nn.relu(((x - 0.5) * 2 @ WEIGHTS + BIAS) / 3), MATRIX),
        "image": (lambda x: nn.relu6(nn.conv2d(x, WINDOW, 1, "SAME") * BIAS + BIAS), IMAGE),
        "unit": (lambda x: tf.math.l2_normalize(x, -1), MATRIX),
        "swish": (lambda x: x * (nn.relu6(x + 3) / 6), MATRIX),
        "sigmoid": (lambda x: 1 / (tf.exp(-x) + 1), MATRIX),
        "prelu": (lambda x: prelu(x, ROWS / 2), MATRIX),
        "halved": (lambda x: x / 2, MATRIX),
    }
    fused = "FULLY_CONNECTED CONV_2D L2_NORMALIZATION HARD_SWISH LOGISTIC PRELU MUL"
    assert sorted(ops_in(assert_right(programs, shapes)).elements()) == sorted(fused.split())


def test_a_dilated_convolution_is_still_one_op():
    programs = {"x": (lambda x: dilated(x, [[2, 2], [2, 2]]), IMAGE)}
    assert ops_in(assert_right(programs)) == {"CONV_2D": 1}


def test_arithmetic_on_constants_is_still_folded():
    def mel(x):
        return x @ tf.signal.linear_to_mel_weight_matrix(8, 33)

    programs = {"x": (mel, floats(2, 5, 33))}
    assert ops_in(assert_right(programs, "dynamic batch")) == {"FULLY_CONNECTED": 1}


def test_two_transposed_products_of_dynamic_size():
    def twice(x, y):
        first = tf.matmul(tf.pad(x, [[1, 1], [1, 1], [0, 0]]), floats(6, 4), True)
        return tf.matmul(first, tf.reshape(y, [3, 1, 2]), True)

    assert_right({"x": (twice, floats(1, 4, 1), floats(6))}, "dynamic")
