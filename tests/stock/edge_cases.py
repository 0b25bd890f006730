"""One small program for each builtin, and inputs that are empty, not finite or out of range."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf


def weights(*shape):
    return np.random.default_rng(1).uniform(0.5, 1.5, shape).astype(np.float32)


def rows(x):
    return tf.shape(x)[0]


class Program(NamedTuple):
    function: Callable
    shape: tuple
    """Of its one input. A size in a string is dynamic, and that is its usual value."""
    dtype: str = "float32"

    @property
    def spec(self):
        sizes = [None if isinstance(size, str) else size for size in self.shape]
        return tf.TensorSpec(sizes, self.dtype, "x")

    def shapes(self):
        """The usual one, then each way to be empty or tiny, and the usual one again."""
        usual = tuple(map(int, self.shape))
        dynamic = [axis for axis, size in enumerate(self.shape) if isinstance(size, str)]
        groups = [*([axis] for axis in dynamic), dynamic]
        changed = (
            tuple(size if axis in axes else each for axis, each in enumerate(usual))
            for size, axes in itertools.product((0, 1, 2), groups)
        )
        return [usual, *dict.fromkeys(changed), usual]

    def inputs(self):
        random = np.random.default_rng(0)
        arrays = [random.uniform(-3, 3, shape).astype(self.dtype) for shape in self.shapes()]
        if self.dtype.startswith("float"):
            for value, place in itertools.product((np.inf, -np.inf, np.nan), (0, 4, ...)):
                arrays.append(arrays[0].copy())
                arrays[-1].reshape(-1)[place] = value
        return arrays


MATRIX, IMAGE, VOLUME = ("3", "4"), ("2", "6", "6", 4), ("2", "4", "4", "4", 2)
VECTOR, BATCH = ("6",), ("2", "3", "4")
nn, image = tf.nn, tf.image


def on(shape, dtype="float32", **functions):
    return {f"{name}-{dtype}": Program(each, shape, dtype) for name, each in functions.items()}


def reductions(*names):
    return {
        f"{name}_{axis}": lambda x, name=name, axis=axis: getattr(tf, f"reduce_{name}")(x, axis)
        for name in names
        for axis in (0, 1, None)
    }


ARRAY_OPS = dict(
    add=lambda x: x + x[:, :1],
    sub=lambda x: x - 1,
    mul=lambda x: x * x[:1],
    add_n=lambda x: tf.add_n([x, x * 2, x * 3]),
    maximum=lambda x: tf.maximum(x, 1),
    minimum=lambda x: tf.minimum(tf.constant(1, x.dtype), x),
    argmax=lambda x: tf.argmax(x, 1),
    argmin=lambda x: tf.argmin(x, 0, tf.int32),
    cumsum=lambda x: (tf.cumsum(x, 1), tf.cumsum(x, 0, True, True)),
    concat=lambda x: tf.concat([x[:, 2:], x, x[:, :0]], 1),
    concat_nothing=lambda x: tf.concat([x[:0], x], 0),
    stack=lambda x: tf.stack([x, x], 1),
    split=lambda x: tf.split(x, 2, 1),
    split_v=lambda x: tf.split(x, [1, -1, 0], 1),
    pad=lambda x: tf.pad(x, [[1, 0], [0, 2]]),
    pad_v2=lambda x: tf.pad(x, [[1, 0], [0, 0]], constant_values=2),
    reflect=lambda x: tf.pad(x, [[1, 0], [0, 2]], "REFLECT"),
    symmetric=lambda x: tf.pad(x, [[0, 0], [2, 1]], "SYMMETRIC"),
    tile=lambda x: tf.tile(x, [2, 3]),
    tile_rows=lambda x: tf.tile(x, [1, rows(x)]),
    broadcast=lambda x: tf.broadcast_to(x[:1], tf.shape(x)),
    broadcast_scalar=lambda x: tf.broadcast_to(tf.reduce_sum(x), tf.shape(x)),
    transpose=tf.transpose,
    reverse=lambda x: tf.reverse(x, [1]),
    reshape=lambda x: tf.reshape(x, [-1, 2]),
    flatten=lambda x: tf.reshape(x, [rows(x), -1]),
    expand=lambda x: tf.squeeze(tf.expand_dims(x, 1) * 2, 1),
    index=lambda x: x[2],
    index_from_end=lambda x: x[..., -2],
    strides=lambda x: x[::-2, None, 1:-1],
    slice=lambda x: tf.slice(x, [1, 0], [1, -1]),
    slice_rest=lambda x: tf.slice(x, [0, 2], [-1, -1]),
    gather=lambda x: tf.gather(x, [1, 0], axis=1),
    gather_all=lambda x: tf.gather(x, tf.range(rows(x))),
    gather_batched=lambda x: tf.gather(x, tf.fill([rows(x), 1], 2), batch_dims=1),
    gather_nd=lambda x: tf.gather_nd(x, [[0, 2]]),
    gather_nd_rows=lambda x: tf.gather_nd(x, tf.range(rows(x))[:, None]),
    scatter_nd=lambda x: tf.scatter_nd([[0, 2]], tf.constant([5], x.dtype), tf.shape(x)),
    scatter_rows=lambda x: tf.scatter_nd(tf.range(rows(x))[:, None], x, [3, tf.shape(x)[1]]),
    where=lambda x: tf.where(x > 5),
    mask=lambda x: tf.boolean_mask(x, tf.reduce_any(x > 1, 1)),
    select=lambda x: tf.where(x > 0, x, tf.zeros_like(x)),
    all=lambda x: (tf.reduce_all(x > 0, 0), tf.reduce_any(x > 0)),
    fill=lambda x: tf.fill(tf.shape(x), tf.constant(2, x.dtype)),
    diagonal=lambda x: (tf.linalg.diag(x), tf.linalg.set_diag(x, tf.zeros_like(x[:, 0]))),
    segments=lambda x: tf.math.unsorted_segment_sum(x, tf.range(rows(x)) - 1, 2),
    segments_past_the_end=lambda x: tf.math.unsorted_segment_max(x, tf.range(rows(x)), 2),
    **reductions("sum", "mean", "prod", "max", "min"),
)

PROGRAMS = {
    **on(MATRIX, **ARRAY_OPS),
    **on(MATRIX, "int32", **ARRAY_OPS),
    **on(MATRIX, "float16", **reductions("max")),
    **on(
        MATRIX,
        div=lambda x: 1 / x / x[:1],
        by_minus_zero=lambda x: 1 / -tf.floor(x / 8 + 0.5),
        zero_by_root=lambda x: np.float32([0]) / tf.sqrt(x),
        relu=nn.relu,
        relu6=nn.relu6,
        clip=lambda x: (tf.clip_by_value(x, 0.0, 1.0), tf.clip_by_value(x * x, -1.0, 1.0)),
        leaky_relu=nn.leaky_relu,
        hard_swish=lambda x: x * nn.relu6(x + 3) * (1 / 6),
        squared_difference=lambda x: tf.math.squared_difference(x, 1.0),
        softmax=nn.softmax,
        log_softmax=nn.log_softmax,
        softmax_of_some=lambda x: nn.softmax(tf.boolean_mask(x, tf.reduce_any(x > 5, 1))),
        l2_normalize=lambda x: nn.l2_normalize(x, -1),
        broadcast_shapes=lambda x: tf.broadcast_dynamic_shape(tf.shape(x), [4]),
        gram=lambda x: tf.matmul(x, x, transpose_a=True),
        gram_of_rows=lambda x: tf.matmul(x, x, transpose_b=True),
        biased_gram=lambda x: tf.matmul(x[:, :2], x[:, :2], transpose_a=True) + weights(1),
        cond=lambda x: tf.cond(rows(x) > 2, lambda: x[:0], lambda: x * 2),
        loop=lambda x: tf.while_loop(
            lambda x: rows(x) > 0, lambda x: [x[1:]], [x], [tf.TensorShape([None, None])]
        ),
    ),
    **on(
        BATCH,
        batch_matmul=lambda x: tf.matmul(x, x, transpose_b=True),
        batch_matmul_adjoint=lambda x: tf.matmul(x, x, transpose_a=True),
    ),
    **on(
        ("2", "3", 4),
        dense=lambda x: x @ weights(4, 5) + weights(5),
        dense_and_total=lambda x: (
            (tf.reduce_sum(x @ weights(4, 5), [0, 1]) + 1)[None] @ weights(5, 2)
        ),
        unstack=lambda x: tf.unstack(x, axis=2),
        spectrum=lambda x: tf.abs(tf.signal.rfft(tf.clip_by_value(tf.ones_like(x), 0, 1))),
        conv_1d=lambda x: nn.conv1d(x, weights(2, 4, 3), 1, "VALID"),
        reverse_sequence=lambda x: tf.reverse_sequence(x, tf.range(rows(x)) * 2, 1, 0),
    ),
    **on(
        VECTOR,
        "int32",
        range=lambda x: tf.range(rows(x)),
        unique=lambda x: tuple(tf.unique(x)),
        sort=tf.sort,
        top_k=lambda x: tf.math.top_k(x, rows(x) // 3).values,
        top_2=lambda x: tf.math.top_k(tf.cast(x, tf.float32), 2).values,
        one_hot=lambda x: tf.one_hot(x, 3),
        one_hot_depth=lambda x: tf.one_hot([1, 0], rows(x), axis=0),
        embedding=lambda x: tf.gather(weights(3, 2), x),
        sparse_to_dense=lambda x: tf.raw_ops.SparseToDense(
            sparse_indices=tf.range(rows(x)), output_shape=[2], sparse_values=x, default_value=0
        ),
        bucketize=lambda x: tf.raw_ops.Bucketize(input=x, boundaries=[0.0, 1.0]),
        floor_divide=lambda x: (x // 2, x % 3),
        segment_sum=lambda x: tf.math.segment_sum(x, tf.range(rows(x))),
        casts=lambda x: (tf.cast(x, tf.int64), tf.bitcast(x, tf.uint8)),
    ),
    **on(
        IMAGE,
        conv=lambda x: nn.conv2d(x, weights(3, 3, 4, 6), 1, "VALID") + weights(6),
        conv_of_one_channel=lambda x: nn.conv2d(x[..., :1], weights(1, 2, 1, 1), 1, "SAME"),
        conv_same=lambda x: nn.conv2d(x, weights(3, 3, 4, 6), 2, "SAME"),
        conv_dilated=lambda x: nn.conv2d(x, weights(2, 2, 4, 6), 1, "VALID", dilations=2),
        conv_uneven=lambda x: nn.conv2d(x, weights(2, 3, 4, 2), [1, 2, 1, 1], "SAME"),
        conv_grouped=lambda x: nn.conv2d(x, weights(1, 2, 2, 6), 1, "SAME", dilations=[1, 2]),
        depthwise=lambda x: nn.depthwise_conv2d(x, weights(3, 3, 4, 2), [1] * 4, "VALID"),
        depthwise_uneven=lambda x: nn.depthwise_conv2d(x, weights(3, 2, 4, 1), [1] * 4, "SAME"),
        pool_of_roots=lambda x: nn.avg_pool2d(tf.sqrt(x + 2.9), 2, 2, "SAME"),
        transposed=lambda x: nn.conv2d_transpose(
            x, weights(2, 2, 3, 4), tf.shape(x) * [1, 2, 2, 0] + [0, 0, 0, 3], 2, "SAME"
        ),
        transposed_overlapping=lambda x: nn.conv2d_transpose(
            x, weights(3, 4, 3, 4), tf.shape(x) * [1, 2, 1, 0] + [0, 0, 0, 3], [2, 1], "SAME"
        ),
        transposed_fixed=lambda x: nn.conv2d_transpose(
            tf.reshape(x, [2, 6, 6, 4]), weights(4, 4, 2, 4), [2, 12, 12, 2], 2, "SAME"
        ),
        max_pool=lambda x: nn.max_pool2d(tf.where(x > -9, x, 0), 3, 1, "VALID"),
        average_pool=lambda x: nn.avg_pool2d(x, 3, 2, "VALID"),
        average_pool_same=lambda x: nn.avg_pool2d(x, 2, 2, "SAME"),
        global_pool=lambda x: tf.reduce_mean(x, [1, 2]),
        bilinear=lambda x: image.resize(tf.where(tf.math.is_finite(x), x, 0), [3, 4]),
        nearest=lambda x: image.resize(x, [3, 4], "nearest"),
        depth_to_space=lambda x: nn.depth_to_space(x, 2),
        space_to_depth=lambda x: nn.space_to_depth(x, 2),
        space_to_batch=lambda x: tf.space_to_batch(x, [2, 2], [[0, 2], [1, 1]]),
        batch_to_space=lambda x: tf.batch_to_space(x, [2, 1], [[0, 1], [0, 0]]),
        response=lambda x: nn.local_response_normalization(tf.where(abs(x) < 9, x, 0), 1),
        prelu=lambda x: nn.relu(x) + -weights(4) * nn.relu(-x),
    ),
    **on(
        VOLUME,
        conv_3d=lambda x: nn.conv3d(x, weights(3, 3, 3, 2, 2), [1] * 5, "VALID"),
        conv_3d_uneven=lambda x: nn.conv3d(x, weights(1, 2, 3, 2, 3), [1, 3, 1, 2, 1], "SAME"),
        transposed_3d=lambda x: nn.conv3d_transpose(
            x, weights(1, 2, 3, 3, 2), tf.add(tf.shape(x), [0, 0, 0, 0, 1]), 1, "SAME"
        ),
    ),
}
