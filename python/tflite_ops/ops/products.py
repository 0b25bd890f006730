"""The native ops that multiply matrices."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..language import dtypes as dt
from .drawing import Arguments, Draw
from .native import at_least, native
from .op_defs import Attribute, OpDef, arguments

_NARROW_FLOATS = (*dt.HALVES, dt.float32)
_product = partial(
    native, source="linalg/matmul.cc", per_isa=True, needs=("cast",), roundings=16, is_relative=True
)


def _factors(d: Draw, flips: tuple[bool, bool], batches: Any = ((), ())) -> list[Any]:
    long = d.one_of((0, 0, 0), (0, 0, 0), (100, 0, 0), (0, 290, 0), (0, 0, 520))
    rows, depth, columns = (d.one_of(0, 1, 1, 2, 3, 7, 16, 25, 50) + more for more in long)
    shapes = zip(batches, ((rows, depth), (depth, columns)), flips, strict=True)
    return [
        d.values([*batch, *(shape[::-1] if flip else shape)], around=1, spread=0.3)
        for batch, shape, flip in shapes
    ]


@_product(
    "MatMul",
    "the product of two matrices",
    ranks={"a": 2, "b": 2},
    timed=lambda d, n: {"a": d.values([n // 100, 100]), "b": d.values([100, 100])},
)
def _matrices(d: Draw) -> Arguments:
    a, b = _factors(d, (d["transpose_a"], d["transpose_b"]))
    return {"a": a, "b": b}


_batched = partial(
    _product,
    ranks={"x": at_least(2), "y": at_least(2)},
    timed=lambda d, n: {"x": d.values([n // 1000, 25, 40]), "y": d.values([n // 1000, 40, 25])},
)


@_batched("BatchMatMul", "products of matrices, in equal batches", name="batch_mat_mul_v1")
def _equal_batches(d: Draw) -> Arguments:
    x, y = _factors(d, (d["adj_x"], d["adj_y"]), [d.between(1, 2, d.between(0, 2))] * 2)
    return {"x": x, "y": y}


@_batched("BatchMatMulV2", "products of matrices, in batches that broadcast")
def _batches(d: Draw) -> Arguments:
    batches = d.one_of(((2,), ()), ((), (2,)), ((2, 1), (3,)), ((2,), (1, 2)))
    x, y = _factors(d, (d["adj_x"], d["adj_y"]), batches)
    return {"x": x, "y": y}


def _in_output_type(tf: Any, x: Any, y: Any, Tout: Any, **flags: bool) -> Any:
    """TensorFlow has kernels for only a few mixtures of types, and those cast first."""
    return tf.raw_ops.BatchMatMulV2(x=tf.cast(x, Tout), y=tf.cast(y, Tout), **flags)


@_batched(
    "BatchMatMulV3",
    "the same, with a type for each operand",
    builtin="BATCH_MATMUL",
    reference=_in_output_type,
)
def _mixed_batches(d: Draw) -> Arguments:
    return _batches(d)


_ACTIVATION_RANGES = [(-float("inf"), float("inf")), (0, float("inf")), (-1, 1), (0, 6)]
_DENSE_TYPES = ("T", "Tweights", "Tbias", "Tout")


def _dense_in_tensorflow(
    tf: Any, input: Any, weights: Any, bias: list[Any], Tout: Any, **options: Any
) -> Any:
    x, weights, *bias = (tf.cast(each, Tout) for each in (input, weights, *bias))
    _, depth = weights.shape
    y = tf.matmul(tf.reshape(x, [-1, depth]), weights, transpose_b=True)
    y = tf.nn.bias_add(y, tf.reshape(bias[0], [-1])) if bias else y
    y = tf.clip_by_value(y, *_ACTIVATION_RANGES[options.get("fused_activation", 0)])
    return tf.reshape(y, [*x.shape[:-1], y.shape[1]]) if options["keep_num_dims"] else y


@_product(
    "FullyConnected",
    "a dense layer",
    own_definition=OpDef(
        "FullyConnected",
        arguments("input:T weights:Tweights bias:biases*Tbias"),
        arguments("output:Tout"),
        {
            **dict.fromkeys(_DENSE_TYPES, Attribute("type")),
            "biases": Attribute("int", least=0, most=1),
            "fused_activation": Attribute("int", True, 0, 0, len(_ACTIVATION_RANGES) - 1),
            "keep_num_dims": Attribute("bool", True, False),
        },
    ),
    types=dict.fromkeys(_DENSE_TYPES, _NARROW_FLOATS),
    ranks={"weights": 2},
    builtin="FULLY_CONNECTED",
    reference=_dense_in_tensorflow,
    timed=lambda d, n: {
        "input": d.values([n // 100, 100]),
        "weights": d.values([100, 100]),
        "bias": [d.values([100])],
    },
)
def _dense(d: Draw) -> Arguments:
    depth, units = d.between(1, 40, 2)
    positive = partial(d.values, around=0.4, spread=0.05)
    return {
        "input": positive([*d.between(1, 3, d.between(1, 2)), depth]),
        "weights": positive([units, depth]),
        "bias": [positive([units])] * d.between(0, 1),
        "fused_activation": d.between(0, len(_ACTIVATION_RANGES) - 1),
    }
