"""Dawson's integral, the exponential integral and Spence's dilogarithm."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

from ....language.dtypes import float32, float64
from ....language.expr import Expr, constant, fma, select
from ....language.fitted import Constants, Polynomial, Rational, split
from ....language.primitives import at_most, exceeds, split_subnormal
from ....language.trace import branch, cold
from ..exponential import normal_limit, times_exp
from ..logarithmic import SQRT_HALF, log, log_reduced
from .common import HALF_LINE, settled, special

_EXPINT_SERIES_END = 2
_SPENCE_LOG_END = 2


def _dawson(mp: Any, x: Any) -> Any:
    return x * mp.hyp1f1(1, 1.5, -x * x) if abs(x) < 2**64 else 1 / (2 * x)


def _dawson_height(mp: Any, z: Any) -> Any:
    return mp.sqrt(z) / _dawson(mp, mp.sqrt(z))


@cache
def _expint_root(mp: Any) -> Any:
    return mp.findroot(mp.ei, 0.3725)


def _expint_height(mp: Any, t: Any) -> Any:
    return mp.exp(t + _EXPINT_SERIES_END) / mp.ei(t + _EXPINT_SERIES_END)


def _spence(mp: Any, x: Any) -> Any:
    """Reflects x into [1/2, 1], where the dilogarithm's series converges quickly."""
    if x > 1:
        return -_spence(mp, 1 / x) - mp.log(x) ** 2 / 2
    if x < 0.5:
        return mp.pi**2 / 6 - (mp.log(x) * mp.log1p(-x) + mp.polylog(2, x) if x else 0)
    return mp.polylog(2, 1 - x)


DAWSON = Rational(
    "dawson",
    lambda mp, z: (_dawson_height(mp, z) - 1) / z - 2,
    weight=lambda mp, z: z / _dawson_height(mp, z),
    interval=HALF_LINE,
    degree={float32: (7, 8), float64: (16, 17)},
)
EXPINT_ROOT = Constants(
    "expint_root", lambda mp, dtype: split(mp, _expint_root(mp), dtype.mantissa_bits + 1, 53)
)
EXPINT_SERIES = Polynomial(
    "expint_series",
    lambda mp, x: (mp.ei(x) - mp.log(x / _expint_root(mp))) / (x - _expint_root(mp)),
    interval=(0, _EXPINT_SERIES_END),
    degree={float32: 7, float64: 13},
)
EXPINT_REMAINDER = Rational(
    "expint_remainder",
    lambda mp, t: _expint_height(mp, t) - (t + _EXPINT_SERIES_END - 1),
    weight=lambda mp, t: 1 / _expint_height(mp, t),
    interval=HALF_LINE,
    degree={float32: (8, 9), float64: (18, 19)},
)
SPENCE_IN_LOG = Polynomial(
    "spence_in_log",
    lambda mp, z: (_spence(mp, mp.exp(-mp.sqrt(z))) - mp.sqrt(z) + z / 4) / z**1.5,
    weight=lambda mp, z: 1.7 * z,
    interval=(0, _SPENCE_LOG_END**2),
    degree={float32: 3, float64: 8},
)
SPENCE_LOG_FACTOR = Polynomial(
    "spence_log_factor",
    lambda mp, y: -mp.log1p(-y) / y,
    weight=lambda mp, y: y * mp.log(y),
    interval=(0, math.exp(-_SPENCE_LOG_END)),
    degree={float32: 4, float64: 10},
)
DILOGARITHM = Polynomial(
    "dilogarithm",
    lambda mp, y: mp.polylog(2, y) / y,
    weight=lambda mp, y: y,
    interval=(0, math.exp(-_SPENCE_LOG_END)),
    degree={float32: 3, float64: 9},
)


def _half_reciprocal(x: Expr) -> Expr:
    return 0.5 / x


