"""Gamma, Poisson and binomial numbers by rejection, in float64.

Each lane makes the number of its `index`, from its own stretch of the stream. Of a block's two
numbers, TensorFlow uses the second first.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from ...language.dtypes import float64, uint64
from ...language.expr import Expr, constant, select, sqrt
from ...language.primitives import at_least, is_nan, round_down, round_up
from ...language.routine import Routine
from ...language.trace import branch, loop, shared
from ..elementwise.logarithmic import log_of_sum
from ..elementwise.special.stirling import remainder
from .philox import STREAM
from .variates import MOST_TRIES, normal_doubles, shared_block, unit_double
from .variates import shared_exp as exp
from .variates import shared_log as log

_STRETCH = 256
_STRETCH_OF_WAITS = 42
_LEAST_MEAN_FOR_HAT = 10
_NAN, _ZERO = constant(math.nan, float64), constant(0, float64)

_remainder = shared(remainder)


@shared
def _uniforms(offset: Expr, *stream: Expr) -> tuple[Expr, Expr]:
    a, b, c, d = shared_block(offset, *stream)
    return unit_double(c, d), unit_double(a, b)


def _normals(offset: Expr, *stream: Expr) -> tuple[Expr, Expr]:
    sine, cosine = normal_doubles(*shared_block(offset, *stream))
    return cosine, sine


def _next(
    pair: Callable[..., tuple[Expr, Expr]],
    is_wanted: Expr,
    spare: Expr,
    offset: Expr,
    *stream: Expr,
) -> tuple[Expr, Expr, Expr]:
    """The spare number, or a new pair's first if that is NaN; then the new spare and offset."""
    needs_pair = is_wanted & is_nan(spare)
    left = select(is_wanted, _NAN, spare)
    value, spare = branch(needs_pair, pair, offset, *stream, otherwise=(spare, left))
    return value, spare, select(needs_pair, offset + 1, offset)


def _is_under_gamma(u: Expr, x: Expr, d: Expr, v: Expr) -> Expr:
    return log(u) < 0.5 * x * x + d * (1 - v + log(v))


def _gamma_try(
    value: Expr, normal: Expr, uniform: Expr, offset: Expr, d: Expr, c: Expr, *stream: Expr
) -> tuple[Expr, ...]:
    x, normal, offset = _next(_normals, offset == offset, normal, offset, *stream)
    root = 1 + c * x
    may_pass = ~(root <= 0)
    u, uniform, offset = _next(_uniforms, may_pass, uniform, offset, *stream)
    v = root * root * root
    is_sure = u < 1 - 0.0331 * (x * x) * (x * x)
    passes = branch(may_pass & ~is_sure, _is_under_gamma, u, x, d, v, otherwise=is_sure)
    return ~(may_pass & passes), d * v, normal, uniform, offset


def _lowered(value: Expr, alpha: Expr, uniform: Expr, offset: Expr, *stream: Expr) -> Expr:
    """From a gamma number of shape alpha + 1."""
    return value * exp(log(_next(_uniforms, alpha < 1, uniform, offset, *stream)[0]) / alpha)


def _by_marsaglia_and_tsang(offset: Expr, alpha: Expr, *stream: Expr) -> Expr:
    """From "A simple method for generating gamma variables", 2000."""
    d = select(alpha < 1, alpha + 2 / 3, alpha - 1 / 3)
    value, _, uniform, offset = loop(
        _gamma_try, (_NAN, _NAN, _NAN, offset), d, (1 / 3) / sqrt(d), *stream, limit=MOST_TRIES
    )
    return branch(alpha < 1, _lowered, value, alpha, uniform, offset, *stream, otherwise=value)


def _exponential(offset: Expr, *stream: Expr) -> Expr:
    return -log(1 - _uniforms(offset, *stream)[0])


def gamma(index: Expr, alpha: Expr, *stream: Expr) -> Expr:
    offset = index * _STRETCH
    value = branch(alpha == 1, _exponential, offset, *stream, otherwise=_NAN)
    return branch(alpha != 1, _by_marsaglia_and_tsang, offset, alpha, *stream, otherwise=value)


def _multiply_uniforms(
    count: Expr, product: Expr, offset: Expr, limit: Expr, *stream: Expr
) -> tuple[Expr, ...]:
    for u in _uniforms(offset, *stream):
        product = product * u
        count = select(product > limit, count + 1, count)
    return product > limit, count, product, offset + 1


def _by_knuth(offset: Expr, rate: Expr, *stream: Expr) -> Expr:
    """How many uniform numbers have a product above e^-rate."""
    limit = select(rate < _LEAST_MEAN_FOR_HAT, exp(-rate), 1)
    state = (_ZERO, constant(1, float64), offset)
    return loop(_multiply_uniforms, state, limit, *stream, limit=MOST_TRIES)[0]


def _under_hat(a: Expr, b: Expr, offset: Expr, *stream: Expr) -> tuple[Expr, Expr, Expr, Expr]:
    """Hörmann's transformed rejection, 1993.

    Gives a step from the mean, the hat's height there, a uniform number to scale that by, and how
    far the first uniform number is from its ends.
    """
    u, v = _uniforms(offset, *stream)
    margin = 0.5 - abs(u - 0.5)
    return (2 * a / margin + b) * (u - 0.5), 1 / (a / (margin * margin) + b), v, margin


