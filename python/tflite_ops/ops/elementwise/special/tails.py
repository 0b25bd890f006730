"""The tails of the beta distribution, and of the gamma distribution, which is its limit.

I(a, b, x) is the integral of t^(a - 1) (1 - t)^(b - 1) / B(a, b) from 0 to x. With y = 1 - x, it
is x^a y^b / (a B(a, b)) times a slowly varying ratio, which comes from a continued fraction, or
from quadrature where that is slow. A `gap` is a y - b x: how far x is below the mean, times a + b.
Everything here is float64.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ....language.dtypes import float64, int64
from ....language.expr import Expr, constant, fma, lookup, select, sqrt
from ....language.fitted import Constants, horner
from ....language.primitives import fast_two_sum
from ....language.trace import cold, loop
from ..exponential import exp, expm1

# The fraction takes about the cube root of the variance in steps at the mean, and under 50 steps
# three deviations away, whatever the variance.
_WIDE_VARIANCE = 500
_NEAR_DEVIATIONS = 3
# Past this variance a block of steps could overflow.
_VAST_VARIANCE = 2.0**100
_STEPS_PER_BLOCK = 4
_MOST_BLOCKS = 64
_MOST_SERIES_TERMS = 64
_NODE_COUNT = 32
# The quadrature stops where a normal density would have fallen by this power of e.
_DEPTH = 48


def _gauss_legendre(mp: Any, _: object) -> list[Any]:
    """The nodes on [0, 1], then their weights."""
    n = _NODE_COUNT
    guesses = [mp.cospi((i + 0.75) / (n + 0.5)) for i in range(n)]
    roots = [mp.findroot(lambda t: mp.legendre(n, t), (g, g - 1e-4)) for g in guesses]
    weights = [(1 - t * t) / (n * mp.legendre(n - 1, t)) ** 2 for t in roots]
    return [*((1 - t) / 2 for t in roots), *weights]


GAUSS_LEGENDRE = Constants("gauss_legendre", _gauss_legendre, dtypes=(float64,))


def _fraction_block(
    terms: list[tuple[Expr, Expr]],
    m: Expr,
    last_bottom: Expr,
    last_change: Expr,
    total: Expr,
    lost: Expr,
    tolerance: Expr,
) -> tuple[Expr, ...]:
    """Takes a continued fraction through these numerators and denominators, with one division.

    The denominators B of the convergents obey a three-term recurrence, and so does B times the
    change since the block began. Summing changes, as Steed's method does, keeps each rounding error
    as small as the change that it belongs to. Between blocks both are scaled so that B is 1.
    """
    (numerator, denominator), *others = terms
    bottom, last_bottom = fma(numerator, last_bottom, denominator), constant(1, float64)
    change, last_change = numerator * last_change, constant(0, float64)
    determinant = -change
    for numerator, denominator in others:
        bottom, last_bottom = fma(denominator, bottom, numerator * last_bottom), bottom
        change, last_change = fma(denominator, change, numerator * last_change), change
        determinant *= -numerator
    inverse = 1 / bottom
    new_total, error = fast_two_sum(total, change * inverse)
    last_bottom, last_change = last_bottom * inverse, determinant * inverse * inverse
    again = abs(last_change) > tolerance * abs(new_total * last_bottom)
    return again, m + len(terms), last_bottom, last_change, new_total, lost + error


def _fraction(
    block: Callable[..., tuple[Expr, ...]], first: Expr, tolerance: Expr, *parameters: Expr
) -> Expr:
    zero, one = constant(0, float64), constant(1, float64)
    start = one, zero, one, first, zero
    *_, total, lost = loop(block, start, tolerance, *parameters, limit=_MOST_BLOCKS)
    return total + lost


def _gamma_block(*values: Expr) -> tuple[Expr, ...]:
    """The m-th numerator is m (top - m bend), and the m-th denominator is lead + m (1 + bend)."""
    *state, top, bend, lead = values
    steps = [state[0] + i for i in range(_STEPS_PER_BLOCK)]
    terms = [(m * fma(m, -bend, top), fma(m, 1 + bend, lead)) for m in steps]
    return _fraction_block(terms, *state)


def _beta_block(*values: Expr) -> tuple[Expr, ...]:
    """The even part of DLMF 8.17.22, divided by a.

    With r = 1 / (a + 2m - 1) and p = m (b - m) x r, the m-th numerator is
    (a + m - 1) p (a + b + m - 1) x r, and the m-th denominator is
    m + p + (a + m) (lead + m (2 - x)) / (a + 2m + 1). Nothing in it cancels.
    """
    *state, a, x, b_x, lead = values
    m, terms = state[0], []
    r, before = 1 / (a + fma(m, 2, -1)), a + (m - 1)
    factor = select(m == 1, 1, before)
    for _ in range(_STEPS_PER_BLOCK):
        p = m * (fma(-m, x, b_x) * r)
        numerator = p * factor * (fma(before, x, b_x) * r)
        r, before = 1 / (a + fma(m, 2, 1)), a + m
        terms.append((numerator, fma(before * r, fma(m, 2 - x, lead), m + p)))
        m, factor = m + 1, before
    return _fraction_block(terms, *state)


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
    E(t) = e^t - 1 - t. It is nearly a parabola and has no cancellation, so one rule fits all. The
    gamma distribution's lower tail has x = 0, and its upper has y = 0.
    """
    deviation = sqrt(variance)
    distance = gap / deviation
    length = (sqrt(fma(distance, distance, 2 * _DEPTH)) - distance) / deviation
    start = constant(0, int64), constant(0, float64)
    _, total = loop(_add_node, start, x, y, gap, variance, length, limit=_NODE_COUNT)
    return a * length * total


