"""The logarithm of the gamma function, and its derivative.

Below 8 the roots are factored out and the rest is rational, so the error stays relative there.
Above, Stirling's series needs few terms. Negative arguments are reflected, which subtracts two
terms: near those roots the error is absolute, in ULPs of the terms.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any

from ....language.dtypes import DType, float32, float64
from ....language.expr import Expr, constant, fma, select
from ....language.fitted import Constants, Polynomial, Rational, split
from ....language.primitives import (
    at_most,
    exact_fma,
    fast_two_sum,
    integer_to_float,
    outside,
    round_even,
    split_exponent,
    two_product,
    two_sum,
)
from ....language.trace import branch, cold
from ..exponential import LN2
from ..logarithmic import SQRT_HALF, log, log_reduced
from ..trigonometric import SIN
from .common import special

_STIRLING_START = 8
_STIRLING_INTERVAL = (0, _STIRLING_START**-2)


def _lgamma_height(mp: Any, t: Any) -> Any:
    """(x - 1) (x - 2) / lgamma(x), for x = t + 1/2."""
    return (t - 0.5) * (t - 1.5) / mp.loggamma(t + 0.5)


def _stirling_remainder(mp: Any, x: Any) -> Any:
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


def _last_finite(mp: Any, dtype: DType) -> list[Any]:
    """The largest x whose lgamma does not overflow."""
    limit = mp.ldexp(2 - mp.mpf(dtype.epsilon) / 2, dtype.bias)
    mantissa, exponent = mp.frexp(mp.exp(1 + mp.lambertw(limit / mp.e)))
    digits = dtype.mantissa_bits + 1
    return [mp.ldexp(mp.floor(mp.ldexp(mantissa, digits)), exponent - digits)]


@cache
def _digamma_root(mp: Any) -> Any:
    return mp.findroot(mp.digamma, 1.46)


def _digamma_height(mp: Any, x: Any) -> Any:
    """h in digamma(x) = (x - root) (1 / (root x) + 1 / h)."""
    root = _digamma_root(mp)
    return (x - root) / (mp.digamma(x + 1) - 1 / root)


LGAMMA = Rational(
    "lgamma",
    lambda mp, t: _lgamma_height(mp, t) - t / 2 - 1.5,
    weight=lambda mp, t: 1 / _lgamma_height(mp, t),
    interval=(0, _STIRLING_START - 0.5),
    degree={float32: (5, 5), float64: (11, 10)},
)
STIRLING = Polynomial(
    "stirling",
    lambda mp, w: _stirling_remainder(mp, 1 / mp.sqrt(w)) / mp.sqrt(w),
    weight=lambda mp, w: w,
    interval=_STIRLING_INTERVAL,
    degree={float32: 1, float64: 4},
)
LAST_FINITE = Constants("lgamma_last_finite", _last_finite)
DIGAMMA_ROOT = Constants(
    "digamma_root", lambda mp, dtype: split(mp, _digamma_root(mp), dtype.mantissa_bits + 1, 53)
)
DIGAMMA = Rational(
    "digamma",
    lambda mp, x: _digamma_height(mp, x) - x * 0.4375 - 1.25,
    weight=lambda mp, x: 1 / _digamma_height(mp, x),
    interval=(0, _STIRLING_START),
    degree={float32: (4, 4), float64: (9, 8)},
)
DIGAMMA_STIRLING = Polynomial(
    "digamma_stirling",
    lambda mp, w: (mp.digamma(w**-0.5) + mp.log(w) / 2 + mp.sqrt(w) / 2) / w,
    weight=lambda mp, w: w / 2,
    interval=_STIRLING_INTERVAL,
    degree={float32: 1, float64: 5},
)
COTANGENT = Rational(
    "digamma_cotangent",
    lambda mp, z: mp.pi * mp.sqrt(z) * mp.cot(mp.pi * mp.sqrt(z)) / (0.25 - z) - 4,
    weight=lambda mp, z: 0.25,
    interval=(0, 0.25),
    degree={float32: (2, 2), float64: (4, 4)},
)


def _log_parts(x: Expr) -> tuple[Expr, Expr]:
    """log x as an exact, short multiple of ln 2 and a rest below 0.35, for a positive normal x."""
    mantissa, k = split_exponent(x, low=SQRT_HALF)
    n, (ln2_high, ln2_low) = integer_to_float(k), LN2[x.dtype]
    return n * ln2_high, fma(n, ln2_low, log_reduced(mantissa - 1, constant(0, k.dtype)))


def _lgamma_near_roots(d: Expr) -> tuple[Expr, Expr]:
    """lgamma(1 + d) = d (d - 1) / h, and what rounding the product, h and the quotient lost."""
    less_one, less_one_low = two_sum(d, -1)
    product, product_low = two_product(d, less_one)
    line, line_low = two_sum(d * 0.5, 1.75)
    height, height_low = fast_two_sum(line, LGAMMA(d + 0.5) + line_low)
    inverse = 1 / height
    quotient = product * inverse
    lost = exact_fma(-quotient, height, product) + fma(d, less_one_low, product_low)
    return quotient, fma(-quotient, height_low, lost) * inverse


def _extreme_lgamma(a: Expr) -> Expr:
    """Only the leading term counts, at either end. It overflows exactly where lgamma does."""
    log_a, (last_finite,) = log(a), LAST_FINITE[a.dtype]
    huge = select(a > last_finite, math.inf, at_most(a * (log_a - 1), a.dtype.largest))
    return select(a > 1, huge, -log_a)


def _reflect_lgamma(a: Expr, at_a: Expr) -> Expr:
    """lgamma(-a) = -log |a sin(pi a) / pi| - lgamma(a)."""
    offset = abs(a - round_even(a))
    z = (offset * math.pi) ** 2
    log_high, log_low = _log_parts(a * fma(offset * z, SIN(z), offset))
    return select(offset > 0, -(log_high + at_a) - log_low, math.inf)


def _ieee_lgamma(np: Any, sp: Any, x: Any) -> Any:
    # SciPy overflows on subnormals, and a little early at the top.
    a = abs(x)
    value = np.where(x > 1e300, x * (np.log(a) - 1), sp.gammaln(x))
    return np.where(a < 1e-300, -np.log(a), np.where(a == np.inf, a, value))


def _lgamma_floor(np: Any, x: Any) -> Any:
    return np.where(x < -1, 2 + np.maximum(-x * (np.log(abs(x)) - 1), 0), 0)


@special(
    tf="Lgamma",
    max_ulp=4,
    error_floor=_lgamma_floor,
    exact=lambda mp, x: mp.loggamma(x).real,
    ieee=_ieee_lgamma,
    typical=(0.01, 20),
)
def lgamma(x: Expr) -> Expr:
    """log |gamma(x)|. Infinite at 0, -1, -2 and so on.

    From 1/2 to 8 it is (x - 1) (x - 2) / h, where h is a straight line plus a small rational
    remainder. Nearer 0 it is lgamma(1 + x) - log |x|, with 1 + x never formed. The logarithm stays
    in two parts, there and in Stirling's (x - 1/2) (log x - 1) + P(1 / x^2) / x.
    """
    a = abs(x)
    log_high, log_low = _log_parts(a)
    is_small = a < 0.5
    high, low = _lgamma_near_roots(select(is_small, x, a - 1))
    middle = select(is_small, (high + (low - log_low)) - log_high, high + low)
    r = 1 / a
    rest = fma(r, STIRLING(r * r), (math.log(2 * math.pi) - 1) / 2)
    large = exact_fma(a, log_high - 1, fma(a - 0.5, log_low, fma(log_high - 1, -0.5, rest)))
    value = select(a < _STIRLING_START, middle, large)
    is_extreme = outside(a, low=x.dtype.smallest_normal, high=LAST_FINITE[x.dtype][0] / 2)
    value = cold(is_extreme, _extreme_lgamma, a, otherwise=value)
    return branch(x <= -0.5, _reflect_lgamma, a, value, otherwise=value)


def _reflect_digamma(x: Expr, at_complement: Expr) -> Expr:
    """digamma(x) = digamma(1 - x) - pi cot(pi x), with the cotangent's pole and root explicit."""
    offset = x - round_even(x)
    z = offset * offset
    gap = fma(-offset, offset, 0.25)
    cotangent = fma(gap, COTANGENT(z), 4 * gap) / offset
    return select(offset == 0, math.nan, at_complement - cotangent)


