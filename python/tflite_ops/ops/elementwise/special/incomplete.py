"""The regularized incomplete gamma and beta functions.

Each finds the tail on the side of x away from the mean, as a power term times a ratio from `tails`,
and subtracts it from 1 if the other side is wanted. The power term sets the accuracy. It is the
exponential of a sum in extended precision, whose large terms are cancelled on paper: with
`stirling`'s form of the factorials, each is a log(z / (1 + a)) - (z - a), at most about 1.
"""

from __future__ import annotations

import math
from typing import Any

from ....language.dtypes import DType, float32, float64, int64
from ....language.expr import Expr, constant, fma, select, sqrt
from ....language.primitives import at_least, at_most, clamp, is_finite, is_inf
from ....language.trace import cold, shared
from ..logarithmic import log, log1p
from . import incomplete_references as references
from . import stirling, tails
from .common import special
from .extended import Extended

_TOLERANCE = {float32: 2.0**-29, float64: 2.0**-55}
# Below this parameter a tail may be so near 1 that its complement needs a series of its own.
_SMALL = {float32: 2.0**-20, float64: 0.5}
# The side changes at the mean, with each parameter counted as at least this. A higher value would
# make that series cancel, and a lower one the fraction slow.
_LEAST = {float32: 1, float64: 0.625}
# Above this parameter, a log(ratio) loses digits to the rounding of a ratio near 1.
_LARGE = 2.0**20
_UNDERFLOW = -800
_SUBNORMAL_SHIFT = 256


def _tolerance(a: Expr, dtype: DType) -> Expr:
    """For a tail whose complement may be as small as its parameter a."""
    return clamp(a, _SMALL[dtype], 1) * _TOLERANCE[dtype]


def _slight_exponent(a: Expr, high: Expr, low: Expr, *, is_paired: bool) -> tuple[Expr, Expr]:
    shape = Extended(a, None, is_paired)
    excess = shape.with_parts(high, low)
    d = excess / (shape + 1)
    return (d.log1p_excess() * (d * shape) - d).parts


def _log_power(a: Extended, x: Extended, total: Extended | None, excess: Extended) -> Extended:
    """log(z^a e^-z sqrt(1 + a) / a!) + 1, for z = x total and excess = z - (1 + a)."""
    shift = None
    if a.is_paired:
        is_tiny = x.high < 2.0**-768
        x = x * select(is_tiny, constant(2.0**_SUBNORMAL_SHIFT, float64), 1)
        shift = select(is_tiny, constant(-_SUBNORMAL_SHIFT, int64), 0)
    quotient = (x if total is None else x * total) / (a + 1)
    quotient = a.with_parts(at_least(quotient.high, float64.smallest_normal), quotient.low)
    usual = quotient.log(shift) * a - excess
    is_slight = (a.high > _LARGE) & a.with_parts(excess.high / a.high, None).is_slight
    parts = cold(
        is_slight,
        _slight_exponent,
        a.high,
        *excess.parts,
        is_paired=a.is_paired,
        otherwise=usual.parts,
    )
    return a.with_parts(*parts) - stirling.remainder(a.high)


def _log1p_over(x: Expr) -> Expr:
    x = at_least(x, float64.epsilon**2)
    return log1p(x) / x


def _log_factorial_over(a: Expr) -> Expr:
    """log(a!) / a."""
    return fma(a + 0.5, _log1p_over(a), -1) + stirling.SLOPE(a)


def _upper_gamma_by_series(a: Expr, x: Expr, is_needed: Expr) -> Expr:
    zero = constant(0, float64)
    log_lead = a * (log(x) - _log_factorial_over(a))
    return tails.complement_by_series(a, zero, select(is_needed, x, 0), log_lead)


