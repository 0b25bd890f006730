"""The Hurwitz zeta function, and the polygamma functions, which are multiples of it.

With n = s - 1 and w = q + k, zeta(s, q) = q^-n times the sum over k of u / w, where
u = (q / w)^n. Only the power in front needs extra precision: each u is at most 1, and the larger
its exponent, the less it counts. Once w is large enough beside s, the Euler-Maclaurin formula gives
the rest of the sum.
"""

from __future__ import annotations

import math

from ....language.dtypes import float32, float64
from ....language.expr import Expr, constant, fma, select
from ....language.fitted import Constants, split
from ....language.primitives import at_least, at_most, fast_two_sum, is_inf, round_even, times_sign
from ....language.trace import cold, loop, shared
from ..exponential import exp, normal_limit
from ..logarithmic import log_of_sum
from . import stirling
from .common import special
from .extended import Extended
from .gamma import digamma
from .zeta_references import exact_polygamma, exact_zeta, ieee_polygamma, ieee_zeta, polygamma_floor

# The terms of the Euler-Maclaurin formula: a power of two, so that squarings give its error.
_TERMS = {float32: 8, float64: 16}
# The loop's test waits for a logarithm and an exponential, so each step starts several at once.
_TERMS_PER_STEP = {float32: 2, float64: 3}
_MOST_STEPS = 24
_HIGH_ORDER = 1024

BERNOULLI = Constants(
    "bernoulli",
    lambda mp, dtype: [
        mp.bernoulli(2 * j) / mp.factorial(2 * j) for j in range(1, _TERMS[dtype] + 1)
    ],
)
E = Constants("e", lambda mp, _: split(mp, +mp.e, 53, 53, 53, 53), dtypes=(float64,))


def _decay(n: Expr, w: Expr) -> Expr:
    """Bounds the geometric mean of the ratios (s + j) / (2 pi w) between Euler-Maclaurin terms."""
    return fma(n, 1 / (2 * math.pi), (_TERMS[n.dtype] + 1) / (2 * math.pi)) / w


def _add_terms(k: Expr, _: Expr, total: Expr, lost: Expr, n: Expr, q: Expr) -> tuple[Expr, ...]:
    dtype = q.dtype
    for _term in range(_TERMS_PER_STEP[dtype]):
        k += 1
        exponent = -n * log_of_sum(1, at_most(k / q, dtype.largest / 16))
        u = exp(at_least(exponent, 1 - normal_limit(dtype)))
        term = u / (q + k)
        total, error = fast_two_sum(total, term)
        lost += error
    truncation = at_most(_decay(n, q + k), 1)
    for _squaring in range(_TERMS[dtype].bit_length()):
        truncation *= truncation
    return term * truncation > total * (dtype.epsilon / 4), k, u, total, lost


def _scaled_sum(n: Expr, q: Expr) -> Expr:
    """q^n zeta(n + 1, q), for a finite q > 0."""
    zero = constant(0, q.dtype)
    first = at_most(1 / q, q.dtype.largest)
    k, u, total, lost = loop(_add_terms, (zero, zero, first, zero), n, q, limit=_MOST_STEPS)
    r = 1 / (q + k)
    ratio = n * r
    *others, last = BERNOULLI[q.dtype]
    series = constant(last, q.dtype)
    for j, coefficient in reversed(list(enumerate(others, 1))):
        series = fma(series, fma(r, 2 * j, ratio) * fma(r, 2 * j + 1, ratio), coefficient)
    # Where the series diverges, the loop has run until the term itself is negligible.
    correction = select(_decay(n, q + k) < 1, fma(series, ratio + r, -0.5), 0)
    return at_most(total + fma(u * r, correction, u / n + lost), q.dtype.largest)


def _high_order_exponent(n: Expr, x: Expr) -> tuple[Expr, Expr]:
    """n log((1 + n) / (e x)), which is moderate only where x matches n / e to many digits."""
    # Far from there the result overflows or underflows, and still does after these changes.
    shrink = select(n > 2.0**900, constant(2.0**-200, float64), 1)
    order, x = Extended.of(n * shrink), x * shrink
    base = Extended.of(at_most(at_least(x, order.high / 64), order.high * 4))
    first, second, *rest = (base * part for part in E[float64])
    gap = order
    # Largest first, so that each sum cancels before the next term is rounded into it.
    for term in (first, second, Extended.of(constant(-1, float64)), *rest):
        gap = (gap - term).normalized()
    d = gap / (order + 1 - gap).normalized()
    slight = d + d * d.log1p_excess()
    return (slight.where(d.is_slight, (d + 1).normalized().log()) * order).parts