def _is_slow(gap: Expr, variance: Expr) -> Expr:
    is_near = gap * (gap * _NEAR_DEVIATIONS**-2) < variance
    return ((variance > _WIDE_VARIANCE) & is_near) | (variance > _VAST_VARIANCE)


def gamma_ratio(a: Expr, x: Expr, is_lower: Expr, is_needed: Expr, tolerance: Expr) -> Expr:
    """P(a, x) or 1 - P(a, x), over x^a e^-x / a!.

    The upper is a / f for Legendre's fraction f = x - a + 1 + (a - 1) / (x - a + 3 + ...). The
    lower is 1 + x / f for f = a - x + 1 + x / (a - x + 2 + 2 x / ...). They share one loop.
    """
    gap, side = select(is_lower, a - x, x - a), (~is_lower).to(float64)
    is_slow, top = is_needed & _is_slow(gap, x), select(is_lower, x, a)
    tolerance = select(is_needed & ~is_slow, tolerance, math.inf)
    by_fraction = (1 - side) + top / _fraction(_gamma_block, gap + 1, tolerance, top, side, gap + 1)
    return cold(is_slow, _by_quadrature, a, side, 1 - side, gap, x, otherwise=by_fraction)


def beta_ratio(
    a: Expr, b: Expr, x: Expr, y: Expr, gap: Expr, is_needed: Expr, tolerance: Expr
) -> Expr:
    """I(a, b, x) over x^a y^b / (a B(a, b)), for an x that is at most a little past the mean."""
    variance = fma(a, x, b * x) * y
    is_slow, lead = is_needed & _is_slow(gap, variance), gap + 1
    tolerance = select(is_needed & ~is_slow, tolerance, math.inf)
    by_fraction = 1 / _fraction(_beta_block, lead / (a + 1), tolerance, a, x, b * x, lead)
    return cold(is_slow, _by_quadrature, a, x, y, gap, variance, otherwise=by_fraction)


def _add_series_term(
    n: Expr, term: Expr, total: Expr, a: Expr, x: Expr, z: Expr
) -> tuple[Expr, ...]:
    term *= x - z / n
    return abs(term) > float64.epsilon / 4 * abs(total), n + 1, term, total + term / (a + n)


def complement_by_series(a: Expr, x: Expr, z: Expr, log_lead: Expr) -> Expr:
    """1 - I for a small a, where I is nearly 1, and for x <= 1/2 and z = b x <= 1.

    I = e^log_lead (1 + a sum (1 - b)_n x^n / (n! (a + n))), with e^log_lead = x^a / (a B(a, b)).
    """
    zero, one = constant(0, float64), constant(1, float64)
    *_, total = loop(_add_series_term, (one, one, zero), a, x, z, limit=_MOST_SERIES_TERMS)
    lead_less_one = expm1(log_lead)
    return abs(fma(a, fma(lead_less_one, total, total), lead_less_one))