@shared
def _gamma_tail(a: Expr, x: Expr) -> Expr:
    """The lower function up to the mean, and the upper past it, for finite a, x > 0."""
    dtype, shape, point = a.dtype, Extended.of(a), Extended.of(x)
    exponent = _log_power(shape, point, None, (point - shape - 1).normalized()) - 1
    a, x = shape.high, point.high
    is_lower, is_needed = x <= at_least(a, _LEAST[dtype]), exponent.value > _UNDERFLOW
    tolerance = _tolerance(select(is_lower, a, 1), dtype)
    factor = tails.gamma_ratio(a, x, is_lower, is_needed, tolerance) / sqrt(1 + a)
    return select(is_needed, at_most(exponent.exp_times(factor), 1), 0)


def _incomplete_gamma(a: Expr, x: Expr, *, is_upper: bool) -> Expr:
    is_regular = (a > 0) & (x > 0) & is_finite(a) & is_finite(x)
    shape, point = select(is_regular, a, 1), select(is_regular, x, 1)
    tail, is_lower = _gamma_tail(shape, point), point <= at_least(shape, _LEAST[a.dtype])
    value = select(~is_lower if is_upper else is_lower, tail, 1 - tail)
    if is_upper:
        is_small = is_lower & (shape < _SMALL[a.dtype])
        wide = shape.to(float64), point.to(float64)
        value = cold(is_small, _upper_gamma_by_series, *wide, is_small, otherwise=value)
        edge = (~is_inf(x)).to(a.dtype)
    else:
        edge = (is_inf(x) & ~is_inf(a)).to(a.dtype)
    return select(is_regular, value.to(a.dtype), select((a > 0) & (x >= 0), edge, math.nan))


@special(
    tf="Igamma",
    max_ulp={float32: 1, float64: 16},
    exact=lambda mp, a, x: references.exact_gamma(mp, a, x)[0],
    ieee=lambda np, sp, a, x: references.ieee_gamma(np, sp, a, x, is_upper=False),
    typical=[(0.5, 10), (0, 15)],
)
def igamma(a: Expr, x: Expr) -> Expr:
    """The lower regularized incomplete gamma function P(a, x). NaN for a <= 0 or x < 0.

    x^a e^-x / a! times a continued fraction, or 1 - `igammac` past the mean. Near the mean of a
    large a, where fractions are slow, it integrates the density. P(a, 0) is 0 for any a.
    """
    return select(x == 0, 0, _incomplete_gamma(a, x, is_upper=False))


@special(
    tf="Igammac",
    max_ulp={float32: 1, float64: 16},
    exact=lambda mp, a, x: references.exact_gamma(mp, a, x)[1],
    ieee=lambda np, sp, a, x: references.ieee_gamma(np, sp, a, x, is_upper=True),
    typical=[(0.5, 10), (0, 15)],
)
def igammac(a: Expr, x: Expr) -> Expr:
    """The upper regularized incomplete gamma function, 1 - P(a, x). NaN for a <= 0 or x < 0.

    x^a e^-x / gamma(a) times Legendre's continued fraction, or 1 - `igamma` before the mean. For a
    small a that difference cancels, and a power series gives it directly.
    """
    return _incomplete_gamma(a, x, is_upper=True)


def _beta_complement_by_series(a: Expr, b: Expr, x: Expr, is_needed: Expr) -> Expr:
    """1 - I(a, b, x) for a small a. Of log((a + b)! / (a! b!)), every term has a as a factor."""
    growth = fma((b + 0.5) / (b + 1), _log1p_over(a / (b + 1)), -1) + stirling.remainder_secant(
        b, a
    )
    slope = log(x * (1 + b + a)) + (growth - _log_factorial_over(a))
    x = select(is_needed, x, 0)
    return tails.complement_by_series(a, x, b * x, fma(a, slope, -log1p(a / b)))


def _gap(a: Extended, b: Extended, x: Extended) -> Extended:
    """a (1 - x) - b x, from exact products, in an order that cancels first."""
    is_low = x.high < 0.5
    share = select(is_low, x.high, 1 - x.high)
    near, far = (a.with_parts(select(is_low, p.high, q.high), None) for p, q in ((a, b), (b, a)))
    gap = (near - far * share).normalized() - near * share
    return gap.where(is_low, -gap).normalized()


