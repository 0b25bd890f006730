"""log a! = (a + 1/2) log(1 + a) - a + S(a), for every a >= 0.

S falls from 0 to log(2 pi) / 2 - 1 = -0.081, so it needs no extra precision, and the other terms
can be cancelled on paper against the powers that they divide.
"""

from __future__ import annotations

from collections.abc import Sequence

from ....language.dtypes import float64
from ....language.expr import Expr, constant, fma
from ....language.fitted import Rational
from ....language.primitives import at_most
from .common import HALF_LINE

_DEGREE = 8

# S(a) / a, which keeps the error relative for a small a.
SLOPE = Rational(
    "factorial_remainder",
    lambda mp, a: (mp.loggamma(1 + a) - (a + 0.5) * mp.log1p(a) + a) / a,
    weight=lambda mp, a: 1 + a,
    interval=HALF_LINE,
    degree={float64: (_DEGREE - 1, _DEGREE)},
)


def _capped(a: Expr) -> Expr:
    """S no longer changes here, and the powers do not overflow yet."""
    return at_most(a, 2.0**56)


def remainder(a: Expr) -> Expr:
    """S(a)."""
    a = _capped(a)
    return a * SLOPE(a)


def _value_and_secant(coefficients: Sequence[float], s: Expr, t: Expr) -> tuple[Expr, Expr]:
    """P(s) and (P(t) - P(s)) / (t - s), by Horner's rule."""
    value, secant = constant(coefficients[-1], s.dtype), constant(0, s.dtype)
    for coefficient in reversed(coefficients[:-1]):
        value, secant = fma(value, s, coefficient), fma(secant, t, value)
    return value, secant


def remainder_secant(a: Expr, step: Expr) -> Expr:
    """(S(a + step) - S(a)) / step, however small the step is."""
    (row,) = SLOPE.rows(float64)
    a = _capped(a)
    top, top_secant = _value_and_secant([0, *row[:_DEGREE]], a, a + step)
    bottom, bottom_secant = _value_and_secant([1, *row[_DEGREE:]], a, a + step)
    return fma(-top / bottom, bottom_secant, top_secant) / fma(step, bottom_secant, bottom)
