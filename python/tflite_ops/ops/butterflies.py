"""The arithmetic of the Fourier transforms. A lane never meets another, so none is shuffled.

`codegen/emit_butterflies.py` prints these for `kernels/fft/`, which has the loops around them.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction

from ..language.complex import Complex
from ..language.expr import Expr, fma, select, sqrt
from ..language.trace import function

RADICES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 16)
"""The lengths that get straight-line code. That of 1 only moves values."""

_PI = Fraction("3.14159265358979323846264338327950288419716939937510")


def pairs(parts: Sequence[Expr]) -> list[Complex]:
    return [Complex(*parts[k : k + 2]) for k in range(0, len(parts), 2)]


def parts_of(values: Iterable[Complex]) -> tuple[Expr, ...]:
    return tuple(part for z in values for part in z)


def _cos_sin(turns: Fraction) -> tuple[float, float]:
    """Correctly rounded, so that no build depends on its host's libm."""
    angle = 2 * _PI * (turns - round(turns))
    terms = [(-1) ** (k // 2) * angle**k / math.factorial(k) for k in range(40)]
    return float(sum(terms[::2])), float(sum(terms[1::2]))


def _sum_and_difference(a: Complex, b: Complex) -> tuple[Complex, Complex]:
    return Complex(a.real + b.real, a.imag + b.imag), Complex(a.real - b.real, a.imag - b.imag)


def _conjugate(z: Complex) -> Complex:
    return Complex(z.real, -z.imag)


def _times(z: Complex, real: Expr | float, imag: Expr | float) -> Complex:
    return Complex(fma(z.real, real, -(z.imag * imag)), fma(z.real, imag, z.imag * real))


def _turned(z: Complex, turns: Fraction) -> Complex:
    """z * exp(-2 pi i turns). Quarter turns cost nothing."""
    if (4 * turns).denominator > 1:
        return _times(z, *_cos_sin(-turns))
    for _ in range(int(4 * turns)):
        z = Complex(z.imag, -z.real)
    return z


def _odd_prime(x: Sequence[Complex]) -> list[Complex]:
    """Inputs j and n - j share a cosine and a sine, and so do outputs k and n - k."""
    n, half = len(x), range(1, (len(x) + 1) // 2)
    folded = [_sum_and_difference(x[j], x[n - j]) for j in half]
    y = [Complex(*(sum((s[part] for s, _ in folded), x[0][part]) for part in (0, 1)))] * n
    for k in half:
        even, odd = x[0], None
        for j, (s, d) in zip(half, folded, strict=True):
            cos, sin = _cos_sin(Fraction(j * k, n))
            even = Complex(fma(s.real, cos, even.real), fma(s.imag, cos, even.imag))
            odd = Complex(*(fma(d[p], sin, odd[p]) if odd else d[p] * sin for p in (0, 1)))
        assert odd
        y[k], y[n - k] = _sum_and_difference(even, _turned(odd, Fraction(1, 4)))
    return y


def _coprime(x: Sequence[Complex], a: int, b: int) -> list[Complex]:
    """Good and Thomas: by the Chinese remainder theorem, it is a plain a-by-b transform."""
    inner = [_transform([x[(i * b + j * a) % (a * b)] for i in range(a)]) for j in range(b)]
    outer = [_transform([each[k] for each in inner]) for k in range(a)]
    return [outer[k % a][k % b] for k in range(a * b)]


def _twiddled(x: Sequence[Complex], a: int, b: int) -> list[Complex]:
    """Cooley and Tukey: b transforms of length a, a turn of each result, and a of length b."""
    inner = [_transform(x[j::b]) for j in range(b)]
    outer = [
        _transform([_turned(inner[j][k], Fraction(j * k, a * b)) for j in range(b)])
        for k in range(a)
    ]
    return [outer[k % a][k // a] for k in range(a * b)]


def butterfly(x: Sequence[Complex]) -> list[Complex]:
    """The forward transform of a few values."""
    n = len(x)
    if n <= 2:
        return list(_sum_and_difference(*x) if n == 2 else x)
    b = max(each for each in range(1, math.isqrt(n) + 1) if n % each == 0)
    if b == 1:
        return _odd_prime(x)
    return (_coprime if math.gcd(n // b, b) == 1 else _twiddled)(x, n // b, b)


@function
def _butterfly_of_parts(*parts: Expr) -> tuple[Expr, ...]:
    return parts_of(butterfly(pairs(parts)))


def _transform(x: Sequence[Complex]) -> list[Complex]:
    """As one node, it is printed in one piece, which keeps few values alive."""
    return pairs(_butterfly_of_parts(*parts_of(x)))


def product(x: Sequence[Complex]) -> list[Complex]:
    z, w = x
    return [_times(z, *w)]


def untangle(x: Sequence[Complex]) -> list[Complex]:
    """Between twice the transform of 2n reals and that of the same memory as n complex numbers.

    It maps bins k and n - k of either to those of the other. The third value is
    -i exp(-pi i k / n) on the way to the real transform, and its conjugate on the way back.
    """
    front, back, turn = x
    even, odd = _sum_and_difference(front, _conjugate(back))
    front, back = _sum_and_difference(even, _times(odd, *turn))
    return [front, _conjugate(back)]


def power(real: Expr, imag: Expr) -> Expr:
    return fma(real, real, imag * imag)


def magnitude(real: Expr, imag: Expr, large: Expr, small: Expr) -> Expr:
    """Past the power of two `large`, or under its reciprocal `small`, squares need scaling."""
    size, up, down = abs(real) + abs(imag), large * large, small * small
    scale = select(size > large, down, select(size < small, up, 1))
    back = select(size > large, up, select(size < small, down, 1))
    return sqrt(power(real * scale, imag * scale)) * back
