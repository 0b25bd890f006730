"""Parts, arithmetic, the modulus and square roots."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from ....language.complex import Complex
from ....language.dtypes import COMPLEX, complex64, complex128, float32, float64
from ....language.expr import Expr, constant, select, sqrt
from ....language.primitives import copysign, is_finite, is_inf, is_nan, is_odd, ldexp
from ....language.trace import cold, shared
from ...definition import Op
from ...registry import op
from .. import arithmetic, power
from ..inverse_trigonometric import atan2
from .common import (
    bounded,
    choose,
    infinity_towards,
    is_extreme_norm,
    is_infinite,
    norm,
    normalized,
    rescaled,
    unless,
)


def _only_complex(**facts: Any) -> Callable[[Callable[..., Any]], Op]:
    def define(body: Callable[..., Any]) -> Op:
        defined = op(group="arithmetic", dtypes=COMPLEX, **facts)(body)
        defined.on_complex(body)
        return defined

    return define


_to_real = partial(_only_complex, result=lambda dtype: dtype.part)


@op(
    group="arithmetic",
    tf="Complex",
    dtypes=(float32, float64),
    result=lambda dtype: complex64 if dtype is float32 else complex128,
    max_ulp=0,
    ieee=lambda np, sp, x, y: np.stack([x, y], -1).view(np.result_type(x, 1j))[..., 0],
)
def complex_(real: Expr, imag: Expr) -> Complex:
    """The complex number with these parts."""
    return Complex(real, imag)


@_to_real(tf="Real", builtin="REAL", max_ulp=0, ieee=lambda np, sp, z: z.real)
def real(x: Complex) -> Expr:
    """The real part."""
    return x.real


@_to_real(tf="Imag", builtin="IMAG", max_ulp=0, ieee=lambda np, sp, z: z.imag)
def imag(x: Complex) -> Expr:
    """The imaginary part."""
    return x.imag


@_only_complex(tf="Conj", max_ulp=0, ieee=lambda np, sp, z: np.conj(z))
def conj(x: Complex) -> Complex:
    """The complex conjugate."""
    return Complex(x.real, -x.imag)


@_to_real(tf="Angle", exact=lambda mp, z: mp.arg(z), ieee=lambda np, sp, z: np.angle(z))
def angle(x: Complex) -> Expr:
    """The argument of a complex number, from -pi to pi."""
    return atan2(x.imag, x.real)


@arithmetic.neg.on_complex
def _neg(z: Complex) -> Complex:
    return Complex(-z.real, -z.imag)


@arithmetic.add.on_complex
def _add(z: Complex, w: Complex) -> Complex:
    return Complex(z.real + w.real, z.imag + w.imag)


@arithmetic.subtract.on_complex
def _subtract(z: Complex, w: Complex) -> Complex:
    return Complex(z.real - w.real, z.imag - w.imag)


def _product(a: Expr, b: Expr, c: Expr, d: Expr) -> Complex:
    """Not fused, so that it commutes and z conj(z) is real."""
    return Complex(a * c - b * d, a * d + b * c)


def _multiply_anywhere(a: Expr, b: Expr, c: Expr, d: Expr) -> Complex:
    """An infinity times anything but zero is an infinity, for which a NaN part counts as zero."""
    (p, q, j), (r, s, k) = normalized(a, b), normalized(c, d)
    direction = _product(*(select(is_nan(x), 0, x) for x in (*bounded(a, b), *bounded(c, d))))
    finite = rescaled(*_product(p, q, r, s), j + k)
    whole = choose(is_infinite(a, b) | is_infinite(c, d), infinity_towards(*direction), finite)
    # Normalizing can flush a much smaller part, so a part that did not overflow stays.
    plain = _product(a, b, c, d)
    return Complex(*(select(is_finite(x), x, y) for x, y in zip(plain, whole, strict=True)))


@arithmetic.multiply.on_complex
def _multiply(z: Complex, w: Complex) -> Complex:
    plain = _product(*z, *w)
    return unless(~is_finite(plain.real + plain.imag), _multiply_anywhere, *z, *w, usually=plain)


@arithmetic.square.on_complex
def _square(z: Complex) -> Complex:
    return _multiply(z, z)


def _quotient(a: Expr, b: Expr, c: Expr, d: Expr) -> Complex:
    # Rounded like the numerator, so that z / z is 1.
    divisor = c * c + d * d
    return Complex(*(part / divisor for part in _product(a, b, c, -d)))


def _divide_anywhere(a: Expr, b: Expr, c: Expr, d: Expr) -> Complex:
    (p, q, j), (r, s, k) = normalized(a, b), normalized(c, d)
    unit = _quotient(p, q, r, s)
    result = choose(
        is_infinite(a, b), infinity_towards(*_product(p, q, c, -d)), rescaled(*unit, j - k)
    )
    vanishing = select(is_infinite(a, b), constant(math.nan, a.dtype), 0)
    result = choose(is_infinite(c, d), (unit.real * vanishing, unit.imag * vanishing), result)
    infinity = copysign(math.inf, c)
    return choose((c == 0) & (d == 0), (a * infinity, b * infinity), result)


@arithmetic.divide.on_complex
def _divide(z: Complex, w: Complex) -> Complex:
    is_zero = abs(z.real) + abs(z.imag) == 0
    is_rare = (is_extreme_norm(norm(*z)) & ~is_zero) | is_extreme_norm(norm(*w))
    return unless(is_rare, _divide_anywhere, *z, *w, usually=_quotient(*z, *w))


@arithmetic.divide_no_nan.on_complex
def _divide_no_nan(z: Complex, w: Complex) -> Complex:
    is_zero = (w.real == 0) & (w.imag == 0)
    quotient = _divide(z, Complex(select(is_zero, 1, w.real), w.imag))
    return Complex(*(select(is_zero, 0, part) for part in quotient))


@shared
def reciprocal_anywhere(x: Expr, y: Expr) -> tuple[Expr, Expr]:
    u, v, k = normalized(x, y)
    square = norm(u, v)
    result = choose(is_infinite(x, y), (u * 0, v * -0.0), rescaled(u / square, -v / square, -k))
    return choose(square == 0, (copysign(math.inf, x), -y), result)


@arithmetic.reciprocal.on_complex
def _reciprocal(z: Complex) -> Complex:
    square = norm(*z)
    plain = z.real / square, -z.imag / square
    return unless(is_extreme_norm(square), reciprocal_anywhere, *z, usually=plain)


def _modulus_anywhere(x: Expr, y: Expr) -> Expr:
    u, v, k = normalized(x, y)
    return select(is_infinite(x, y), math.inf, ldexp(sqrt(norm(u, v)), k))


@arithmetic.abs_.on_complex
def _modulus(z: Complex) -> Expr:
    square = norm(*z)
    return cold(is_extreme_norm(square), _modulus_anywhere, *z, otherwise=sqrt(square))


def _direction(x: Expr, y: Expr) -> Complex:
    modulus = sqrt(norm(x, y))
    return Complex(x / modulus, y / modulus)


def _sign_anywhere(x: Expr, y: Expr) -> Complex:
    unit = _direction(*normalized(x, y)[:2])
    is_zero, has_nan = (x == 0) & (y == 0), is_nan(x) | is_nan(y)
    return Complex(*(select(is_zero, 0, select(has_nan, math.nan, part)) for part in unit))


@arithmetic.sign.on_complex
def _sign(z: Complex) -> Complex:
    return unless(is_extreme_norm(norm(*z)), _sign_anywhere, *z, usually=_direction(*z))


def _larger_root_part(x: Expr, y: Expr) -> Expr:
    return sqrt(0.5 * (sqrt(norm(x, y)) + abs(x)))


def _root_from(larger: Expr, x: Expr, y: Expr) -> Complex:
    """The parts of the root multiply to y / 2, which gives the smaller without cancellation."""
    smaller = y / (larger + larger)
    return choose(x < 0, (abs(smaller), copysign(larger, y)), (larger, smaller))


@shared
def _sqrt_anywhere(x: Expr, y: Expr) -> tuple[Expr, Expr]:
    u, v, k = normalized(x, y)
    larger = ldexp(_larger_root_part(*choose(is_odd(k), (u + u, v + v), (u, v))), k >> 1)
    larger = select(is_infinite(x, y), math.inf, larger)
    return choose(is_inf(y) | (larger == 0), (larger, y), _root_from(larger, x, y))


@arithmetic.sqrt.on_complex
def _sqrt(z: Complex) -> Complex:
    plain = _root_from(_larger_root_part(*z), *z)
    return unless(is_extreme_norm(norm(*z)), _sqrt_anywhere, *z, usually=plain)


def _rsqrt_anywhere(x: Expr, y: Expr) -> tuple[Expr, Expr]:
    return reciprocal_anywhere(*_sqrt_anywhere(x, y))


@power.rsqrt.on_complex
def _rsqrt(z: Complex) -> Complex:
    """conj(sqrt z) / |z|."""
    root, square = _root_from(_larger_root_part(*z), *z), norm(*z)
    inverse = 1 / sqrt(square)
    plain = root.real * inverse, -root.imag * inverse
    return unless(is_extreme_norm(square), _rsqrt_anywhere, *z, usually=plain)
