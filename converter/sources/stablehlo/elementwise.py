"""The ops that work on each element alone. Their operands may still have to broadcast."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from .program import Op, UnsupportedOp

Function = Callable[..., Any]

_COMPARISONS = {
    "EQ": tf.equal,
    "NE": tf.not_equal,
    "LT": tf.less,
    "LE": tf.less_equal,
    "GT": tf.greater,
    "GE": tf.greater_equal,
}
# TFLite has few kernels for these, and int32 holds all their values.
_NARROW = (tf.bool, tf.int8, tf.uint8, tf.int16, tf.uint16)


def widened(x: Any) -> Any:
    if x.dtype == tf.uint32:
        return tf.cast(x, tf.int64)
    return tf.cast(x, tf.int32) if x.dtype in _NARROW else x


def _or_on_bools(on_numbers: Function, on_bools: Function) -> Function:
    return lambda x, *others: (on_bools if x.dtype == tf.bool else on_numbers)(x, *others)


def _divide(x: Any, y: Any) -> Any:
    """Integers round toward zero, and a zero divisor gives all ones."""
    if not x.dtype.is_integer:
        return x / y
    known = tf.get_static_value(y)
    if known is not None and np.all(known):
        return tf.raw_ops.Div(x=x, y=y)
    is_zero = tf.equal(y, 0)
    quotient = tf.raw_ops.Div(x=x, y=tf.where(is_zero, tf.ones([], y.dtype), y))
    return tf.where(is_zero, ~np.zeros([], x.dtype.as_numpy_dtype), quotient)


def _remainder(x: Any, y: Any) -> Any:
    return x - _divide(x, y) * y if x.dtype.is_integer else tf.truncatemod(x, y)


def _round_away_from_zero(x: Any) -> Any:
    whole = tf.floor(abs(x))
    return tf.sign(x) * (whole + tf.cast(abs(x) - whole >= 0.5, x.dtype))


def _shift_right(*, is_signed: bool) -> Function:
    def shift(x: Any, count: Any) -> Any:
        bits = 8 * x.dtype.size
        kind = tf.as_dtype(f"{'' if is_signed else 'u'}int{bits}")
        shifted = tf.bitwise.right_shift(_as_bits(x, kind), _as_bits(count, kind))
        # TensorFlow caps the count at the last bit.
        kept = tf.cast(widened(count) < bits, x.dtype)
        return _as_bits(shifted, x.dtype) if is_signed else _as_bits(shifted, x.dtype) * kept

    return shift


def _as_bits(x: Any, dtype: Any) -> Any:
    return x if x.dtype == dtype else tf.bitcast(x, dtype)


FUNCTIONS: dict[str, Function] = {
    "abs": tf.abs,
    "acos": tf.acos,
    "acosh": tf.acosh,
    "add": _or_on_bools(tf.add, tf.logical_or),
    "and": _or_on_bools(tf.bitwise.bitwise_and, tf.logical_and),
    "asin": tf.asin,
    "asinh": tf.asinh,
    "atan2": tf.atan2,
    "atanh": tf.atanh,
    "cbrt": lambda x: tf.sign(x) * abs(x) ** (1 / 3),
    "ceil": tf.math.ceil,
    "clamp": lambda low, x, high: tf.minimum(tf.maximum(x, low), high),
    "complex": tf.complex,
    "cosh": tf.cosh,
    "cosine": tf.cos,
    "divide": _divide,
    "erf": tf.math.erf,
    "exponential": tf.exp,
    "exponential_minus_one": tf.math.expm1,
    "floor": tf.floor,
    "imag": tf.math.imag,
    "is_finite": tf.math.is_finite,
    "log": tf.math.log,
    "log_plus_one": tf.math.log1p,
    "logistic": tf.sigmoid,
    "maximum": _or_on_bools(tf.maximum, tf.logical_or),
    "minimum": _or_on_bools(tf.minimum, tf.logical_and),
    "multiply": _or_on_bools(tf.multiply, tf.logical_and),
    "negate": tf.negative,
    "not": _or_on_bools(tf.bitwise.invert, tf.logical_not),
    "or": _or_on_bools(tf.bitwise.bitwise_or, tf.logical_or),
    "power": tf.pow,
    "real": tf.math.real,
    "remainder": _remainder,
    "round_nearest_afz": _round_away_from_zero,
    "round_nearest_even": tf.round,
    "rsqrt": tf.math.rsqrt,
    "select": tf.where,
    "shift_left": tf.bitwise.left_shift,
    "shift_right_arithmetic": _shift_right(is_signed=True),
    "shift_right_logical": _shift_right(is_signed=False),
    "sign": tf.sign,
    "sine": tf.sin,
    "sinh": tf.sinh,
    "sqrt": tf.sqrt,
    "subtract": tf.subtract,
    "tan": tf.tan,
    "tanh": tf.tanh,
    "xor": _or_on_bools(tf.bitwise.bitwise_xor, tf.not_equal),
}


def function_of(op: Op) -> Function | None:
    """None if the op is not elementwise."""
    if op.name == "convert":
        return lambda x: tf.cast(x, op.results[0].spec.dtype)
    if op.name == "compare":
        compare = _COMPARISONS[op.attributes["comparison_direction"]]
        if op.attributes.get("compare_type") == "TOTALORDER":
            raise UnsupportedOp(op, "with a total order of floats")
        return lambda x, y: compare(widened(x), widened(y))
    if op.name == "composite" and op.attributes["name"].startswith("chlo."):
        return FUNCTIONS.get(op.attributes["name"].removeprefix("chlo."))
    return FUNCTIONS.get(op.name)
