"""Three ways to a tail of the beta distribution, of which the gamma distribution is a limit.

I(a, b, x) is the integral of t^(a - 1) (1 - t)^(b - 1) / B(a, b) from 0 to x. With y = 1 - x, it
is D = x^a y^b / (a B(a, b)) times a slowly varying ratio. Everything here is float64, and takes b
as z = b x, so that b may be infinite with x = 0.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ...compiler.dtypes import float64, int64
from ...compiler.expr import Expr, constant, fma, lookup, select, sqrt
from ...compiler.fitted import Constants, horner
from ...compiler.trace import cold, loop
from ..exponential import exp, expm1

# The fraction takes about the cube root of the variance in steps at the mean, and under 50 steps
# three deviations away, whatever the variance.
_WIDE_VARIANCE = 500
_NEAR_DEVIATIONS = 3
_MOST_FRACTION_STEPS = 256
_MOST_SERIES_TERMS = 64
_NODE_COUNT = 32
# The quadrature stops where a normal density would have fallen by this power of e.
_DEPTH = 48


class Tail(NamedTuple):
    """The side of the distribution below x, which is at most a little past the mean."""

    a: Expr
    x: Expr
    y: Expr
    z: Expr
    gap: Expr
    """a y - b x: how far x is below the mean, times a + b. It must not come from a rounded x."""


def _gauss_legendre(mp: Any, _: object) -> list[Any]:
    """The nodes on [0, 1], then their weights."""
    n = _NODE_COUNT
    guesses = [mp.cospi((i + 0.75) / (n + 0.5)) for i in range(n)]
    roots = [mp.findroot(lambda t: mp.legendre(n, t), (g, g - 1e-4)) for g in guesses]
    weights = [(1 - t * t) / (n * mp.legendre(n - 1, t)) ** 2 for t in roots]
    return [*((1 - t) / 2 for t in roots), *weights]


GAUSS_LEGENDRE = Constants("gauss_legendre", _gauss_legendre, dtypes=(float64,))


def _fraction_step(
    m: Expr,
    last_inverse: Expr,
    carry: Expr,
    scaled_change: Expr,
    total: Expr,
    lost: Expr,
    a: Expr,
    x: Expr,
    z: Expr,
    lead: Expr,
    tolerance: Expr,
) -> tuple[Expr, ...]:
    """One step of Steed's method, which sums the changes between successive convergents.

    With r = 1 / (a + 2m - 1) and p = m (b - m) x r, the m-th numerator is
    (a + m - 1) p (a + b + m - 1) x r, and the m-th denominator is
    m + p + (a + m) (gap + 1 + m (2 - x)) / (a + 2m + 1). The factor a + m - 1 comes with `carry`
    and `scaled_change`, so that the first step can leave it out.
    """
    inverse = 1 / (a + fma(m, 2, 1))
    p = m * (fma(-m, x, z) * last_inverse)
    numerator = p * (fma(a + (m - 1), x, z) * last_inverse)
    denominator = fma((a + m) * inverse, fma(m, 2 - x, lead), m + p)
    reciprocal = 1 / fma(numerator, carry, denominator)
    change = numerator * scaled_change * reciprocal
    carry = (a + m) * reciprocal
    new_total = total + change
    lost += change - (new_total - total)
    again = abs(change) > tolerance * abs(new_total)
    return again, m + 1, inverse, carry, -carry * change, new_total, lost


def _add_node(
    index: Expr, total: Expr, x: Expr, y: Expr, gap: Expr, variance: Expr, length: Expr
) -> tuple[Expr, ...]:
    table = GAUSS_LEGENDRE[float64]
    v = length * lookup(table[:_NODE_COUNT], index, float64)
    # (e^t - 1 - t) / t^2 and log(1 + t) / t. The variance keeps these arguments small.
    exp_series = [1 / math.factorial(k + 2) for k in range(13)]
    log_series = [(-1) ** k / (k + 1) for k in range(10)]
    bend = v * v * fma(x, horner(x * v, exp_series), y * horner(-y * v, exp_series))
    density = exp(-fma(variance * bend, horner(x * y * bend, log_series), gap * v))
    total = fma(lookup(table[_NODE_COUNT:], index, float64), density, total)
    return index < _NODE_COUNT - 1, index + 1, total


def _by_quadrature(a: Expr, x: Expr, y: Expr, gap: Expr, variance: Expr) -> Expr:
    """a times the integral of the density, relative to its value at x, over the fall v in logit.

    The logarithm of that is -gap v - (a + b) log(1 + y E(x v) + x E(-y v)) with
    E(t) = e^t - 1 - t. It is nearly a parabola and has no cancellation, so one rule fits all.
    """
    deviation = sqrt(variance)
    distance = gap / deviation
    length = (sqrt(fma(distance, distance, 2 * _DEPTH)) - distance) / deviation
    start = constant(0, int64), constant(0, float64)
    _, total = loop(_add_node, start, x, y, gap, variance, length, limit=_NODE_COUNT)
    return a * length * total


def ratio(tail: Tail, is_needed: Expr, *, tolerance: float) -> Expr:
    """I / D, by the even part of the continued fraction (DLMF 8.17.22), or by quadrature."""
    a, x, y, z, gap = tail
    variance = fma(a, x, z) * y
    is_slow = (variance > _WIDE_VARIANCE) & (gap * (gap / _NEAR_DEVIATIONS**2) < variance)
    zero, one = constant(0, float64), constant(1, float64)
    inverse, lead = 1 / (a + 1), gap + 1
    *_, total, lost = loop(
        _fraction_step,
        (one, inverse, zero, one, lead * inverse, zero),
        a,
        x,
        z,
        lead,
        select(is_needed & ~is_slow, constant(tolerance, float64), math.inf),
        limit=_MOST_FRACTION_STEPS,
    )
    by_fraction = 1 / (total + lost)
    return cold(is_needed & is_slow, _by_quadrature, a, x, y, gap, variance, otherwise=by_fraction)


def _add_series_term(
    n: Expr, term: Expr, total: Expr, a: Expr, x: Expr, z: Expr
) -> tuple[Expr, ...]:
    term *= x - z / n
    return abs(term) > float64.epsilon / 4 * abs(total), n + 1, term, total + term / (a + n)


def complement_by_series(a: Expr, x: Expr, z: Expr, log_lead: Expr) -> Expr:
    """1 - I for a small a, where I is nearly 1, and for x <= 1/2 and z <= 1.

    I = e^log_lead (1 + a sum (1 - b)_n x^n / (n! (a + n))), with e^log_lead = x^a / (a B(a, b)).
    """
    zero, one = constant(0, float64), constant(1, float64)
    *_, total = loop(_add_series_term, (one, one, zero), a, x, z, limit=_MOST_SERIES_TERMS)
    lead_less_one = expm1(log_lead)
    return abs(fma(a, fma(lead_less_one, total, total), lead_less_one))