def _log_factorial_over_power(n: Expr, x: Expr) -> Extended:
    """log(n! / x^n)."""
    order = Extended.of(n)
    log_next = (order + 1).log()
    usual = (log_next - Extended.of(x).log_of_input() - 1) * order
    wide = order.high, x.to(float64)
    high, low = cold(n > _HIGH_ORDER, _high_order_exponent, *wide, otherwise=usual.parts)
    power = order.with_parts(high, low) if order.is_paired else order.with_parts(high + low, None)
    return power + log_next * 0.5 + stirling.remainder(order.high)


@shared
def _magnitude(first: Expr, q: Expr, *, is_polygamma: bool) -> Expr:
    """zeta(first, q), or first! zeta(first + 1, q), for q > 0."""
    if is_polygamma:
        n, exponent = first, _log_factorial_over_power(first, q)
    else:
        n, exponent = first - 1, Extended.of(q).log_of_input() * (-Extended.of(first) + 1)
    value = exponent.exp_times(_scaled_sum(n, q).to(float64))
    # The exponential caps its argument here, which a sum as small as 1 / n could hide.
    value = select(exponent.high > 2 * normal_limit(float64), math.inf, value)
    return select(is_inf(q), 0, value.to(q.dtype))


def _is_even(whole: Expr) -> Expr:
    return round_even(whole * 0.5) * 2 == whole


def _reflected(first: Expr, q: Expr, *, is_polygamma: bool) -> Expr:
    """For q <= 0: the sum over all integers k, in two halves, less the terms with k < 0."""
    offset = q - round_even(q)
    # At a pole any positive number will do, and keeps the loops short.
    inner = select(abs(offset) > 0, abs(offset), 0.5)
    opposite, opposite_low = fast_two_sum(1, -inner)
    near, far, beyond = (
        _magnitude(first, each, is_polygamma=is_polygamma) for each in (inner, opposite, 1 + abs(q))
    )
    far = select(is_inf(near), 0, far * (1 - (first + is_polygamma) * (opposite_low / opposite)))
    even = select(is_inf(near), near, near + (far - beyond))
    odd = select(
        inner == 0.5, beyond, times_sign(near - far, offset) + select(is_inf(near), 0, beyond)
    )
    has_even_power = ~_is_even(first) if is_polygamma else _is_even(first)
    pole = select(has_even_power, constant(math.inf, q.dtype), math.nan)
    value = select(round_even(first) == first, select(has_even_power, even, odd), math.nan)
    return select(abs(offset) > 0, value, pole)


def _anywhere(first: Expr, q: Expr, is_defined: Expr, *, is_polygamma: bool) -> Expr:
    first = select(is_defined, at_most(first, q.dtype.largest), 2)
    value = _magnitude(first, select(q <= 0, 1, q), is_polygamma=is_polygamma)
    value = cold(q <= 0, _reflected, first, q, is_polygamma=is_polygamma, otherwise=value)
    return select(is_defined & (q == q), value, math.nan)


@special(
    tf="Zeta",
    max_ulp=6,
    error_floor=lambda np, x, q: np.where(q < 0, 2**x, 0),
    exact=lambda mp, x, q: exact_zeta(mp, x, q) if x > 1 and (q > 0 or q % 1) else mp.inf,
    ieee=ieee_zeta,
    typical=[(1.1, 8), (0.1, 10)],
)
def zeta(x: Expr, q: Expr) -> Expr:
    """The Hurwitz zeta function: the sum of (q + k)^-x over k >= 0. NaN for x < 1.

    A few terms, then the Euler-Maclaurin formula. A negative q needs a whole x, and is reflected;
    for an odd x the halves cancel, so there the error is absolute, in ULPs of 2^x.
    """
    return select(x == 1, math.inf, _anywhere(x, q, x > 1, is_polygamma=False))


def _order_zero(x: Expr) -> Expr:
    return select(x == 0, math.nan, digamma(x))


@special(
    tf="Polygamma",
    max_ulp=6,
    error_floor=polygamma_floor,
    exact=lambda mp, a, x: exact_polygamma(mp, a, x) if x > 0 or x % 1 else mp.inf,
    ieee=ieee_polygamma,
    typical=[(1, 4), (0.1, 10)],
)
def polygamma(a: Expr, x: Expr) -> Expr:
    """The a-th derivative of `digamma`. NaN unless a is a whole number.

    It is (-1)^(a + 1) a! zeta(a + 1, x). The factorial joins the power in one exponent, so the
    result is in range whenever the exact value is.
    """
    is_order = (a >= 1) & (a - round_even(a) == 0)
    value = _anywhere(a, x, is_order, is_polygamma=True)
    return cold(a == 0, _order_zero, x, otherwise=select(_is_even(a), -value, value))
