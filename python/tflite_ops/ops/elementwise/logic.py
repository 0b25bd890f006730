"""Comparisons, tests, selection and integer bit operations."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ...language import primitives
from ...language.complex import Complex
from ...language.dtypes import ALL, INTEGERS, bool_
from ...language.expr import Expr, select
from ..definition import Op, Signature
from ..registry import op

_logic: Callable[..., Callable[[Callable[..., Any]], Op]] = partial(
    op, group="arithmetic", max_ulp=0
)
_test = partial(_logic, result=lambda dtype: bool_)
_on_conditions = partial(_logic, dtypes=[bool_])
_on_integers = partial(_logic, dtypes=INTEGERS, typical=(0, 100))


@_test(tf="Less", builtin="LESS", ieee=lambda np, sp, x, y: x < y)
def less(x: Expr, y: Expr) -> Expr:
    """x < y."""
    return x < y


@_test(tf="LessEqual", builtin="LESS_EQUAL", ieee=lambda np, sp, x, y: x <= y)
def less_equal(x: Expr, y: Expr) -> Expr:
    """x <= y."""
    return x <= y


@_test(tf="Greater", builtin="GREATER", ieee=lambda np, sp, x, y: x > y)
def greater(x: Expr, y: Expr) -> Expr:
    """x > y."""
    return x > y


@_test(tf="GreaterEqual", builtin="GREATER_EQUAL", ieee=lambda np, sp, x, y: x >= y)
def greater_equal(x: Expr, y: Expr) -> Expr:
    """x >= y."""
    return x >= y


@_test(tf="Equal", builtin="EQUAL", ieee=lambda np, sp, x, y: x == y)
def equal(x: Expr, y: Expr) -> Expr:
    """x == y."""
    return x == y


@equal.on_complex
def _complex_equal(x: Complex, y: Complex) -> Expr:
    return (x.real == y.real) & (x.imag == y.imag)


@_test(tf="NotEqual", builtin="NOT_EQUAL", ieee=lambda np, sp, x, y: x != y)
def not_equal(x: Expr, y: Expr) -> Expr:
    """x != y."""
    return x != y


@not_equal.on_complex
def _complex_not_equal(x: Complex, y: Complex) -> Expr:
    return ~_complex_equal(x, y)


@_test(tf="IsNan", ieee=lambda np, sp, x: np.isnan(x))
def is_nan(x: Expr) -> Expr:
    """Whether x is NaN."""
    return primitives.is_nan(x)


@_test(tf="IsInf", ieee=lambda np, sp, x: np.isinf(x))
def is_inf(x: Expr) -> Expr:
    """Whether x is an infinity."""
    return primitives.is_inf(x)


@_test(tf="IsFinite", ieee=lambda np, sp, x: np.isfinite(x))
def is_finite(x: Expr) -> Expr:
    """Whether x is neither NaN nor an infinity."""
    return primitives.is_finite(x)


@_logic(
    tf="SelectV2",
    builtin="SELECT_V2",
    signatures=[Signature((bool_, dtype, dtype), dtype) for dtype in ALL],
    widens_halves=False,
    ieee=lambda np, sp, condition, x, y: np.where(condition, x, y),
)
def where(condition: Expr, x: Expr, y: Expr) -> Expr:
    """x where the condition holds, and y elsewhere."""
    return select(condition, x, y)


@where.on_complex
def _complex_where(condition: Expr, x: Complex, y: Complex) -> Complex:
    return Complex(select(condition, x.real, y.real), select(condition, x.imag, y.imag))


@_on_conditions(tf="LogicalAnd", builtin="LOGICAL_AND", ieee=lambda np, sp, x, y: x & y)
def logical_and(x: Expr, y: Expr) -> Expr:
    """Whether both hold."""
    return x & y


@_on_conditions(tf="LogicalOr", builtin="LOGICAL_OR", ieee=lambda np, sp, x, y: x | y)
def logical_or(x: Expr, y: Expr) -> Expr:
    """Whether either holds."""
    return x | y


@_on_conditions(tf="LogicalNot", builtin="LOGICAL_NOT", ieee=lambda np, sp, x: ~x)
def logical_not(x: Expr) -> Expr:
    """Whether x does not hold."""
    return ~x


@_on_integers(tf="BitwiseAnd", ieee=lambda np, sp, x, y: x & y)
def bitwise_and(x: Expr, y: Expr) -> Expr:
    """x & y."""
    return x & y


@_on_integers(tf="BitwiseOr", ieee=lambda np, sp, x, y: x | y)
def bitwise_or(x: Expr, y: Expr) -> Expr:
    """x | y."""
    return x | y


@_on_integers(tf="BitwiseXor", builtin="BITWISE_XOR", ieee=lambda np, sp, x, y: x ^ y)
def bitwise_xor(x: Expr, y: Expr) -> Expr:
    """x ^ y."""
    return x ^ y


@_on_integers(tf="Invert", ieee=lambda np, sp, x: ~x)
def invert(x: Expr) -> Expr:
    """~x."""
    return ~x


def _shift_count(y: Expr) -> Expr:
    most = y.dtype.bits - 1
    return select(y < 0, 0, select(y > most, most, y))


@_on_integers(tf="LeftShift", ieee=lambda np, sp, x, y: x << np.clip(y, 0, 8 * y.itemsize - 1))
def left_shift(x: Expr, y: Expr) -> Expr:
    """x << y, with y held between 0 and the last bit, as in TensorFlow."""
    return x << _shift_count(y)


@_on_integers(
    tf="RightShift",
    builtin="RIGHT_SHIFT",
    ieee=lambda np, sp, x, y: x >> np.clip(y, 0, 8 * y.itemsize - 1),
)
def right_shift(x: Expr, y: Expr) -> Expr:
    """x >> y, with y held between 0 and the last bit, as in TensorFlow."""
    return x >> _shift_count(y)