def _regular_betainc(*operands: Expr) -> Expr:
    dtype = operands[0].dtype
    a, b, x = map(Extended.of, operands)
    y, total, gap = -x + 1, (a + b + 1).normalized(), _gap(a, b, x)
    exponent = (
        _log_power(a, x, total, (-gap - y).normalized())
        + _log_power(b, y, total, (gap - x).normalized())
        + stirling.remainder(a.high + b.high)
        - 1
    )
    lean = at_most(a.high - _LEAST[dtype], 0) * y.high - at_most(b.high - _LEAST[dtype], 0) * x.high
    is_lower = gap.high >= lean
    first, second = (select(is_lower, p.high, q.high) for p, q in ((a, b), (b, a)))
    point, rest = (select(is_lower, p.high, q.high) for p, q in ((x, y), (y, x)))
    # The power term's error grows with the other parameter, and so must what counts as small.
    is_small = ~is_lower & (first < at_most(at_least(second, 1) * _SMALL[dtype], _SMALL[float64]))
    is_needed = (exponent.value > _UNDERFLOW) & ~is_small
    distance, both = select(is_lower, gap.high, -gap.high), first + second
    tolerance = _tolerance(select(is_lower, 1, first), dtype)
    ratio = tails.beta_ratio(first, second, point, rest, distance, is_needed, tolerance)
    # Either order alone would leave the range for some parameters.
    factor = select(first > at_least(second, 1), ratio / both * second, second / both * ratio)
    factor *= sqrt(total.high / (1 + first) / (1 + second))
    value = select(is_needed, at_most(exponent.exp_times(factor), 1), 0)
    value = select(is_lower, value, 1 - value)
    return cold(
        is_small, _beta_complement_by_series, first, second, point, is_small, otherwise=value
    )


def _broadcasting_betainc(tf: Any, a: Any, b: Any, x: Any) -> Any:
    """TensorFlow's own op takes only equal shapes and scalars."""
    shape = tf.shape(a + b + x)
    return tf.math.betainc(*(tf.broadcast_to(each, shape) for each in (a, b, x)))


@special(
    tf="Betainc",
    tensorflow=_broadcasting_betainc,
    max_ulp={float32: 1, float64: 16},
    exact=references.exact_beta,
    ieee=references.ieee_beta,
    typical=[(0.5, 10), (0.5, 10), (0, 1)],
)
def betainc(a: Expr, b: Expr, x: Expr) -> Expr:
    """The regularized incomplete beta function I(a, b, x), for a, b >= 0 and x from 0 to 1.

    x^a (1 - x)^b / (a B(a, b)) times a continued fraction, or 1 - I(b, a, 1 - x) past the mean.
    For a small b that difference cancels, and a power series gives it directly. Near the mean of a
    large a and b, where the fraction is slow, it integrates the density.
    """
    dtype = x.dtype
    is_regular = (a > 0) & (b > 0) & is_finite(a) & is_finite(b) & (x > 0) & (x < 1)
    # Keeps a + b finite. So narrow a distribution gives only 0, 1/2 or 1, before and after.
    is_vast = at_most(a, b) > dtype.largest * dtype.epsilon**2
    shrink = select(is_vast, constant(0.25, dtype), 1)
    operands = (select(is_regular, each, 0.5) for each in (a * shrink, b * shrink, x))
    value = _regular_betainc(*operands).to(dtype)
    at_end = select((x == 0) | (x == 1), abs(x), math.nan)
    edge = select(a == 0, 1, select(b == 0, 0, at_end))
    is_undefined = (a < 0) | (b < 0) | (x < 0) | (x > 1) | ((a == 0) & (b == 0))
    return select(is_regular, value, select(is_undefined, math.nan, edge))
