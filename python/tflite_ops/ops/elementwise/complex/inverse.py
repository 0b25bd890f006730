"""The logarithm, and the inverse trigonometric and hyperbolic functions."""

from __future__ import annotations

import math

from ....language.complex import Complex
from ....language.expr import Expr, constant, fma, select, sqrt
from ....language.primitives import (
    at_least,
    at_most,
    copysign,
    exact_fma,
    exceeds,
    is_finite,
    is_nan,
    power_of_two,
    split_exponent,
    times_sign,
    two_sum,
)
from ....language.trace import cold, shared
from .. import hyperbolic, inverse_trigonometric, logarithmic
from ..inverse_trigonometric import atan2
from ..logarithmic import SQRT_HALF, log_of_sum, log_reduced
from .algebraic import reciprocal_anywhere
from .common import choose, is_extreme_norm, is_infinite, norm, normalized, swapped, unless


def _reduced_norm(x: Expr, y: Expr, correction: Expr | None = None) -> tuple[Expr, Expr]:
    """f and k with x^2 + y^2 + correction = (1 + f) 2^k. The larger square is not rounded."""
    _, k = split_exponent(norm(x, y), low=SQRT_HALF)
    scale = power_of_two(-k)
    larger, smaller = at_least(abs(x), abs(y)), at_most(abs(x), abs(y))
    f = exact_fma(larger * scale, larger, -1)
    if correction is not None:
        f = fma(scale, correction, f)
    return fma(smaller * scale, smaller, f), k


@shared
def _log_modulus_anywhere(x: Expr, y: Expr) -> Expr:
    u, v, exponent = normalized(x, y)
    f, k = _reduced_norm(u, v)
    size = abs(u) + abs(v)
    value = select(size > 0, 0.5 * log_reduced(f, k + exponent + exponent), -1 / size)
    return select(is_infinite(x, y), math.inf, value)


def _log(x: Expr, y: Expr, correction: Expr | None = None) -> Complex:
    plain = 0.5 * log_reduced(*_reduced_norm(x, y, correction))
    real = cold(is_extreme_norm(norm(x, y)), _log_modulus_anywhere, x, y, otherwise=plain)
    return Complex(real, atan2(y, x))


@logarithmic.log.on_complex
def log(z: Complex) -> Complex:
    return _log(*z)


@logarithmic.log1p.on_complex
def _log1p(z: Complex) -> Complex:
    """log(1 + z), with what the sum loses put back into the square of the modulus."""
    x, lost = two_sum(z.real, 1)
    return _log(x, z.imag, (x + x) * lost)


def _is_far(x: Expr, y: Expr) -> Expr:
    """Whether 1 is nothing beside z^2. True for NaN."""
    return exceeds(abs(x) + abs(y), limit=1 / x.dtype.epsilon)


def _atanh_at_extremes(a: Expr, b: Expr) -> Complex:
    """1 / z + i pi/2 far out, and log(2 / b) / 2 + i pi/4 just above the pole at 1."""
    quarter_turn = constant(math.pi / 2, a.dtype)
    angle = select(is_nan(b) | (is_nan(a) & is_finite(b)), math.nan, quarter_turn)
    far = select(a == 0, a, reciprocal_anywhere(a, b)[0]), angle
    above_pole = (
        0.5 * (math.log(2) - _log_modulus_anywhere(b, 0)),
        select(b == 0, b, 0.5 * quarter_turn),
    )
    return choose(_is_far(a, b), far, above_pole)


@shared
def _atanh_first_quadrant(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    """Half the logarithm of (1 + z) / (1 - z), whose modulus squared is 1 + 4a / |1 - z|^2."""
    to_pole = norm(1 - a, b)
    real = 0.25 * log_of_sum(1, 4 * a / to_pole)
    imag = 0.5 * atan2(b + b, fma(-b, b, (1 - a) * (1 + a)))
    is_rare = _is_far(a, b) | (to_pole < a.dtype.epsilon**4)
    return unless(is_rare, _atanh_at_extremes, a, b, usually=(real, imag))


@hyperbolic.atanh.on_complex
def _atanh(z: Complex) -> Complex:
    real, imag = _atanh_first_quadrant(abs(z.real), abs(z.imag))
    return Complex(times_sign(real, z.real), times_sign(imag, z.imag))


@inverse_trigonometric.atan.on_complex
def _atan(z: Complex) -> Complex:
    return swapped(_atanh(swapped(z)))


def _arcsine_at_extremes(a: Expr, b: Expr, leg: Expr, height: Expr) -> Complex:
    """The leading terms far out, and beside the real axis, where b^2 would underflow."""
    slope = b / sqrt(abs((1 - a) * (1 + a)))
    beside_axis = choose(a < 1, (leg, slope), (slope * a, height))
    beside_axis = choose(a == 1, (sqrt(b), sqrt(b)), beside_axis)
    far = select(a == 0, 1, b), _log_modulus_anywhere(a, b) + math.log(2)
    return choose(_is_far(a, b), far, beside_axis)


@shared
def _arcsine_parts(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    """`leg` and `height` with asin(a + ib) = atan2(a, leg) + i height, for a, b >= 0.

    The mean distance m from z to 1 and -1 is cosh(height), and leg^2 = m^2 - a^2. Following Hull,
    Fairgrieve and Tang, m - 1 and m - a are written as sums of positive terms.
    """
    dtype, gap, square = a.dtype, abs(1 - a), b * b
    far_side, near_side = sqrt(norm(1 + a, b)), sqrt(norm(gap, b))
    far_excess = square / (far_side + (1 + a))
    near_sum = near_side + gap
    near_excess = square / at_least(near_sum, dtype.smallest_normal)
    above_one = 0.5 * (far_excess + select(a < 1, near_excess, near_sum))
    above_a = 0.5 * (far_excess + select(a < 1, near_sum, near_excess))
    leg = sqrt(above_a * fma(a, 2, above_a))
    height = log_of_sum(1, above_one + sqrt(above_one * (above_one + 2)))
    is_rare = _is_far(a, b) | ((b < dtype.epsilon**2) & (b > 0))
    return unless(is_rare, _arcsine_at_extremes, a, b, leg, height, usually=(leg, height))


@inverse_trigonometric.asin.on_complex
def _asin(z: Complex) -> Complex:
    leg, height = _arcsine_parts(abs(z.real), abs(z.imag))
    return Complex(atan2(z.real, leg), copysign(height, z.imag))


@inverse_trigonometric.acos.on_complex
def _acos(z: Complex) -> Complex:
    leg, height = _arcsine_parts(abs(z.real), abs(z.imag))
    return Complex(atan2(leg, z.real), -copysign(height, z.imag))


@hyperbolic.asinh.on_complex
def _asinh(z: Complex) -> Complex:
    return swapped(_asin(swapped(z)))


@hyperbolic.acosh.on_complex
def _acosh(z: Complex) -> Complex:
    angle, height = _acos(z)
    return Complex(abs(height), copysign(angle, z.imag))
