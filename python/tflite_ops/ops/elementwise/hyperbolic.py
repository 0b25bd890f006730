"""The hyperbolic functions and their inverses."""

from __future__ import annotations

import math

from ...language.dtypes import DType, float32, float64
from ...language.expr import Expr, fma, sqrt
from ...language.fitted import Polynomial
from ...language.primitives import (
    at_most,
    clamp,
    exact_fma,
    exceeds,
    integer_to_float,
    ldexp,
    outside,
    power_of_two,
    rough_log2,
    rough_reciprocal,
    round_product,
    times_sign,
)
from ...language.trace import cold, function
from ..accuracy import references
from ..registry import op
from .exponential import (
    HALF_LN2,
    LOG2_E,
    beyond_normal,
    exp_parts,
    reduce_by_ln2,
    zero_or_infinity,
)
from .logarithmic import log, log_of_sum

SINH = Polynomial(
    "sinh",
    lambda mp, z: (mp.sinh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
    weight=lambda mp, z: z,
    interval=(0, HALF_LN2**2),
    degree={float32: 1, float64: 4},
)
COSH = Polynomial(
    "cosh",
    lambda mp, z: (mp.cosh(mp.sqrt(z)) - 1) / z,
    weight=lambda mp, z: z,
    interval=(0, HALF_LN2**2),
    degree={float32: 2, float64: 5},
)
TANH = Polynomial(
    "tanh",
    lambda mp, z: (mp.tanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
    weight=lambda mp, z: z,
    interval=(0, (HALF_LN2 / 2) ** 2),
    degree={float64: 5},
)
COTH = Polynomial(
    "tanh_coth",
    lambda mp, z: (mp.sqrt(z) * mp.coth(mp.sqrt(z)) - 1) / z,
    weight=lambda mp, z: z**1.5,
    # r reaches 0.18 at k = 0. It grows with k, but then counts for less and less.
    interval=(0, 0.19**2),
    degree={float32: 1},
)
ATANH = Polynomial(
    "atanh",
    lambda mp, z: (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
    weight=lambda mp, z: z,
    interval=(0, 0.0725),
    degree={float32: 3, float64: 8},
)


@function
def sinh_cosh_normal(a: Expr) -> tuple[Expr, Expr]:
    """sinh a and cosh a for 0 <= a <= `normal_limit`, by the addition formulas on k ln 2 + r."""
    r, k = reduce_by_ln2(a)
    up, down = power_of_two(k - 1), power_of_two(-1 - k)
    z = r * r
    odd, even = SINH(z), COSH(z)

    def advance(value: Expr, slope: Expr) -> Expr:
        step = slope * r
        return value + fma(z, fma(step, odd, value * even), step)

    return advance(up - down, up + down), advance(up + down, up - down)


def _half_exp(a: Expr) -> Expr:
    q, k = exp_parts(a)
    return ldexp(1 + q, k - 1)


@op(tf="Sinh", links_in_parts=True, **references("sinh"))
def sinh(x: Expr) -> Expr:
    """The hyperbolic sine."""
    a = abs(x)
    normal = sinh_cosh_normal(a)[0]
    return times_sign(beyond_normal(a, near=_half_exp, far=zero_or_infinity, otherwise=normal), x)


@op(tf="Cosh", links_in_parts=True, **references("cosh"))
def cosh(x: Expr) -> Expr:
    """The hyperbolic cosine."""
    a = abs(x)
    return beyond_normal(a, near=_half_exp, far=zero_or_infinity, otherwise=sinh_cosh_normal(a)[1])


@op(
    tf="Tanh",
    builtin="TANH",
    replaces_builtin=True,
    unroll={float32: 2},
    links_in_parts=True,
    **references("tanh"),
)
def tanh(x: Expr) -> Expr:
    """The hyperbolic tangent.

    The addition formula on k ln 2 / 2 + r, where the first part's tanh is (2^k - 1) / (2^k + 1).
    The slope is so small at large k that ln 2 needs no second part.
    """
    # In float32, a factor a little under 2 / ln 2 starts k = 2 where tanh passes 1/2. Below that,
    # an ULP is half as large, and k = 2 would break the bound.
    factor, unit = (2.73, 4) if x.dtype is float32 else (2 * LOG2_E, 8)
    # Counting in these units makes the factor large enough to be the limit too, so that every
    # constant has a register on AVX2.
    limit = factor * unit
    x = clamp(x, -limit, limit)
    n, k = round_product(x, limit, bias=x.dtype.bias - 1, unit=unit)
    r, half_scale = exact_fma(n, -math.log(2) / 2 / unit, x), power_of_two(k - 1)
    z, less = r * r, 0.5 - half_scale  # (1 - 2^k) / 2
    if x.dtype is float32:
        # tanh r = r / c takes a step fewer. From |x| = 1 on, c + r is exact, and so the limits are.
        c = fma(z, COTH(z), 1)
        return exact_fma(c + r, -less, r) / exact_fma(c + r, -less, c)
    # Adding 0 makes the correction to either zero -0, which keeps its sign.
    t, more = fma(fma(z, r, 0), TANH(z), r), 0.5 + half_scale
    return exact_fma(t, more, -less) / fma(t, -less, more)


def _square_limit(dtype: DType) -> float:
    return math.sqrt(dtype.largest) / 4


def _log_twice(x: Expr) -> Expr:
    return log(x) + math.log(2)


@op(tf="Asinh", typical=(-10, 10), **references("asinh", "arcsinh"))
def asinh(x: Expr) -> Expr:
    """The inverse hyperbolic sine.

    log(a + sqrt(1 + a^2)), with one Newton step's worth of correction to the root.
    """
    a = abs(x)
    root = sqrt(fma(a, a, 1))
    correction = fma(a, a, exact_fma(-root, root, 1)) * rough_reciprocal(root + root)
    is_huge = exceeds(x, limit=_square_limit(x.dtype))
    return times_sign(cold(is_huge, _log_twice, a, otherwise=log_of_sum(root, a, correction)), x)


def _acosh_outside(x: Expr) -> Expr:
    # The root makes this NaN below 1.
    return _log_twice(x) + 0 * sqrt(at_most(x, 1) - 1)


@op(tf="Acosh", typical=(1, 10), **references("acosh", "arccosh"))
def acosh(x: Expr) -> Expr:
    """The inverse hyperbolic cosine."""
    moderate = log_of_sum(x, sqrt(exact_fma(x, x, -1)))
    is_rare = outside(x, low=1, high=_square_limit(x.dtype))
    return cold(is_rare, _acosh_outside, x, otherwise=moderate)


def _atanh_near_one(a: Expr) -> Expr:
    return 0.5 * log((1 + a) / (1 - a))


@op(tf="Atanh", typical=(-1, 1), **references("atanh", "arctanh"))
def atanh(x: Expr) -> Expr:
    """The inverse hyperbolic tangent.

    Taking 2^k out of (1 + a) / (1 - a) leaves atanh a = k ln 2 / 2 + atanh s for a small s. The
    choice of k leans low, so that the two terms cancel little.
    """
    a = abs(x)
    k = rough_log2(1 + a, 1 - a, lean=0.3)
    scale = power_of_two(k)
    less, more = 1 - scale, 1 + scale
    s = exact_fma(a, more, less) / exact_fma(a, less, more)
    z = s * s
    moderate = fma(integer_to_float(k), math.log(2) / 2, fma(s * z, ATANH(z), s))
    is_rare = exceeds(x, limit=1 - 8 * x.dtype.epsilon)
    return times_sign(cold(is_rare, _atanh_near_one, a, otherwise=moderate), x)
