"""Powers: x^y and the reciprocal square root."""

from __future__ import annotations

import math

from ...language.dtypes import float32, float64, int32
from ...language.expr import Expr, constant, fma, select, sqrt
from ...language.fitted import Polynomial
from ...language.primitives import (
    clamp,
    estimate_rsqrt,
    exact_fma,
    exceeds,
    fast_two_sum,
    has_close_estimate,
    is_finite,
    is_inf,
    is_nan,
    is_negative,
    ldexp,
    outside,
    rough_rsqrt,
    round_even,
    round_product,
    scale_normal,
    split_subnormal,
    two_sum,
)
from ...language.trace import branch, cold
from ..accuracy import references
from ..registry import op
from .exponential import EXPM1, LN2, LOG2_E, normal_limit
from .logarithmic import log_two_part

_LARGEST_EXCESS = 0.1852
"""Of x y^2 over 1, for y = rough_rsqrt(x)."""

RSQRT = Polynomial(
    "rsqrt",
    lambda mp, e: (1 / mp.sqrt(1 + e) - 1) / e,
    weight=lambda mp, e: e * mp.sqrt(1 + e),
    interval=(0, _LARGEST_EXCESS),
    degree={float32: 3, float64: 3},
)


def rsqrt_near(x: Expr) -> tuple[Expr, Expr]:
    """1 / sqrt(x) to about seven digits, and whether x was of no use for that.

    It is y / sqrt(1 + e), where y is a guess and e = x y^2 - 1. A bad guess puts e out of range.
    """
    y = rough_rsqrt(x)
    excess = exact_fma(x * y, y, -1)
    has_failed = excess.view(x.dtype.unsigned) > x.dtype.bit_pattern(_LARGEST_EXCESS)
    return fma(y * excess, RSQRT(excess), y), has_failed


def rsqrt_by_division(x: Expr) -> Expr:
    return 1 / sqrt(x)


@op(
    tf="Rsqrt",
    builtin="RSQRT",
    replaces_builtin=True,
    exact=lambda mp, x: 1 / mp.sqrt(x),
    ieee=lambda np, sp, x: 1 / np.sqrt(x),
    typical=(0.01, 100),
)
def rsqrt(x: Expr) -> Expr:
    """1 / sqrt(x).

    Multiplications are much faster than a root and a division. One step of the series of
    (1 - e)^(-1/2), with e = 1 - x y^2, triples the digits of a guess y.
    """
    if x.dtype is float32:
        y = estimate_rsqrt(x)
        e = fma(-x * y, y, 1)
        # Only an infinite or NaN e has the exponent's top bit, so several vectors share one test.
        is_rare = (e.bits & float32.bit_pattern(2)) != 0
    else:
        y, is_rare = rsqrt_near(x)
        e = fma(-x * y, y, 1)
    result = fma(y * e, fma(e, 0.375, 0.5), y)
    if x.dtype is float32:
        # For so small an e, 1/2 serves for 3/8, and halving y needs no multiplier.
        halved = scale_normal(y, constant(-1, int32))
        result = select(has_close_estimate(x), fma(halved, fma(e, e, e), y), result)
    return cold(is_rare, rsqrt_by_division, x, otherwise=result)


def _exp_mantissa(high: Expr, low: Expr) -> tuple[Expr, Expr]:
    """m and k with e^(high + low) = m 2^k.

    Before its last rounding m is off by under half an ULP, so exact powers such as 10^2 are exact.
    """
    n, k = round_product(high, LOG2_E)
    ln2_high, ln2_low = LN2[high.dtype]
    r, r_low = two_sum(fma(n, -ln2_high, high), fma(n, -ln2_low, low))
    head, error = fast_two_sum(1, r)
    return head + fma(r * r, EXPM1(r), fma(r_low, head, error)), k


def _low_part(y: Expr, log_high: Expr, log_low: Expr) -> Expr:
    return fma(y, log_low, exact_fma(y, log_high, -(y * log_high)))


def _exp_of_any_product(y: Expr, log_high: Expr, log_low: Expr) -> Expr:
    product, limit = y * log_high, 2 * normal_limit(y.dtype)
    low = select(abs(product) < limit, _low_part(y, log_high, log_low), 0)
    return ldexp(*_exp_mantissa(clamp(product, -limit, limit), low))


def _magnitude_anywhere(a: Expr, y: Expr) -> Expr:
    log_high, log_low = log_two_part(*split_subnormal(a))
    log_high = select(a == 0, -math.inf, select(a < math.inf, log_high, a))
    return select((y == 0) | (a == 1), 1, _exp_of_any_product(y, log_high, log_low))


def _for_negative_base(magnitude: Expr, x: Expr, y: Expr) -> Expr:
    is_whole = round_even(y) == y
    is_odd = is_whole & (2 * round_even(y * 0.5) != y)
    is_undefined = ~is_whole & (x != 0) & ~is_inf(x) | is_nan(y)
    return select(is_undefined, math.nan, select(is_odd, -magnitude, magnitude))


@op(
    tf="Pow",
    builtin="POW",
    replaces_builtin=True,
    typical=[(0.01, 10), (-4, 4)],
    **references("power"),
)
def pow_(x: Expr, y: Expr) -> Expr:
    """x to the power y, with C's special cases.

    It is e^(y log x). The exponential magnifies the error of its argument, so that has two parts.
    """
    dtype, a = x.dtype, abs(x)
    is_rare = outside(a, low=dtype.smallest_normal, high=dtype.largest) | ~is_finite(y)
    log_high, log_low = log_two_part(a)
    product = y * log_high
    normal = scale_normal(*_exp_mantissa(product, _low_part(y, log_high, log_low)))
    is_beyond = exceeds(product, limit=normal_limit(dtype))
    usual = cold(is_beyond, _exp_of_any_product, y, log_high, log_low, otherwise=normal)
    magnitude = cold(is_rare, _magnitude_anywhere, a, y, otherwise=usual)
    return branch(is_negative(x), _for_negative_base, magnitude, x, y, otherwise=magnitude)
