"""Sine, cosine and tangent."""

from __future__ import annotations

import math

from ...language.dtypes import float32, float64
from ...language.expr import Expr, fma, select
from ...language.fitted import Polynomial
from ...language.primitives import at_least, clamp, is_odd, negate_if_odd, round_product, times_sign
from ...language.trace import cold, function
from ..accuracy import references
from ..registry import op
from .angle_reduction import is_huge, reduce_angle, reduce_huge_angle, subtract_pi_times

# The multiple of pi comes from a rounded product, so r may pass its nominal range by this much.
_SLACK = {float32: 0.02, float64: 1e-4}
_HALF_TURN = {dtype: (0, (math.pi / 2 + slack) ** 2) for dtype, slack in _SLACK.items()}
_QUARTER_TURN = {dtype: (0, (math.pi / 4 + slack) ** 2) for dtype, slack in _SLACK.items()}

SIN = Polynomial(
    "sin",
    lambda mp, z: (mp.sinc(mp.sqrt(z)) - 1) / z,
    weight=lambda mp, z: z / mp.sinc(mp.sqrt(z)),
    interval=_HALF_TURN,
    degree={float32: 3, float64: 7},
)
COS = Polynomial(
    "cos",
    lambda mp, z: (mp.cos(mp.sqrt(z)) - 1) / z,
    weight=lambda mp, z: z / mp.cos(mp.sqrt(z)),
    interval=_QUARTER_TURN,
    degree={float32: 3, float64: 6},
)
COT = Polynomial(
    "cot",
    lambda mp, z: (mp.sqrt(z) * mp.cot(mp.sqrt(z)) - 1) / z,
    weight=lambda mp, z: z,
    interval=_QUARTER_TURN,
    degree={float32: 3, float64: 8},
)


def sin_reduced(r: Expr) -> Expr:
    """sin r for |r| <= pi/2. Gives +0 for -0."""
    z = r * r
    return fma(r * z, SIN(z), r)


def _signed_sine(r: Expr, k: Expr) -> Expr:
    """sin(k pi + r) for |r| <= pi/2, held to [-1, 1] so that its arccosine is never NaN."""
    z = r * r
    return clamp(negate_if_odd(r, k) * fma(z, SIN(z), 1), -1, 1)


def sincos_reduced(r: Expr, k: Expr) -> tuple[Expr, Expr]:
    """The sine and cosine of k pi/2 + r, for |r| <= pi/4."""
    z = r * r
    sine, cosine = sin_reduced(r), fma(z, COS(z), 1)
    half_turns = (k.view(k.dtype.unsigned) >> 1).bits
    return (
        negate_if_odd(select(is_odd(k), cosine, sine), half_turns),
        negate_if_odd(select(is_odd(k), -sine, cosine), half_turns),
    )


@function
def sincos(x: Expr) -> tuple[Expr, Expr]:
    """sin x and cos x from one reduction, for any x."""
    sine, cosine = sincos_reduced(*reduce_angle(abs(x)))
    return times_sign(sine, x), cosine


def _sin_huge(x: Expr, *, quarter_turns: int) -> Expr:
    r, k = reduce_huge_angle(x)
    return sincos_reduced(r, k + quarter_turns)[0]


@op(tf="Sin", builtin="SIN", replaces_builtin=True, typical=(-10, 10), **references("sin"))
def sin(x: Expr) -> Expr:
    """The sine, in radians.

    sin(k pi + r) = (-1)^k sin r, so one polynomial serves.
    """
    n, k = round_product(x, 1 / math.pi)
    moderate = _signed_sine(subtract_pi_times(x, n), k)
    return cold(is_huge(x), _sin_huge, x, quarter_turns=0, otherwise=moderate)


@op(tf="Cos", builtin="COS", replaces_builtin=True, typical=(-10, 10), **references("cos"))
def cos(x: Expr) -> Expr:
    """The cosine, in radians.

    cos((k + 1/2) pi - r) = (-1)^k sin r. One half is only held just below where floats are whole.
    """
    a, whole = abs(x), 1 / x.dtype.epsilon
    shifted = at_least(fma(a, 1 / math.pi, whole - 0.5), whole)
    moderate = _signed_sine(subtract_pi_times(-a, (whole - 0.5) - shifted), shifted.bits)
    return cold(is_huge(x), _sin_huge, x, quarter_turns=1, otherwise=moderate)


@op(tf="Tan", typical=(-10, 10), **references("tan"))
def tan(x: Expr) -> Expr:
    """The tangent, in radians.

    With c = r cot r, a short polynomial, it is r / c in even quadrants and -c / r in odd ones.
    """
    r, k = reduce_angle(x)
    z = r * r
    c = fma(z, COT(z), 1)
    return select(is_odd(k), -c, r) / select(is_odd(k), r, c)
