"""e^z = e^x (cos y + i sin y), and the functions made of it."""

from __future__ import annotations

import math

from ....language.complex import Complex
from ....language.expr import Expr, constant, fma, select
from ....language.primitives import (
    clamp,
    copysign,
    exceeds,
    is_finite,
    is_inf,
    is_nan,
    ldexp,
    power_of_two,
    times_sign,
)
from ....language.trace import shared
from .. import activations, exponential, hyperbolic, trigonometric
from ..angle_reduction import reduce_angle
from ..exponential import expm1_reduced, normal_limit, reduce_by_ln2, times_exp
from ..hyperbolic import sinh_cosh_normal
from ..trigonometric import COS, sincos, sincos_reduced
from .common import choose, swapped, unless


def _is_large(x: Expr) -> Expr:
    return exceeds(x, limit=normal_limit(x.dtype))


@shared
def _polar_anywhere(x: Expr, cosine: Expr, sine: Expr, factor: Expr) -> tuple[Expr, Expr]:
    """factor e^x (cosine + i sine). A subnormal sine stays in range well after e^x overflows."""
    limit = 2.35 * normal_limit(x.dtype)
    r, k = reduce_by_ln2(clamp(x, -limit, limit))
    first = power_of_two(k >> 2) * factor
    mantissa = 1 + expm1_reduced(r)
    real, imag = (ldexp(part * first * mantissa, k - (k >> 2)) for part in (cosine, sine))
    # An infinite x settles the modulus even where there is no angle.
    limits = select(x > 0, x, 0), select(x > 0, sine, 0)
    return choose(is_inf(x) & is_nan(sine), limits, (real, select(sine == 0, sine, imag)))


def _exp_and_expm1(x: Expr) -> tuple[Expr, Expr]:
    r, k = reduce_by_ln2(x)
    scale, q = power_of_two(k), expm1_reduced(r)
    return fma(scale, q, scale), fma(scale, q, scale - 1)


def _unless_large(x: Expr, cosine: Expr, sine: Expr, factor: float, usually: Complex) -> Complex:
    scale = constant(factor, x.dtype)
    return unless(_is_large(x), _polar_anywhere, x, cosine, sine, scale, usually=usually)


@exponential.exp.on_complex
def exp(z: Complex) -> Complex:
    sine, cosine = sincos(z.imag)
    size, _ = _exp_and_expm1(z.real)
    return _unless_large(z.real, cosine, sine, 1, Complex(size * cosine, size * sine))


def _sincos_with_gap(y: Expr, *, target: int) -> tuple[Expr, Expr, Expr]:
    """sin y, cos y, and cos y - target without cancellation, for a target of 1 or -1."""
    r, k = reduce_angle(abs(y))
    sine, cosine = sincos_reduced(r, k)
    z = r * r
    gap = select((k & 3) == 1 - target, target * z * COS(z), cosine - target)
    return times_sign(sine, y), cosine, gap


@exponential.expm1.on_complex
def _expm1(z: Complex) -> Complex:
    """e^x cos y - 1 = (e^x - 1) cos y + (cos y - 1), for where that cancels."""
    x = z.real
    sine, cosine, gap = _sincos_with_gap(z.imag, target=1)
    size, less_one = _exp_and_expm1(x)
    whole = _unless_large(x, cosine, sine, 1, Complex(size * cosine, size * sine))
    small = fma(copysign(less_one, x), cosine, gap)
    return Complex(select(abs(x) < 1, small, whole.real - 1), whole.imag)


@activations.sigmoid.on_complex
def _sigmoid(z: Complex) -> Complex:
    """With e = e^-|x|, |1 + e^-z|^2 is (1 - e)^2 + 2 e (1 + cos y) on the right, and never cancels.

    On the left, multiplying through by e^z gives the same denominator.
    """
    x = z.real
    sine, cosine, gap = _sincos_with_gap(z.imag, target=-1)
    e, less_one = _exp_and_expm1(-abs(x))
    real = select(x < 0, e * (gap + less_one), fma(e, gap, -less_one))
    divisor = fma(less_one, less_one, (e + e) * gap)
    result = _unless_large(-abs(x), cosine, sine, 1, Complex(real / divisor, e * sine / divisor))
    return Complex(select(x > normal_limit(x.dtype), 1 - result.real, result.real), result.imag)


def _times_unless_zero(factor: Expr, wave: Expr) -> Expr:
    """A zero factor wins over the sine or cosine of an angle that is not finite."""
    return select((factor == 0) & is_nan(wave), factor, factor * wave)


@hyperbolic.sinh.on_complex
def _sinh(z: Complex) -> Complex:
    """sinh x cos y + i cosh x sin y."""
    a, (sine, cosine) = abs(z.real), sincos(z.imag)
    odd, even = sinh_cosh_normal(a)
    plain = Complex(_times_unless_zero(odd, cosine), even * sine)
    result = _unless_large(a, cosine, sine, 0.5, plain)
    return Complex(times_sign(result.real, z.real), result.imag)


@hyperbolic.cosh.on_complex
def _cosh(z: Complex) -> Complex:
    """cosh x cos y + i sinh x sin y."""
    a, (sine, cosine) = abs(z.real), sincos(z.imag)
    odd, even = sinh_cosh_normal(a)
    plain = Complex(even * cosine, _times_unless_zero(odd, sine))
    result = _unless_large(a, cosine, sine, 0.5, plain)
    return Complex(result.real, times_sign(result.imag, z.real))


def _tanh_far_out(a: Expr, cosine: Expr, sine: Expr) -> Complex:
    """1 + 4i sin y cos y e^(-2a), for a large a; and where a or y is not finite."""
    has_limit = is_inf(a) | is_finite(a + sine)
    real = select(a == 0, a, select(has_limit, constant(1, a.dtype), math.nan))
    wave = select(is_inf(a) & is_nan(sine), 0, 4 * sine * cosine)
    return Complex(real, select(wave == 0, wave, times_exp(wave, -2 * a)))


@hyperbolic.tanh.on_complex
def _tanh(z: Complex) -> Complex:
    """(sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), in which nothing cancels."""
    a, (sine, cosine) = abs(z.real), sincos(z.imag)
    odd, even = sinh_cosh_normal(a)
    divisor = fma(odd, odd, cosine * cosine)
    plain = odd * even / divisor, sine * cosine / divisor
    result = unless(_is_large(a + a) | is_nan(sine), _tanh_far_out, a, cosine, sine, usually=plain)
    return Complex(times_sign(result.real, z.real), result.imag)


@trigonometric.sin.on_complex
def _sin(z: Complex) -> Complex:
    return swapped(_sinh(swapped(z)))


@trigonometric.cos.on_complex
def _cos(z: Complex) -> Complex:
    return _cosh(Complex(-z.imag, z.real))


@trigonometric.tan.on_complex
def _tan(z: Complex) -> Complex:
    return swapped(_tanh(swapped(z)))
