"""x = k pi/2 + r with |r| <= pi/4, accurate for every finite x."""

from __future__ import annotations

import math
from typing import Any

from ...language.dtypes import DType, float32, float64
from ...language.expr import Expr, fma, lookup, select
from ...language.fitted import Constants
from ...language.primitives import (
    exact_fma,
    exceeds,
    is_finite,
    power_of_two,
    round_even,
    round_product,
    split_exponent,
    two_product,
    two_sum,
)
from ...language.trace import cold, function

MODERATE = {float32: 2.0**17, float64: 2.0**30}
"""Up to here, three parts of pi are enough."""


def _parts_of_pi(mp: Any, dtype: DType) -> list[Any]:
    """Rounded down, all are positive, so subtracting 0 times them leaves -0 as it is."""
    parts: list[Any] = []
    for _ in range(3):
        parts.append(mp.fsub(+mp.pi, mp.fsum(parts), prec=dtype.mantissa_bits + 1, rounding="d"))
    return parts


PI = Constants("pi", _parts_of_pi)

_ROW_SHIFT = 4
# A row of the table serves 2^_ROW_SHIFT exponents.
_ROWS = {float32: 8, float64: 64}
# The bit after which each column ends. For float32, products with the first two are exact.
_COLUMN_ENDS = {float32: (27, 56, 108), float64: (51, 104, 157, 210)}


def _turn_digits(mp: Any, dtype: DType) -> list[Any]:
    """Column by column, the digits of 2^e 2/pi mod 4, where 2^e is each row's smallest ULP."""
    with mp.workprec(1400):
        rests = [
            mp.ldexp(2 / mp.pi, (row << _ROW_SHIFT) - dtype.mantissa_bits) % 4
            for row in range(_ROWS[dtype])
        ]
        digits = []
        for end in _COLUMN_ENDS[dtype]:
            column = [mp.ldexp(mp.floor(mp.ldexp(rest, end)), -end) for rest in rests]
            rests = [rest - part for rest, part in zip(rests, column, strict=True)]
            digits += column
        return digits


_TURN_DIGITS = {
    float32: Constants(
        "turn_digits_32", lambda mp, _: _turn_digits(mp, float32), dtypes=(float64,)
    ),
    float64: Constants(
        "turn_digits_64", lambda mp, _: _turn_digits(mp, float64), dtypes=(float64,)
    ),
}


def subtract_pi_times(x: Expr, n: Expr, *, unit: float = 1) -> Expr:
    """x - n unit pi for a moderate x, where `unit` is a power of two."""
    for part in PI[x.dtype]:
        x = exact_fma(n, -unit * part, x)
    return x


def is_huge(x: Expr) -> Expr:
    return exceeds(x, limit=MODERATE[x.dtype])


def _mod4(x: Expr) -> Expr:
    return fma(round_even(x * 0.25), -4, x)


@function
def reduce_huge_angle(x: Expr) -> tuple[Expr, Expr]:
    """r and k, for |x| >= 1, by Payne and Hanek's method in float64 arithmetic.

    Write x = m 2^e for an integer m. The digits of 2^e 2/pi worth 4 or more only add whole turns,
    so a table holds the rest, and each partial product is again taken mod 4 before they are summed.
    """
    dtype, wide = x.dtype, x.to(float64)
    row = (split_exponent(abs(wide))[1].view(float64.unsigned) >> _ROW_SHIFT).bits
    m = wide * power_of_two(-(row << _ROW_SHIFT)) / dtype.epsilon
    digits, rows = _TURN_DIGITS[dtype][float64], _ROWS[dtype]
    c = [lookup(digits[i : i + rows], row, float64) for i in range(0, len(digits), rows)]
    pi_high, pi_low, _ = PI[float64]
    if dtype is float32:
        first, second = _mod4(m * c[0]), _mod4(m * c[1])
        n, k = round_product(first + second, 1)
        r = fma(m, c[2], (first - n) + second) * (pi_high / 2)
    else:
        (h0, l0), (h1, l1), (h2, l2) = (two_product(m, part) for part in c[:3])
        head, head_error = two_sum(_mod4(_mod4(h0) + _mod4(l0)), _mod4(h1))
        n, k = round_product(head, 1)
        middle, middle_error = two_sum(l1, h2)
        turn, first_error = two_sum(head - n, middle)
        turn, second_error = two_sum(turn, head_error)
        tail = (first_error + second_error) + (middle_error + fma(m, c[3], l2))
        r = exact_fma(turn, pi_high / 2, fma(turn, pi_low / 2, tail * (pi_high / 2)))
    return select(is_finite(x), r.to(dtype), math.nan), k.to(dtype.signed)


@function
def reduce_angle(x: Expr) -> tuple[Expr, Expr]:
    """r and the integer k, of which only the last two bits count. r is NaN unless x is finite."""
    n, k = round_product(x, 2 / math.pi)
    moderate = subtract_pi_times(x, n, unit=0.5), k
    return cold(is_huge(x), reduce_huge_angle, x, otherwise=moderate)
