"""e^x = 2^k e^r, with k the integer nearest x / ln 2, and what else follows from that split."""

from __future__ import annotations

import math
from collections.abc import Callable

from ...language.dtypes import FLOATS, WIDE_INTEGERS, DType, float32, float64
from ...language.expr import Expr, Operand, fma, select
from ...language.fitted import Constants, Polynomial, split
from ...language.primitives import (
    at_least,
    clamp,
    copysign,
    exceeds,
    ldexp,
    outside,
    power_of_two,
    round_product,
    scale_normal,
    times_power_of_two,
)
from ...language.trace import cold, function
from ..accuracy import references
from ..registry import op
from ..tuning import Shortcut

Formula = Callable[..., Expr]

LOG2_E = 1 / math.log(2)
HALF_LN2 = 0.3467
"""A bound on |r|, with room for the rounding of x / ln 2."""
_SATURATED = {float32: 110.0, float64: 755.0}
"""Past this |x|, even x e^-|x| has underflowed."""

LN2 = Constants(
    "ln2",
    # The first part is short enough that its product with any exponent is exact.
    lambda mp, dtype: split(mp, +mp.ln2, 16 if dtype is float32 else 41, 53),
)
EXP = Polynomial(
    "exp",
    lambda mp, r: mp.expm1(r) / r,
    weight=lambda mp, r: r / mp.exp(r),
    interval=(-HALF_LN2, HALF_LN2),
    degree={float32: 4, float64: 10},
)
EXPM1 = Polynomial(
    "expm1",
    lambda mp, r: (mp.expm1(r) - r) / r**2,
    weight=lambda mp, r: r**2 / mp.expm1(r),
    interval=(-HALF_LN2, HALF_LN2),
    degree={float32: 4, float64: 10},
)
COTH = Polynomial(
    "coth",
    lambda mp, z: (mp.sqrt(z) * mp.coth(mp.sqrt(z) / 2) - 2) / z,
    weight=lambda mp, z: z / 2,
    interval=(0, HALF_LN2**2),
    degree={float32: 1, float64: 4},
)


def normal_limit(dtype: DType) -> float:
    """Up to this |x|, both e^x and e^-x are normal numbers, with a binade to spare."""
    return (dtype.bias - 2.6) * math.log(2)


def reduce_by_ln2(x: Expr, low: Expr | None = None, *, bias: int = 0) -> tuple[Expr, Expr]:
    """r and the integer k with x + low = k ln 2 + r, for |x| up to twice `normal_limit`."""
    n, k = round_product(x, LOG2_E, bias=bias)
    return minus_ln2_times(x, n, low), k


def minus_ln2_times(x: Expr, n: Expr, low: Expr | None = None) -> Expr:
    """x + low - n ln 2, where that is small."""
    ln2_high, ln2_low = LN2[x.dtype]
    r = fma(n, -ln2_high, x)
    return fma(n, -ln2_low, r) if low is None else r + fma(n, -ln2_low, low)


def expm1_reduced(r: Expr) -> Expr:
    """e^r - 1 for |r| <= ln 2 / 2."""
    return fma(r * r, EXPM1(r), r)


def coth_reduced(r: Expr) -> Expr:
    """c = r coth(r / 2), so that e^r = (c + r) / (c - r).

    It is even, so it needs half the terms of e^r. That pays wherever a division follows anyway.
    """
    z = r * r
    return fma(z, COTH(z), 2)


def exp_parts(x: Expr, low: Expr | None = None) -> tuple[Expr, Expr]:
    """q and the integer k with e^(x + low) = (1 + q) 2^k, for any x.

    A huge x counts as twice `normal_limit`, which still overflows or underflows in `ldexp`. The
    small correction `low` must be finite even then.
    """
    limit = 2 * normal_limit(x.dtype)
    r, k = reduce_by_ln2(clamp(x, -limit, limit), low)
    return expm1_reduced(r), k


@function
def times_exp(factor: Expr, x: Expr, low: Expr | None = None) -> Expr:
    """factor * e^(x + low), which may be in range where e^x alone is not."""
    q, k = exp_parts(x, low)
    return ldexp(fma(factor, q, factor), k)


