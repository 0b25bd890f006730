"""z^w = e^(w log z). The exponential magnifies the error of the product, so that needs more digits:
complex64 works in float64, and complex128 in pairs of float64.
"""

from __future__ import annotations

from ....language.complex import Complex
from ....language.dtypes import float64
from ....language.expr import Expr, constant, fma, lookup, select
from ....language.fitted import Constants, horner, split
from ....language.primitives import (
    at_least,
    at_most,
    clamp,
    exact_fma,
    fast_two_sum,
    is_finite,
    is_negative,
    round_product,
    times_sign,
    two_product,
    two_sum,
)
from ....language.trace import cold, shared
from .. import power
from ..angle_reduction import PI
from ..logarithmic import log_two_part
from . import inverse, periodic
from .common import choose, normalized

Pair = tuple[Expr, Expr]
"""A rounded value, and what rounding lost."""

_STEPS = 16
ARCTANGENTS = Constants(
    "arctangents",
    lambda mp, dtype: [
        part for step in range(2 * _STEPS) for part in split(mp, mp.atan2(step, _STEPS), 53, 53)
    ],
    dtypes=(float64,),
)
# Taylor's series of (atan d - d) / d^3, which is short for |d| <= 1/32.
_ATAN_SERIES = [(-1) ** n / (2 * n + 1) for n in range(1, 7)]


def _sum(a: Pair, b: Pair) -> Pair:
    high, low = two_sum(a[0], b[0])
    return two_sum(high, low + (a[1] + b[1]))


def _times(factor: Expr, a: Pair) -> Pair:
    high, low = two_product(factor, a[0])
    return high, fma(factor, a[1], low)


def _angle(x: Expr, y: Expr) -> Pair:
    """Turns the point back by the tabulated angle that is nearest, which leaves a small one."""
    run, rise = at_least(abs(x), abs(y)), at_most(abs(x), abs(y))
    n, step = round_product(rise / run, _STEPS)
    slope, zero = n / _STEPS, constant(0, float64)
    top = _sum((rise, zero), two_product(-slope, run))
    bottom = _sum((run, zero), two_product(slope, rise))
    d = top[0] / bottom[0]
    d_low = (fma(-d, bottom[1], exact_fma(-d, bottom[0], top[0])) + top[1]) / bottom[0]
    square = d * d
    rest = fast_two_sum(d, fma(d * square, horner(square, _ATAN_SERIES), d_low))
    table = ARCTANGENTS[float64]
    angle = _sum((lookup(table[::2], step, float64), lookup(table[1::2], step, float64)), rest)
    for is_reflected, turns in ((abs(y) > abs(x), 0.5), (is_negative(x), 1)):
        high, low = (constant(turns * part, float64) for part in PI[float64][:2])
        angle = choose(is_reflected, _sum((high, low), (-angle[0], -angle[1])), angle)
    return times_sign(angle[0], y), times_sign(angle[1], y)


def _log_modulus(x: Expr, y: Expr, exponent: Expr) -> Pair:
    square, square_low = _sum(two_product(x, x), two_product(y, y))
    high, low = log_two_part(square, exponent + exponent)
    return two_sum(0.5 * high, 0.5 * (low + square_low / square))


def _plain_exponent(x: Expr, y: Expr, c: Expr, d: Expr) -> Complex:
    """(c + id) log(x + iy), where zero times anything is zero: 0^2, inf^2 and z^0 need that."""

    def times(a: Expr, b: Expr) -> Expr:
        return select((a == 0) | (b == 0), 0, a * b)

    length, angle = inverse.log(Complex(x, y))
    return Complex(times(c, length) - times(d, angle), times(c, angle) + times(d, length))


@shared
def _exp(x: Expr, y: Expr) -> Pair:
    return periodic.exp(Complex(x, y))


@power.pow_.on_complex
def _pow(z: Complex, w: Complex) -> Complex:
    dtype, (c, d) = z.real.dtype, w
    if dtype is not float64:
        wide = _exp(*_plain_exponent(*(part.to(float64) for part in (*z, *w))))
        return Complex(*(part.to(dtype) for part in wide))
    u, v, k = normalized(*z)
    length, angle = _log_modulus(u, v, k), _angle(u, v)
    # Scaled down, the products cannot overflow, and so cannot turn into inf - inf.
    scale = select(abs(c) + abs(d) > 2.0**960, constant(2.0**64, dtype), 1)
    c, d = c / scale, d / scale
    x, x_low = (part * scale for part in _sum(_times(c, length), _times(-d, angle)))
    y, y_low = (part * scale for part in _sum(_times(c, angle), _times(d, length)))
    is_ordinary = is_finite(z.real) & is_finite(z.imag) & is_finite(c + d) & is_finite(angle[0])
    y = clamp(y, -dtype.largest, dtype.largest)
    real, imag = _exp(*cold(~is_ordinary, _plain_exponent, *z, *w, otherwise=(x, y)))
    # To first order, e^low = 1 + low. Where it is larger, the result has no digits left to keep.
    x_low, y_low = (clamp(part, -(2.0**-27), 2.0**-27) for part in (x_low, y_low))
    fine = real + fma(real, x_low, -imag * y_low), imag + fma(imag, x_low, real * y_low)
    return choose(is_ordinary & is_finite(real) & is_finite(imag), fine, (real, imag))
