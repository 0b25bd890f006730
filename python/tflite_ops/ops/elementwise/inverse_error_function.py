"""The inverses of erf, of erfc and of the normal distribution.

erfinv(x) / x is a gentle function of w = -log(1 - x^2), and far out erfinv is close to sqrt(w). All
three ops can form 1 - x^2 from their own argument with no cancellation.
"""

from __future__ import annotations

import math
from typing import Any

from ...language.dtypes import float32, float64
from ...language.expr import Expr, fma, select, sqrt
from ...language.fitted import Polynomial, Rational
from ...language.primitives import exact_fma, outside, times_sign
from ...language.trace import cold
from ..registry import op
from .logarithmic import log, log_normal

_LAST_CENTRAL_W = 6.25
_MIDDLE_W = 2


def _exact_erfcinv(mp: Any, y: Any) -> Any:
    """By Newton's method on log erfc, since 1 - y would lose a tiny y."""
    if y > 1e-3:
        return mp.erfinv(1 - y) if y <= 1 else -_exact_erfcinv(mp, 2 - y)
    if y <= 0:
        return mp.nan if y else mp.inf
    x = mp.sqrt(-mp.log(y))
    for _ in range(10):
        tail = mp.erfc(x)
        x += mp.log(tail / y) * tail * mp.exp(x * x) * mp.sqrt(mp.pi) / 2
    return x


def _erfinv_of_w(mp: Any, w: Any) -> tuple[Any, Any]:
    """x and erfinv(x), where w = -log(1 - x^2)."""
    x = mp.sqrt(-mp.expm1(-w))
    return x, _exact_erfcinv(mp, mp.exp(-w) / (1 + x))


class Quantile:
    """sqrt(variance) erfinv(x), with the factor inside the fits so that it costs no rounding."""

    def __init__(self, name: str, *, variance: int) -> None:
        self.variance = variance
        self.central = Polynomial(
            f"{name}_central",
            lambda mp, t: self._ratio(mp, t + _MIDDLE_W) - 1,
            weight=lambda mp, t: 1 / self._ratio(mp, t + _MIDDLE_W),
            interval=(-_MIDDLE_W, _LAST_CENTRAL_W - _MIDDLE_W),
            degree={float32: 10, float64: 23},
        )
        self.tail_start = math.floor(math.sqrt(variance * _LAST_CENTRAL_W) * 64) / 64
        self.tail = Rational(
            f"{name}_tail",
            lambda mp, t: self._shortfall(mp, t + self.tail_start),
            weight=lambda mp, t: 1 / (t + self.tail_start),
            interval={
                dtype: (0, math.sqrt(variance * last_w) - self.tail_start)
                for dtype, last_w in {float32: 104, float64: 745}.items()
            },
            degree={float32: (4, 4), float64: (14, 14)},
        )

    def _ratio(self, mp: Any, w: Any) -> Any:
        x, inverse = _erfinv_of_w(mp, w)
        return mp.sqrt(self.variance) * inverse / x

    def _shortfall(self, mp: Any, s: Any) -> Any:
        return mp.sqrt(self.variance) * _erfinv_of_w(mp, s * s / self.variance)[1] - s

    def _far_out(self, x: Expr, gap: Expr) -> Expr:
        s = sqrt(log(gap) * -self.variance)
        return times_sign(select(gap == 0, math.inf, s + self.tail(s - self.tail_start)), x)

    def __call__(self, x: Expr, gap: Expr, x_low: Expr | None = None) -> Expr:
        """`gap` is 1 - x^2, and `x_low` is what rounding x lost."""
        excess = self.central(-_MIDDLE_W - log_normal(gap))
        near = fma(x, excess, x) if x_low is None else x + fma(x, excess, fma(x_low, excess, x_low))
        is_far = outside(gap, low=math.exp(-_LAST_CENTRAL_W), high=1)
        return cold(is_far, self._far_out, x, gap, otherwise=near)


ERFINV = Quantile("erfinv", variance=1)
NDTRI = Quantile("ndtri", variance=2)


@op(
    tf="Erfinv",
    exact=lambda mp, x: mp.erfinv(x),
    ieee=lambda np, sp, x: np.copysign(sp.erfinv(x), x),
    typical=(-1, 1),
)
def erfinv(x: Expr) -> Expr:
    """The inverse of erf: an infinity at 1 and -1, and NaN beyond."""
    a = abs(x)
    return times_sign(ERFINV(a, exact_fma(-a, a, 1)), x)


@op(
    group="erf",
    exact=_exact_erfcinv,
    ieee=lambda np, sp, x: sp.erfcinv(x) + 0.0,
    tensorflow=lambda tf, x: tf.math.erfcinv(x),
    typical=(0, 2),
)
def erfcinv(x: Expr) -> Expr:
    """The inverse of erfc, from 0 to 2."""
    rest = 1 - x
    return ERFINV(rest, x * (2 - x), (1 - rest) - x)


@op(
    group="erf",
    tf="Ndtri",
    exact=lambda mp, x: -mp.sqrt(2) * _exact_erfcinv(mp, 2 * x),
    ieee=lambda np, sp, x: sp.ndtri(x),
    typical=(0, 1),
)
def ndtri(x: Expr) -> Expr:
    """The quantile function of the standard normal distribution."""
    twice = x + x
    rest = twice - 1
    return NDTRI(rest, twice * (2 - twice), twice - (1 + rest))
