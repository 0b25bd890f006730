"""log x = k ln 2 + log(1 + f), with x = 2^k (1 + f) and 1 + f between sqrt(1/2) and sqrt(2)."""

from __future__ import annotations

import math
from typing import Any

from ...language.dtypes import float32, float64
from ...language.expr import Expr, fma, lookup, select
from ...language.fitted import Constants, Polynomial, split
from ...language.primitives import (
    add_multiple,
    copysign,
    exact_fma,
    exponent,
    fast_two_sum,
    integer_to_float,
    outside,
    power_of_two,
    round_product,
    significand,
    split_exponent,
    split_subnormal,
    two_product,
)
from ...language.trace import cold, function
from ..accuracy import references
from ..registry import op
from .exponential import LN2

SQRT_HALF = math.sqrt(0.5)
_LARGEST_RATIO_SQUARED = 0.02944
# From 1 to 2. With both ends, a table then fills one register of AVX-512.
_STEPS = 15
_INVERSES_TRIED = 256

LOG1P = Polynomial(
    "log1p",
    lambda mp, f: (mp.log1p(f) - f) / f**2,
    weight=lambda mp, f: f**2 / mp.log1p(f),
    interval=(SQRT_HALF - 1, 2 * SQRT_HALF - 1),
    degree={float32: 7},
)
ATANH = Polynomial(
    "log_atanh",
    lambda mp, z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
    weight=lambda mp, z: z / 2,
    interval=(0, _LARGEST_RATIO_SQUARED),
    degree={float64: 6},
)
ATANH_AFTER_CUBE = Polynomial(
    "log_atanh_after_cube",
    lambda mp, z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
    weight=lambda mp, z: z**2 / 2,
    interval=(0, _LARGEST_RATIO_SQUARED),
    degree={float32: 2, float64: 7},
)
TWO_THIRDS = Constants(
    "two_thirds", lambda mp, dtype: split(mp, mp.mpf(2) / 3, dtype.mantissa_bits + 1, 53)
)


def _log_step(mp: Any, step: int) -> tuple[Any, Any]:
    """c and -log c. Just under 1 the latter cancels against ln 2, so it has to be almost exact."""
    rounded_ln2 = mp.mpf(float32.nearest(math.log(2)))

    def row(c: float) -> tuple[Any, Any]:
        return c, -mp.log(c) if 2 * step < 3 * _STEPS else rounded_ln2 - mp.log(2 * c)

    middle = float32.nearest(_STEPS / step)
    rows = (row(middle - k * float32.epsilon / 2) for k in range(_INVERSES_TRIED))
    return min(rows, key=lambda each: abs(float32.nearest(float(each[1])) - each[1]))


LOG_STEPS = Constants(
    "log_steps",
    lambda mp, _: [
        number
        for step in sorted(range(_STEPS, 2 * _STEPS + 1), key=lambda step: step % (_STEPS + 1))
        for number in _log_step(mp, step)
    ],
    dtypes=(float32,),
)
LOG1P_STEP = Polynomial(
    "log1p_step",
    lambda mp, r: (mp.log1p(r) - r) / r**2,
    weight=lambda mp, r: r,
    interval=(-0.5 / _STEPS, 0.5 / _STEPS),
    degree={float32: 2},
)


def _log1p_reduced(f: Expr) -> Expr:
    """log(1 + f).

    In float64 a polynomial in f would be three times as long as one in s = f / (2 + f), where
    log(1 + f) = 2 atanh s = f - s (f - s^2 P(s^2)).
    """
    if f.dtype is float32:
        return fma(f * f, LOG1P(f), f)
    s = f / (2 + f)
    z = s * s
    return fma(s, fma(z, ATANH(z), -f), f)


def log_reduced(f: Expr, k: Expr) -> Expr:
    """k ln 2 + log(1 + f), for an integer k."""
    return fma(integer_to_float(k), math.log(2), _log1p_reduced(f))


def log_normal(x: Expr) -> Expr:
    """log x for a positive normal x."""
    mantissa, k = split_exponent(x, low=SQRT_HALF)
    return add_multiple(_log1p_reduced(mantissa - 1), k, step=math.log(2))