def _is_under_poisson(height: Expr, k: Expr, rate: Expr) -> Expr:
    """With log k! in Stirling's form, so that its large terms cancel on paper."""
    after = k + 1
    return log(height * sqrt(after)) <= k * log(rate / after) + (k - rate) - _remainder(k)


def _poisson_try(
    value: Expr, offset: Expr, rate: Expr, most: Expr, *stream: Expr
) -> tuple[Expr, ...]:
    b = 0.931 + 2.53 * sqrt(rate)
    step, hat, v, margin = _under_hat(-0.059 + 0.02483 * b, b, offset, *stream)
    k = round_down(step + rate + 0.43)
    is_sure = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
    is_in_doubt = ~is_sure & (k >= 0) & ((margin >= 0.013) | (v <= margin))
    height = v * hat * (1.1239 + 1.1328 / (b - 3.4))
    passes = branch(is_in_doubt, _is_under_poisson, height, k, rate, otherwise=is_sure)
    passes &= k <= most
    has_hope = (rate >= _LEAST_MEAN_FOR_HAT) & (0.5 * rate < most)
    return ~passes & has_hope, select(passes, k, value), offset + 1


def _poisson_by_hat(offset: Expr, rate: Expr, most: Expr, *stream: Expr) -> Expr:
    return loop(_poisson_try, (rate * math.inf, offset), rate, most, *stream, limit=MOST_TRIES)[0]


def poisson(index: Expr, rate: Expr, most: Expr, *stream: Expr) -> Expr:
    """Numbers above `most` are drawn again. If all are, the result is infinite."""
    offset, is_small = index * _STRETCH, rate < _LEAST_MEAN_FOR_HAT
    value = branch(is_small, _by_knuth, offset, rate, *stream, otherwise=_NAN)
    return branch(~is_small, _poisson_by_hat, offset, rate, most, *stream, otherwise=value)


def _add_waits(
    successes: Expr, left: Expr, offset: Expr, log_of_miss: Expr, *stream: Expr
) -> tuple[Expr, ...]:
    for u in _uniforms(offset, *stream):
        left = left - round_up(log(u) / log_of_miss)
        successes = select(left >= 0, successes + 1, successes)
    return left >= 0, successes, left, offset + 1


def _by_waiting(offset: Expr, count: Expr, p: Expr, *stream: Expr) -> Expr:
    """How many geometric waits for a success fit into `count` trials."""
    log_of_miss = -abs(log_of_sum(1, -p))
    return loop(_add_waits, (_ZERO, count, offset), log_of_miss, *stream, limit=MOST_TRIES)[0]


def _is_under_binomial(height: Expr, k: Expr, n: Expr, p: Expr) -> Expr:
    """Against the probability of k over that of the mode m."""
    odds, m = p / (1 - p), round_down((n + 1) * p)
    return log(height) <= (
        (m + 0.5) * log((m + 1) / (odds * (n - m + 1)))
        + (n + 1) * log((n - m + 1) / (n - k + 1))
        + (k + 0.5) * log(odds * (n - k + 1) / (k + 1))
        + (_remainder(m) + _remainder(n - m) - _remainder(k) - _remainder(n - k))
    )


def _binomial_try(value: Expr, offset: Expr, n: Expr, p: Expr, *stream: Expr) -> tuple[Expr, ...]:
    deviation = sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * deviation
    step, hat, v, margin = _under_hat(-0.0873 + 0.0248 * b + 0.01 * p, b, offset, *stream)
    k = round_down(step + (n * p + 0.5))
    is_sure = (margin >= 0.07) & (v <= 0.92 - 4.2 / b)
    height = v * hat * (2.83 + 5.1 / b) * deviation
    is_in_doubt = ~is_sure & (k >= 0) & (k <= n)
    passes = branch(is_in_doubt, _is_under_binomial, height, k, n, p, otherwise=is_sure)
    return ~passes & (n < math.inf), select(passes, k, value), offset + 1


def _binomial_by_hat(offset: Expr, count: Expr, p: Expr, *stream: Expr) -> Expr:
    return loop(_binomial_try, (_NAN, offset), count, p, *stream, limit=MOST_TRIES)[0]


def binomial(index: Expr, count: Expr, p: Expr, epsilon: Expr, *stream: Expr) -> Expr:
    """`epsilon` is of the parameters' type, in which TensorFlow rounds the mean to pick a way."""
    rarer = at_least(select(p > 0.5, 1 - p, p), 0)
    mean, least = count * rarer, _LEAST_MEAN_FOR_HAT - 4 * epsilon
    is_small, is_large = (mean > 0) & (mean < least), mean >= least
    value = select((count <= 0) | (rarer == 0) | (mean == 0), _ZERO, _NAN)
    # A NaN ends the loop of a lane that goes the other way.
    few, many = (select(each, count, _NAN) for each in (is_small, is_large))
    offset = index * _STRETCH_OF_WAITS
    value = branch(is_small, _by_waiting, offset, few, rarer, *stream, otherwise=value)
    offset = index * _STRETCH
    value = branch(is_large, _binomial_by_hat, offset, many, rarer, *stream, otherwise=value)
    return select((p > 0.5) & ~(count <= 0), count - value, value)


REJECTION = tuple(
    Routine(body, (uint64, *[float64] * parameters, *STREAM))
    for body, parameters in ((gamma, 1), (poisson, 2), (binomial, 3))
)
