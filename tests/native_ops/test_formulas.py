"""What a formula needs around its maths, in the types for which stock runtimes lack it."""

from functools import cache

import numpy as np
import pytest
import tensorflow as tf
from support.conversions import select_tf_ops

from tflite_ops import converter, model_file

WEIGHTS = np.arange(12).reshape(4, 3) / 4 - 1


def steps_stock_files_load_with(x):
    """In float16 too, where the others become builtins that are too new for 2.14."""
    weights = tf.constant(WEIGHTS, x.dtype) if not x.dtype.is_complex else tf.cast(WEIGHTS, x.dtype)
    return {
        "slice": x[1:, ::-2],
        "column": x[..., None, 1],
        "ones": tf.ones_like(x),
        "sum": tf.reduce_sum(x, 1),
        "mean": tf.reduce_mean(x, 0, keepdims=True),
        "product": tf.reduce_prod(x, -1),
        "matmul": x @ weights,
        "dense": tf.nn.bias_add(x @ (weights / 2), weights[0]),
        "batch_matmul": tf.matmul(x[None], x[None], adjoint_b=True),
        "gather": tf.gather(x, tf.argmax([[0, 1], [0, 0], [0, 0], [1, 0]]), axis=1),
        "cumsum": tf.cumsum(x, 1),
        "reshape": tf.reshape(x, [-1, 2]),
    }


def all_steps(x):
    left, right = tf.split(x, 2, 1)
    return steps_stock_files_load_with(x) | {
        "stack": tf.stack([left, right], 1),
        "unstack": tf.unstack(x, axis=1)[2],
        "concat": tf.concat([right, x], 1),
        "transpose": tf.transpose(x, conjugate=True),
        "zeros": tf.zeros_like(x),
        "block": tf.slice(x, [0, 1], [-1, 2]),
        "uneven": tf.split(x, [1, 3], 1)[1],
        "fill": tf.fill(tf.shape(x), x[0, 0]),
        "broadcast": tf.broadcast_to(x, [2, tf.shape(x)[0], 4]),
        "tile": tf.tile(x, [2, 3]),
        "pad": tf.pad(x, [[1, 1], [0, 2]]),
        "reverse": tf.reverse(x, [0]),
        "add_n": tf.add_n([left, right, left]),
        "einsum": tf.einsum("ij,kj->ik", x, x),
        "size": tf.cast(tf.size(x), x.dtype),
        "scan": tf.scan(tf.add, x),
    }


@cache
def formula(dtype, steps):
    """No model can take or give bfloat16, so that lies between casts."""
    outer = "float32" if dtype == "bfloat16" else dtype

    def function(x):
        return {name: tf.cast(y, outer) for name, y in steps(tf.cast(x, dtype)).items()}

    return tf.function(function, [tf.TensorSpec([None, 4], outer, "x")], autograph=False)


def calls(dtype):
    """Small multiples of a half, on which even bfloat16 is exact."""
    parts = np.random.default_rng(0).integers(-3, 4, (2, 8, 4)) / 2
    x = parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]
    return [{"x": x[:rows].astype(dtype.replace("bfloat16", "float32"))} for rows in (2, 8, 1)]


@cache
def converted(dtype):
    return converter.convert(formula(dtype, all_steps))


@cache
def stock_file(dtype):
    steps = steps_stock_files_load_with if dtype == "float16" else all_steps
    return select_tf_ops(formula(dtype, steps)), formula(dtype, steps)


DTYPES = ["float64", "float16", "bfloat16", "complex64", "complex128"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_converted_formula_runs_whole(dtype, runtime, assert_agrees):
    assert_agrees(converted(dtype), formula(dtype, all_steps), calls(dtype), runtime)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_select_tf_ops_file_runs_unchanged(dtype, runtime, assert_agrees):
    model, function = stock_file(dtype)
    assert any(each.name.startswith("Flex") for each in model_file.load(model).operators())
    if (dtype, runtime) == ("bfloat16", "tflite-runtime"):
        with pytest.raises(ValueError, match=r"Unsupported data type|older version"):
            assert_agrees(model, function, calls(dtype), runtime)
    else:
        assert_agrees(model, function, calls(dtype), runtime)


def test_a_type_with_no_kernel_fails_at_conversion():
    spec = tf.TensorSpec([1, 2, 2, 1], tf.int32)
    function = tf.function(
        lambda x: tf.nn.max_pool_with_argmax(x, 2, 2, "VALID"), [spec], autograph=False
    )
    with pytest.raises(converter.ConversionError, match=r"Argmax, but not with int32 .*float32"):
        converter.convert(function)
