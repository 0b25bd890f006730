"""The error function and its complement."""

from __future__ import annotations

import math
from typing import Any

from ...language.dtypes import float32, float64
from ...language.expr import Expr, fma, select
from ...language.fitted import Polynomial, horner
from ...language.primitives import (
    at_most,
    clamp,
    exact_fma,
    outside,
    round_product,
    scale_normal,
    times_sign,
)
from ...language.tabulated import Quadratics
from ...language.trace import cold
from ..accuracy import references
from ..registry import op
from .exponential import LN2, LOG2_E

_SATURATED = {float32: 4.15, float64: 5.93}

ERF_ROOT = Polynomial(
    "erf_root",
    lambda mp, a: 4 * (1 - mp.root(mp.erfc(a), 4)) / a - 1,
    # Small arguments count more, since rounding takes most of their bound. Decaying a little late
    # holds the far end so close that erf rounds to exactly 1 there.
    weight=lambda mp, a: a * mp.erfc(a * 0.95) ** 0.75 / mp.erf(a) * (1 + 3 * mp.exp(-3 * a)),
    interval={dtype: (0, end) for dtype, end in _SATURATED.items()},
    degree={float32: 9, float64: 25},
)


@op(tf="Erf", **references("erf"))
def erf(x: Expr) -> Expr:
    """The error function.

    The fourth root of erfc is gentle enough for one short polynomial, so erf = 1 - (1 - w/4)^4. The
    two squarings are done on w itself, which keeps the relative accuracy near 0.
    """
    a = at_most(abs(x), _SATURATED[x.dtype])
    w = fma(a, ERF_ROOT(a), a)
    for scale in (-1 / 8, -1 / 4):
        w = fma(w * scale, w, w)
    return times_sign(w, x)


EXPM1_WIDE = Polynomial(
    "expm1_wide",
    lambda mp, r: (mp.expm1(r) - r) / r**2,
    weight=lambda mp, r: r**2 / mp.exp(r),
    interval=(-0.39, 0.43),
    degree={float32: 4, float64: 10},
)


class GaussianTail:
    """erfc(a sqrt(rate)) = t e^(g(t) - rate a^2) for a >= 0, with t = 1 / (slope a + 3/2).

    g is small and smooth, and an error in it is the same relative error in the result. The
    roundings of t are recovered and added to the exponent.
    """

    _OFFSET = 1.5
    _CENTER = 0.375
    _ROUGH_SLOPE = 1.5
    """g is within 0.07 of this times t - _CENTER, which is enough to choose the power of two."""

    def __init__(self, name: str, *, rate: float, slope: float) -> None:
        self.rate, self.slope = rate, slope
        self.end = {float32: math.sqrt(108 / rate), float64: math.sqrt(750 / rate)}
        self.g = Polynomial(
            name,
            self._exact_g,
            weight=lambda mp, v: 1,
            interval={
                dtype: (1 / (slope * end + self._OFFSET) - self._CENTER, 2 / 3 - self._CENTER)
                for dtype, end in self.end.items()
            },
            degree={float32: 10, float64: 27},
        )

    def _exact_g(self, mp: Any, v: Any) -> Any:
        t = v + self._CENTER
        y = (1 / t - self._OFFSET) / self.slope * mp.sqrt(self.rate)
        return mp.log(mp.erfc(y) / t) + y * y

    def __call__(self, a: Expr, *, times_half_a: bool = False) -> Expr:
        dtype = a.dtype
        a = at_most(a, self.end[dtype])
        denominator = exact_fma(a, self.slope, self._OFFSET)
        t = 1 / denominator
        lost = exact_fma(a, self.slope, self._OFFSET - denominator)
        t_error = fma(-t, lost, exact_fma(-t, denominator, 1))
        v = t - self._CENTER
        minus_rate_a = a * -self.rate
        n, k = round_product(fma(minus_rate_a, a, v * self._ROUGH_SLOPE), LOG2_E)
        ln2_high, ln2_low = LN2[dtype]
        g0, *higher = self.g.rows(dtype)[0]
        r = fma(v, horner(v, higher), exact_fma(minus_rate_a, a, n * -ln2_high))
        # The result's relative change with t's is 1 + t g', which is close to linear.
        r += fma(n, -ln2_low, fma(t_error, fma(t, 1.1, 1.08), g0))
        q = fma(r * r, EXPM1_WIDE(r), r)
        # Scaling up first keeps t normal, and lets a subnormal result round only once.
        headroom = dtype.bias // 2
        t = scale_normal(t, k + headroom)
        if times_half_a:
            return exact_fma(a, t, a * t * q) * 2.0 ** (-headroom - 1)
        return fma(t, q, t) * 2.0**-headroom


ERFC_TAIL = GaussianTail("erfc_exponent", rate=1, slope=1)
NORMAL_TAIL = GaussianTail("normal_tail_exponent", rate=0.5, slope=0.75)


def exact_erfc(mp: Any, x: Any) -> Any:
    # mpmath overflows on huge arguments, whose result has long since underflowed.
    return mp.erfc(max(min(x, 100), -100))


ERFC = Quadratics("erfc", exact_erfc, start=-4.7, before=(2, 0), rows_to_zero=128, end=6.5)


def erfc_by_tail(x: Expr) -> Expr:
    tail = ERFC_TAIL(abs(x))
    return select(x < 0, 2 - tail, tail)


def _erfc_off_table(x: Expr) -> Expr:
    is_fading = ~outside(x, low=6, high=ERFC_TAIL.end[float32])
    return cold(is_fading, erfc_by_tail, x, otherwise=1 - clamp(x, -1, 1))


@op(group="erf", tf="Erfc", exact=exact_erfc, ieee=lambda np, sp, x: sp.erfc(x))
def erfc(x: Expr) -> Expr:
    """1 - erf(x), accurate where that is small."""
    return erfc_by_tail(x) if x.dtype is float64 else ERFC(x, off_table=_erfc_off_table)
