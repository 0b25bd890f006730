"""The shrunk programs that once failed."""

from dataclasses import replace
from math import inf, nan

import numpy as np
import pytest

from .program import Rounding
from .writing import written


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def counting(*shape, dtype="float32"):
    return np.arange(np.prod(shape), dtype=dtype).reshape(shape)


def one_infinite_pixel():
    image = ones(1, 6, 6, 3)
    image[0, 2, 2] = inf
    return image


def exact(code, **inputs):
    return code, inputs


def rounded(code, **inputs):
    return code, {"rounding": Rounding.OPERANDS, **inputs}


# fmt: off
FINDINGS = {
    "a constant lifts the rank before a product": rounded(
        "tf.einsum('...i,ij->...j', x0 - [[[[1.5]]]], tf.ones([3, 4]))", x0=counting(3, 1, 3)),
    "an infinite bias is folded": rounded(
        "(x0 + [-1.5, 2.]) @ [[3.], [3.]] + [inf]", x0=ones(1, 2, 2)),
    "a scalar after a transposed convolution": rounded(
        "tf.nn.conv2d_transpose(x0, tf.ones([2, 2, 3, 3]), [1, 4, 6, 3], 2) - 6",
        x0=counting(1, 2, 3, 3)),
    "one-hot of a padding id, into a product": rounded(
        "tf.one_hot(x0, 3) @ [[0.5], [-1.5], [2.]]", x0=[1, -1, 3]),
    "a negative off value, cast": exact("tf.cast(tf.one_hot(x0, 3, 1, -2), tf.float32)", x0=[0, 2]),
    "a slice past the end, after an ellipsis": exact(
        "x0[..., 1:3]", dynamic=True, x0=(counting(4), counting(2), counting(0))),
    "NaN times a zero vector": rounded("tf.linalg.matvec(x0, [0.])", x0=[[[nan], [1.]]] * 2),
    "division by a constant": exact("tf.floor(x0 / 41)", x0=[41., 82.]),
    "integers of rank 5, multiplied": exact(
        "x0 * x1", x0=counting(1, 2, 1, 2, 1, dtype="int32"), x1=[2, 3]),
    "rank 7 in XNNPACK": exact("tf.concat([x0, x0], 2)", x0=counting(1, 2, 1, 1, 1, 1, 2)),
    "infinity in a product of inputs": rounded(
        "tf.matmul(x0, x1, transpose_b=True)", x0=[[0.5, -0.25]], x1=[[-0.5, -inf]]),
    "infinity in a quotient that broadcasts": rounded("x0 / x1", x0=[[1., -inf]] * 2, x1=[3.]),
    "infinity in a depthwise convolution": rounded(
        "tf.nn.depthwise_conv2d(x0, tf.ones([3, 2, 3, 1]), [1, 1, 1, 1], 'SAME')",
        x0=one_infinite_pixel()),
    "infinity in PReLU": rounded(
        "tf.nn.relu(x0) + [0.5] * tf.nn.relu(-x0)", x0=[[1., -inf, inf]]),
    "a long sum": rounded("tf.reduce_sum(x0)", x0=ones(8, 8, 6, 2) * np.float32(4.63)),
    "argmax of halves, as int32": exact(
        "tf.argmax(x0, -1, tf.int32)", x0=counting(2, 3, dtype="float16")),
    "infinity in a max pool": exact("tf.nn.max_pool(x0, 2, 2, 'SAME')", x0=[[[inf, 1.], [0., 2.]]]),
    "infinity minus itself, added": rounded("(x0 - x0) + x1", x0=[inf, 1.], x1=[2., 3.]),
    "a resize after allocating": rounded(
        "x0 / tf.sqrt(tf.reduce_sum(tf.square(x0), [1], True))",
        dynamic=True, x0=(ones(3, 4, 3), ones(2, 3, 3))),
    "a reshape to a size of 0": exact(
        "tf.reshape(x0, [tf.shape(x0)[0], 0, tf.shape(x0)[1]])", dynamic=True, x0=ones(4, 0)),
    "an ellipsis of no axes": exact(
        "tf.cond(x1, lambda: tf.zeros([2]), lambda: x0)[-1, 0, ..., -1, :0]",
        x0=ones(1, 1, 1, 1), x1=False),
    "an empty image, padded": rounded(
        "tf.nn.conv2d(tf.ensure_shape(x0, [3, None, None, 2]), tf.ones([2, 2, 2, 3]), 2,"
        " [[0, 0], [0, 1], [0, 1], [0, 0]])", dynamic=True, x0=ones(3, 3, 0, 2)),
    "a product of nothing": rounded(
        "x0 @ tf.zeros([0, 2])", dynamic=True, x0=(ones(0, 4, 2, 0), ones(1, 4, 2, 0))),
    "an empty tensor, reversed": exact("tf.reverse(x0, [0, 2])", dynamic=True, x0=ones(2, 0, 4)),
    "a loop that empties its value": exact(
        "tf.while_loop(lambda a, b: tf.shape(a)[0] > 0, lambda a, b: (a[1:], a), (x0, x0),"
        " (tf.TensorShape([None, None]),) * 2)[1]", x0=counting(2, 4)),
    "shapes that do not broadcast": exact(
        "tf.broadcast_dynamic_shape(x0, x1)", x0=([2], [2]), x1=([1], [3])),
    "a scalar, broadcast to nothing": rounded(
        "tf.pow(x0, 2.)", dynamic=True, x0=ones(2, 3, 2, 0, 3, 3)),
    "one-hot of an index past int32": exact("tf.one_hot(x0, 3)", x0=np.int64([2**32 + 1, 1])),
    "infinity minus its sum over no axes": rounded(
        "x1 + (x0 - tf.reduce_sum(x0, []))", x0=[inf, 1.], x1=[2., 3.]),
    "a stride past the filter": rounded(
        "tf.nn.conv2d(x0, tf.ones([1, 2, 2, 2]), [3, 2], 'SAME')[..., :1]"
        " + tf.nn.depthwise_conv2d(x0[..., :1], tf.ones([2, 1, 1, 1]), [1, 2, 2, 1], 'SAME')",
        x0=counting(2, 2, 2, 2)),
    "a zero that rounding leaves negative": rounded("1 / tf.round(x0)", x0=[-0.4, 0.4]),
    "a row of ones times a transpose": rounded(
        "tf.matmul(tf.ones([2, 1, 2]), x0, transpose_b=True) @ x0", x0=counting(2, 3, 2)),
    "an imaginary number as a truth": exact("tf.cast(x0, tf.bool)", x0=np.complex64([1j, 1, 0])),
    "a long piece with no elements": exact(
        "tf.concat([tf.zeros([3, 0]), tf.ensure_shape(x0, [None, 0])], 0)",
        dynamic=True, x0=ones(4, 0)),
    "a layer's slope in mixed precision": rounded(
        "keras.layers.LeakyReLU(0.01, dtype='mixed_float16')(x0)", x0=[-8., 2.]),
    "the boxes that are left of none": exact(
        "tf.gather(x0, tf.image.non_max_suppression_with_scores("
        "tf.ensure_shape(x0, [None, 4]), x1, 5, 0.5, 2.)[0])",
        dynamic=True, x0=(counting(2, 4), ones(0, 4)), x1=(ones(2), ones(0))),
    "segments that are empty at the file's sizes": rounded(
        "tf.math.unsorted_segment_sum(tf.nn.conv2d(tf.ensure_shape(x0, [None, None, None, 2]),"
        " tf.ones([2, 1, 2, 2]), 1, 'VALID'), x1, 3)",
        dynamic=True, x0=ones(2, 2, 2, 2), x1=[1, 1]),
    "an offset before infinite weights": rounded(
        "(x0 - 0.5) @ [[inf], [inf]] + [0.]", x0=[[0.25, -0.25]]),
    "images of no height, padded": exact(
        "tf.concat([tf.pad(x0, [[0, 0], [2, 1], [0, 0], [0, 0]], constant_values=value)"
        " for value in (0, 7)], 0)", x0=ones(3, 0, 3, 1)),
    "a static empty tensor, reshaped twice": exact(
        "tf.reshape(tf.reshape(x0, [-1, 1]), [0, -1])", x0=ones(0, 4, 17)),
    "an infinite factor before a layer": rounded(
        "((x0 + [255.] * 2) * [[-inf]]) @ [[1.], [2.]] + [1.]", x0=ones(2, 2)),
    "single values, selected after a branch": rounded(
        "tf.reduce_prod(tf.where(tf.cond(tf.size(x0) % 2 < 1, lambda: tf.reshape(x0, [-1, 2]),"
        " lambda: tf.reshape(x0, [-1, 1])), x1, 0.) * x2)",
        dynamic=True, x0=ones(1, dtype="bool"), x1=ones(1, 1), x2=ones(1)),
    "a constant's product, beside an empty input": rounded(
        "tf.concat([tf.matmul(x0, x0, True), x1], -2) @ tf.reshape(tf.range(9.), [1, 1, 3, 3])",
        dynamic=True, x0=(ones(5, 4, 1, 3), ones(1, 3, 1, 3)),
        x1=(ones(5, 4, 0, 3), ones(1, 3, 0, 3))),
    "NaN in the mean of an image's rows": rounded(
        "tf.reduce_mean(x0, 2, True)", x0=[[[[0.5], [nan]], [[1.], [2.]]]]),
    "NaN in the sum of an image's pixels": rounded(
        "tf.reduce_sum(x0, [1, 2], True)", x0=[[[[0.5, 1.], [nan, 2.]]]]),
    "a sixth axis, added while another is dropped": exact(
        "x0[:-1, 1, None]", dynamic=True, x0=counting(2, 2, 1, 2, 1)),
    "a transform of one point": rounded("tf.signal.rfft(x0, [1])", x0=[[1.25], [-2.5]]),
    "a transform of a dynamic length": rounded("tf.signal.rfft(x0)", dynamic=True, x0=ones(3)),
    "rank 5, broadcast after a branch that loses the rank": exact(
        "tf.cond(x1, lambda: x0, lambda: tf.where(x0, [False] * 3, x0)) & x1",
        dynamic=True, x0=ones(2, 1, 2, 1, 3, dtype="bool"), x1=True),
}
UNSUPPORTED = {
    "halves of rank 7, transposed": exact(
        "tf.transpose(x0)", dynamic=True, x0=counting(1, 2, 1, 2, 1, 3, 2, dtype="float16")),
    "a transposed product of unknown rank": rounded(
        "tf.matmul(tf.cond(x1, lambda: x0, lambda: x0[0]), tf.ones([3, 2]), True)",
        x0=ones(2, 3, 2), x1=True),
    "an integer bias": exact("tf.nn.bias_add(x0, [9, -24])", x0=[[1, 2]]),
}
# fmt: on


@pytest.mark.parametrize("name", FINDINGS)
def test_it_is_right_now(runtimes, name):
    code, inputs = FINDINGS[name]
    trial = written(f"v9 = {code}", **inputs)
    model = trial.convert()
    for allocates_first in (False, True):
        trial.program = replace(trial.program, allocates_first=allocates_first)
        assert not trial.faults(model, runtimes)


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_it_is_right_or_refused(runtimes, name):
    code, inputs = UNSUPPORTED[name]
    assert not written(f"v9 = {code}", **inputs).verdict(runtimes).faults