def log_of_sum(base: Expr | float, addend: Expr, correction: Expr | None = None) -> Expr:
    """log(base + addend + correction) without rounding the sum, so it is accurate near 1.

    `base` is at least 1, and the sum is a normal number whose reciprocal is one too.
    """
    _, k = split_exponent(base + addend, low=SQRT_HALF)
    scale = power_of_two(-k)
    rest = fma(scale, base, -1)
    if correction is not None:
        rest = fma(scale, correction, rest)
    return log_reduced(fma(scale, addend, rest), k)


def log_anywhere(x: Expr) -> Expr:
    mantissa, k = split_subnormal(x, low=SQRT_HALF)
    special = select(x == 0, -math.inf, select(x > 0, x, math.nan))
    return select((x > 0) & (x < math.inf), log_reduced(mantissa - 1, k), special)


@op(tf="Log", builtin="LOG", replaces_builtin=True, typical=(0.01, 100), **references("log"))
def log(x: Expr) -> Expr:
    """The natural logarithm."""
    is_rare = outside(x, low=x.dtype.smallest_normal, high=x.dtype.largest)
    return cold(is_rare, log_anywhere, x, otherwise=log_normal(x))


@log.on_avx512
def _log_by_table(x: Expr) -> Expr:
    """k ln 2 - log c + log(1 + r), with x = 2^k m, a tabulated c near 1 / m, and r = c m - 1."""
    m = significand(x)
    _, step = round_product(m, _STEPS)
    table = LOG_STEPS[float32]
    inverse, logarithm = (lookup(table[column::2], step, float32) for column in range(2))
    r = fma(m, inverse, -1)
    return fma(r, fma(r, LOG1P_STEP(r), 1), fma(exponent(x), math.log(2), logarithm))


@op(tf="Log1p", typical=(-0.9, 10), **references("log1p"))
def log1p(x: Expr) -> Expr:
    """log(1 + x), accurate near 0."""
    is_rare = outside(1 + x, low=x.dtype.smallest_normal, high=x.dtype.largest / 8)
    return cold(is_rare, log_anywhere, 1 + x, otherwise=copysign(log_of_sum(1, x), x))


@function
def log_two_part(x: Expr, exponent: Expr | None = None) -> tuple[Expr, Expr]:
    """log(x 2^exponent) as a rounded value and a correction, for a positive normal x.

    The sum has about 10 bits more than the type. With s = (m - 1) / (m + 1) for the mantissa m,
    log m = 2 s + 2/3 s^3 + s^5 P(s^2), and the first two terms are carried in two parts.
    """
    mantissa, k = split_exponent(x, low=SQRT_HALF)
    n = integer_to_float(k if exponent is None else k + exponent)
    f = mantissa - 1
    inverse = 1 / (2 + f)
    s = f * inverse
    s_low = exact_fma(-s, f, fma(s, -2, f)) * inverse
    z, z_low = two_product(s, s)
    cube, cube_low = two_product(z, s)
    third, third_low = TWO_THIRDS[x.dtype]
    term, low = two_product(cube, third)
    low = fma(fma(z_low, s, cube_low), third, low)
    low = fma(cube, fma(z, ATANH_AFTER_CUBE(z), third_low), low)
    # The derivative of 2 atanh s carries s_low.
    low = fma(s_low, fma(z, 2, 2), low)
    ln2_high, ln2_low = LN2[x.dtype]
    high, first_error = fast_two_sum(n * ln2_high, s + s)
    high, second_error = fast_two_sum(high, term)
    return fast_two_sum(high, fma(n, ln2_low, low + (first_error + second_error)))


@op(
    tf="Xlogy",
    exact=lambda mp, x, y: x * mp.log(y) if x else mp.zero,
    ieee=lambda np, sp, x, y: np.where(x == 0, 0, x * np.log(y)),
    typical=[(0, 1), (0.01, 100)],
)
def xlogy(x: Expr, y: Expr) -> Expr:
    """x log y, or 0 where x is 0."""
    return select(x == 0, 0, x * log(y))


@op(
    tf="Xlog1py",
    exact=lambda mp, x, y: x * mp.log1p(y) if x else mp.zero,
    ieee=lambda np, sp, x, y: np.where(x == 0, 0, x * np.log1p(y)),
    typical=[(0, 1), (-0.9, 10)],
)
def xlog1py(x: Expr, y: Expr) -> Expr:
    """x log(1 + y), or 0 where x is 0."""
    return select(x == 0, 0, x * log1p(y))
