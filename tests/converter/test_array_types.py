"""Ops that the stock converter takes in some types and cases, and that are ours in the rest."""

import numpy as np
import pytest
import tensorflow as tf
from repairs import assert_right

INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint32", "uint64")
MATRICES = np.arange(1, 25).reshape(2, 3, 4)
X = np.linspace(-2, 3, 24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize("shapes", ["static", "dynamic batch"])
def test_diagonals(shapes):
    functions = {
        "diag": tf.linalg.diag,
        "band": lambda x: tf.linalg.diag(x, k=(-1, 1)),
        "padded": lambda x: tf.linalg.diag(x, padding_value=1),
        "set": lambda x: tf.linalg.set_diag(x, x[:, 0, :3]),
        "part": tf.linalg.diag_part,
        "lower": lambda x: tf.linalg.band_part(x, -1, 0),
    }
    programs = {
        f"{name}_{dtype}": (function, MATRICES.astype(dtype))
        for name, function in functions.items()
        for dtype in ("bool", "int16", "int64", "float16", "float32", "float64", "complex64")
    }
    assert_right(programs, shapes, stock=False)


def test_types_that_the_stock_converter_lacks():
    def clipped(z):
        return tf.raw_ops.ClipByValue(t=z, clip_value_min=z[0], clip_value_max=np.complex64(2 + 3j))

    def shapes(x):
        words = tf.gather(["a", "b"], x % 2)
        return tf.shape_n([words, words[:, 0]])

    programs = {
        f"band_{dtype}": (lambda x: tf.linalg.band_part(x, -1, 0), MATRICES.astype(dtype))
        for dtype in ("uint32", "uint64")
    }
    programs["clipped"] = (clipped, np.complex64([0, 1 + 4j, 3 - 1j, -2 + 1j]))
    programs["shapes"] = (shapes, MATRICES)
    assert_right(programs, "dynamic batch", stock=False)


def test_integer_division():
    def raw(name):
        return lambda x, y: getattr(tf.raw_ops, name)(x=x, y=y)

    def operands(dtype):
        ends = np.iinfo(dtype)
        x = [ends.max, ends.max - 2, ends.min + 1, 7, ends.min // 3]
        return np.array(x, dtype), np.array([3, 7, 5, 100, 9], dtype)

    programs = {
        f"{name}_{dtype}": (raw(name), *operands(dtype))
        for name in ("Div", "FloorDiv", "FloorMod", "TruncateDiv", "TruncateMod")
        for dtype in (("int32", "int64") if name == "TruncateMod" else INTEGERS)
    }
    assert_right(programs, "dynamic batch", stock=False)


def test_the_rest():
    def in_range(x):
        return tf.quantization.fake_quant_with_min_max_vars(x, tf.reduce_min(x), tf.reduce_max(x))

    def clipped(x):
        return tf.raw_ops.ClipByValue(t=x, clip_value_min=x[0, 1, 0], clip_value_max=x[1, 1, 0])

    empty = np.ones([1, 2, 5, 4, 1], np.float32)
    programs = {
        "softmax": (tf.nn.softmax, X.astype("float64")),
        "log_softmax": (lambda x: tf.nn.log_softmax(x, 1), X.astype("float64")),
        "fake_quant": (in_range, X),
        "saturate": (lambda x: tf.saturate_cast(x * 200, tf.int8), X),
        **{f"clip_{each}": (clipped, MATRICES.astype(each)) for each in ("int64", "float64")},
        "integer_einsum": (lambda x: tf.einsum("bij,bkj->bik", x, x), MATRICES),
        "einsum_of_seven_axes": (
            lambda x, y: tf.einsum("i...,j->j...i", x, y),
            X.reshape(2, 1, 3, 1, 2, 2),
            X[0, 0],
        ),
        "empty_einsum": (
            lambda x: tf.einsum(
                "...i,ij->...j", tf.transpose(x, [1, 0, 2, 3, 4])[:0, :0], tf.constant([[1.0, 2]])
            ),
            empty,
        ),
    }
    assert_right(programs, "dynamic batch", stock=False)