def ieee_digamma(np: Any, sp: Any, x: Any) -> Any:
    offset = x - np.rint(x)
    reflected = np.where(offset == 0, np.nan, sp.psi(1 - x) - np.pi / np.tan(np.pi * offset))
    return np.where(x < 0, reflected, sp.psi(abs(x)))


def digamma_floor(np: Any, x: Any) -> Any:
    return np.where(x < 0, 1 + np.log1p(abs(x)), 0)


def exact_digamma(mp: Any, x: Any) -> Any:
    return mp.digamma(x) if x > 0 else mp.digamma(1 - x) - mp.pi * mp.cospi(x) / mp.sinpi(x)


@special(
    tf="Digamma",
    max_ulp=6,
    error_floor=digamma_floor,
    exact=exact_digamma,
    ieee=ieee_digamma,
    typical=(0.01, 20),
)
def digamma(x: Expr) -> Expr:
    """The derivative of `lgamma`. Minus infinity at either zero, and NaN at -1, -2 and so on.

    With x0 its root at 1.46, below 8 it is (x - x0) (1 / (x0 x) + 1 / h), where h is a straight
    line plus a small rational remainder. Above, it is log x - 1 / 2x + P(1 / x^2) / x^2.
    """
    a = select(x < 0, 1 - x, abs(x))
    r = 1 / a
    root, root_low = DIGAMMA_ROOT[x.dtype]
    slope = fma(r, 1 / (root + root_low), 1 / (fma(a, 0.4375, DIGAMMA(a)) + 1.25))
    large = fma(r, fma(r, DIGAMMA_STIRLING(r * r), -0.5), log(a))
    value = select(a < _STIRLING_START, ((a - root) - root_low) * slope, large)
    return branch(x < 0, _reflect_digamma, x, value, otherwise=value)
