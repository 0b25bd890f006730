"""Arcsine, arccosine and arctangent."""

from __future__ import annotations

import math

from ...language.dtypes import float32, float64
from ...language.expr import Expr, constant, fma, select, sqrt
from ...language.fitted import Polynomial
from ...language.primitives import at_most, is_negative, times_sign
from ..accuracy import references
from ..registry import op

ASIN = Polynomial(
    "asin",
    lambda mp, z: (mp.asin(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
    weight=lambda mp, z: z,
    interval=(0, 0.25),
    degree={float32: 4, float64: 11},
)
ACOS_OVER_ROOT = Polynomial(
    "acos_over_root",
    lambda mp, a: mp.acos(a) / mp.sqrt(1 - a),
    interval=(0, 1),
    degree={float32: 7, float64: 19},
)
ATAN = Polynomial(
    "atan",
    lambda mp, z: (mp.atan(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
    weight=lambda mp, z: z * mp.sqrt(z) / mp.atan(mp.sqrt(z)),
    interval=(0, 1),
    degree={float32: 7, float64: 19},
)


@op(
    tf="Asin",
    unroll={float32: 1},
    links_in_parts=True,
    typical=(-1, 1),
    **references("asin", "arcsin"),
)
def asin(x: Expr) -> Expr:
    """The arcsine.

    Past 1/2, asin a = pi/2 - 2 asin sqrt((1 - a) / 2). That root is below a exactly there.
    """
    a = abs(x)
    folded = fma(a, -0.5, 0.5)
    s, z = at_most(sqrt(folded), a), at_most(folded, a * a)
    angle = fma(s * z, ASIN(z), s)
    return times_sign(select(a > 0.5, fma(angle, -2, math.pi / 2), angle), x)


@op(tf="Acos", typical=(-1, 1), **references("acos", "arccos"))
def acos(x: Expr) -> Expr:
    """The arccosine.

    acos|x| = sqrt(1 - |x|) P(|x|), which keeps the root at 1 exact; reflect for x < 0.
    """
    a = abs(x)
    offset = select(is_negative(x), constant(math.pi, x.dtype), 0)
    return fma(times_sign(sqrt(1 - a), x), ACOS_OVER_ROOT(a), offset)


def _first_quadrant(ratio: Expr, is_steep: Expr) -> Expr:
    """atan(ratio), or its complement where `is_steep`, for a ratio in [0, 1]."""
    z = ratio * ratio
    angle = fma(ratio * z, ATAN(z), ratio)
    return select(is_steep, math.pi / 2 - angle, angle)


@op(tf="Atan", typical=(-10, 10), **references("atan", "arctan"))
def atan(x: Expr) -> Expr:
    """The arctangent."""
    a = abs(x)
    return times_sign(_first_quadrant(at_most(1 / a, a), a > 1), x)


@op(tf="Atan2", builtin="ATAN2", replaces_builtin=True, **references("atan2", "arctan2"))
def atan2(y: Expr, x: Expr) -> Expr:
    """The angle of the point (x, y), from -pi to pi."""
    rise, run = abs(y), abs(x)
    is_steep = rise > run
    ratio = select(is_steep, run, rise) / select(is_steep, rise, run)
    # 0 / 0 counts as 0, and inf / inf as 1.
    ratio = select(rise == run, (rise > 0).to(x.dtype), ratio)
    angle = _first_quadrant(ratio, is_steep)
    return times_sign(select(is_negative(x), math.pi - angle, angle), y)
