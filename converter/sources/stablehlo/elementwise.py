"""The ops that work on each element alone. Their operands may still have to broadcast."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from .program import Op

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
_NARROW_INTEGERS = (tf.int8, tf.uint8, tf.int16, tf.uint16)
_ARITHMETIC = (
    "abs",
    "add",
    "divide",
    "maximum",
    "minimum",
    "multiply",
    "negate",
    "remainder",
    "sign",
    "subtract",
)


def widened(x: Any) -> Any:
    if x.dtype == tf.uint32:
        return tf.cast(x, tf.int64)
    return tf.cast(x, tf.int32) if x.dtype in (tf.bool, *_NARROW_INTEGERS) else x


def _or_on_bools(on_numbers: Function, on_bools: Function) -> Function:
    return lambda x, *others: (on_bools if x.dtype == tf.bool else on_numbers)(x, *others)


def _divide(x: Any, y: Any) -> Any:
    """Integers round toward zero, and a zero divisor gives all ones."""
    if not x.dtype.is_integer:
        return x / y
    if x.dtype == tf.uint32:  # No builtin divides these, and float64 does it exactly.
        quotient = tf.floor(tf.cast(x, tf.float64) / tf.cast(y, tf.float64))
        return tf.cast(tf.where(quotient <= x.dtype.max, quotient, x.dtype.max), x.dtype)
    known = tf.get_static_value(y)
    if known is not None and np.all(known):
        return tf.raw_ops.Div(x=x, y=y)
    is_zero = tf.equal(y, 0)
    quotient = tf.raw_ops.Div(x=x, y=tf.where(is_zero, tf.ones([], y.dtype), y))
    return tf.where(is_zero, ~np.zeros([], x.dtype.as_numpy_dtype), quotient)


def _remainder(x: Any, y: Any) -> Any:
    return _subtract(x, _divide(x, y) * y) if x.dtype.is_integer else tf.truncatemod(x, y)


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


def _subtract(x: Any, y: Any) -> Any:
    """JAX's random numbers need it on uint32, which the builtin lacks."""
    if x.dtype != tf.uint32:
        return x - y
    return _as_bits(_as_bits(x, tf.int32) - _as_bits(y, tf.int32), tf.uint32)


def _in_total_order(x: Any) -> Any:
    """Integers that order floats by their bits: -0 is below 0, and NaN is beyond infinity."""
    is_wide = x.dtype == tf.float64
    bits = tf.bitcast(x, tf.int64) if is_wide else tf.bitcast(tf.cast(x, tf.float32), tf.int32)
    return tf.where(bits < 0, (bits.dtype.min - tf.minimum(bits, -1)) - 1, bits)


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
    "subtract": _subtract,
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
        key = _in_total_order if op.attributes.get("compare_type") == "TOTALORDER" else widened
        return lambda x, y: compare(key(x), key(y))
    if op.name == "composite" and op.attributes["name"].startswith("chlo."):
        return FUNCTIONS.get(op.attributes["name"].removeprefix("chlo."))
    if op.name in _ARITHMETIC and (dtype := op.results[0].spec.dtype) in _NARROW_INTEGERS:
        return lambda *operands: tf.cast(FUNCTIONS[op.name](*map(widened, operands)), dtype)
    return FUNCTIONS.get(op.name)