def beyond_normal(
    x: Expr, *arguments: Operand, near: Formula, far: Formula, otherwise: Expr
) -> Expr:
    """`otherwise` up to `normal_limit`. Past it, near(x, *arguments) and then far(x, *arguments).

    `near` has the narrow band where results overflow or fade through the subnormals. `far` gives
    only the limits and NaN, so it is cheap enough for data that is mostly out there, like a mask.
    """
    is_beyond = exceeds(x, limit=normal_limit(x.dtype))
    return cold(is_beyond, _near_or_far, x, *arguments, near=near, far=far, otherwise=otherwise)


def _near_or_far(x: Expr, *arguments: Expr, near: Formula, far: Formula) -> Expr:
    is_near = ~outside(abs(x), low=normal_limit(x.dtype), high=_SATURATED[x.dtype])
    return cold(is_near, near, x, *arguments, otherwise=far(x, *arguments))


def exp_anywhere(x: Expr) -> Expr:
    return times_exp(1, x)


def zero_or_infinity(x: Expr) -> Expr:
    """The limits of e^x."""
    return at_least(x, 0) * x.dtype.largest


def _exp_normal(x: Expr) -> tuple[Expr, Expr]:
    r, k = reduce_by_ln2(x)
    return scale_normal(fma(r, EXP(r), 1), k), exceeds(x, limit=normal_limit(x.dtype))


def _result_type(dtype: DType) -> DType:
    return float32 if dtype.is_integer else dtype


@op(
    tf="Exp",
    builtin="EXP",
    replaces_builtin=True,
    dtypes=(*FLOATS, *WIDE_INTEGERS),
    result=_result_type,
    typical=(-10, 10),
    shortcut=Shortcut(_exp_normal, (float32, float64)),
    **references("exp"),
)
def exp(x: Expr) -> Expr:
    """e^x. An integer input gives float32."""
    x = x.to(_result_type(x.dtype))
    dtype = x.dtype
    # 2^k is 2^(max(k, 0) - gap) times 2^(min(k, 0) + gap). At the lower clamp the second factor is
    # exactly 0, since a product that underflows is slow.
    gap = dtype.bias // 2 + 2
    bias = dtype.bias + gap
    r, k = reduce_by_ln2(clamp(x, -bias * math.log(2), _SATURATED[dtype]), bias=bias)
    exponent = (k + bias).view(dtype.unsigned) << dtype.mantissa_bits
    middle = bias << dtype.mantissa_bits
    second = select(exponent < middle, exponent, middle)
    first = exponent - second + dtype.bit_pattern(2.0**-gap)
    return fma(r, EXP(r), 1) * first.view(dtype) * second.view(dtype)


@exp.on_avx512
def _exp_by_scaling(x: Expr) -> Expr:
    x = clamp(x, -_SATURATED[float32], _SATURATED[float32])
    n, _ = round_product(x, LOG2_E)
    r = minus_ln2_times(x, n)
    return times_power_of_two(fma(r, EXP(r), 1), n)


def expm1_normal(x: Expr) -> Expr:
    """e^x - 1 = 2^k (e^r - 1) + (2^k - 1), for |x| up to `normal_limit`. Gives +0 for -0."""
    r, k = reduce_by_ln2(x, bias=x.dtype.bias)
    scale = power_of_two(k)
    return fma(scale, expm1_reduced(r), scale - 1)


@op(
    tf="Expm1",
    dtypes=(*FLOATS, *WIDE_INTEGERS),
    result=_result_type,
    **references("expm1"),
)
def expm1(x: Expr) -> Expr:
    """e^x - 1, accurate near 0. An integer input gives float32."""
    x = x.to(_result_type(x.dtype))
    return beyond_normal(
        x,
        near=lambda x: exp_anywhere(x) - 1,
        far=lambda x: zero_or_infinity(x) - 1,
        otherwise=copysign(expm1_normal(x), x),
    )