@special(
    tf="Dawsn",
    max_ulp=5,
    exact=_dawson,
    ieee=lambda np, sp, x: np.copysign(sp.dawsn(abs(x)), x),
)
def dawsn(x: Expr) -> Expr:
    """Dawson's integral: e^(-x^2) times the integral of e^(t^2) from 0 to x.

    It starts as x and ends as 1 / 2x, so it is x / (1 + 2 z + z R(z)) with z = x^2, for a rational
    R that fades as 1 / z.
    """
    z = x * x
    t = settled(z)
    value = x / fma(z, 2, fma(t, DAWSON(t), 1))
    return cold(exceeds(z, limit=x.dtype.largest / 4), _half_reciprocal, x, otherwise=value)


def _expint_near_zero(x: Expr) -> Expr:
    root, root_low = EXPINT_ROOT[x.dtype]
    mantissa, k = split_subnormal(x, low=root * SQRT_HALF)
    log_ratio = log_reduced(((mantissa - root) - root_low) / root, k)
    value = fma((x - root) - root_low, EXPINT_SERIES(x), log_ratio)
    return select(x > 0, value, select(x == 0, constant(-math.inf, x.dtype), math.nan))


def _ieee_expint(np: Any, sp: Any, x: Any) -> Any:
    # SciPy forms e^x first, which overflows early.
    a = np.minimum(x, 1000)
    late = np.exp(a / 2) * np.polyval([720, 120, 24, 6, 2, 1, 1, 0], 1 / a) * np.exp(a / 2)
    # Its error is absolute near the root, where the slope times the distance is better.
    distance = (x - EXPINT_ROOT[float64][0]) - EXPINT_ROOT[float64][1]
    middle = x - distance / 2
    early = np.where(abs(distance) < 1e-5, distance * np.exp(middle) / middle, sp.expi(x))
    return np.where(x < 0, np.nan, np.where(x > 700, late, early))


@special(
    tf="Expint",
    max_ulp=4,
    exact=lambda mp, x: mp.ei(x),
    ieee=_ieee_expint,
    typical=(0.01, 10),
)
def expint(x: Expr) -> Expr:
    """The exponential integral Ei. NaN for x < 0.

    Below 2 it is log(x / x0) + (x - x0) P(x), two terms that share their sign and the root x0 at
    0.37. Above, it is e^x / (x - 1 + R(x)), for a rational R that fades as 1 / x.
    """
    a = at_most(x, 2 * normal_limit(x.dtype))
    far = times_exp(1 / ((a - 1) + EXPINT_REMAINDER(a - _EXPINT_SERIES_END)), a)
    return branch(x < _EXPINT_SERIES_END, _expint_near_zero, x, otherwise=far)


def _spence_far_from_one(x: Expr, u: Expr) -> Expr:
    y = select(x > 1, 1 / x, x)
    # The cap keeps the infinite logarithm of y = 0 out of the product.
    slope = fma(at_most(abs(u), 1000), SPENCE_LOG_FACTOR(y), DILOGARITHM(y))
    at_y = fma(-y, slope, math.pi**2 / 6)
    return select(x > 1, -fma(u * 0.5, u, at_y), at_y)


def _ieee_spence(np: Any, sp: Any, x: Any) -> Any:
    return np.where(x == np.inf, -np.inf, sp.spence(x) + 0)


@special(tf="Spence", max_ulp=5, exact=_spence, ieee=_ieee_spence, typical=(0, 10))
def spence(x: Expr) -> Expr:
    """Spence's integral, the dilogarithm of 1 - x. NaN for x < 0.

    In u = -log x it is u - u^2 / 4 + u^3 P(u^2), which serves for |u| < 2. For a smaller x it is
    pi^2 / 6 - log x log(1 - x) - Li2(x), and for a larger, -u^2 / 2 - spence(1 / x).
    """
    u = 0 - log(x)
    z = u * u
    middle = fma(z, fma(u, SPENCE_IN_LOG(z), -0.25), u)
    return branch(abs(u) > _SPENCE_LOG_END, _spence_far_from_one, x, u, otherwise=middle)
