"""Steps that several complex definitions share."""

from __future__ import annotations

import math
from collections.abc import Callable

from ....language.complex import Complex
from ....language.expr import Expr, fma, select
from ....language.primitives import (
    at_least,
    copysign,
    is_finite,
    is_inf,
    ldexp,
    outside,
    split_subnormal,
)
from ....language.trace import cold, shared


def unless(
    is_rare: Expr, body: Callable[..., tuple[Expr, Expr]], *parts: Expr, usually: tuple[Expr, Expr]
) -> Complex:
    return Complex(*cold(is_rare, body, *parts, otherwise=usually))


def choose(condition: Expr, if_true: tuple[Expr, Expr], if_false: tuple[Expr, Expr]) -> Complex:
    return Complex(*(select(condition, a, b) for a, b in zip(if_true, if_false, strict=True)))


def swapped(z: Complex) -> Complex:
    """i conj(z). Around an odd f that is real on the real axis, it gives f(iz) / i."""
    return Complex(z.imag, z.real)


def is_infinite(x: Expr, y: Expr) -> Expr:
    """One infinite part makes an infinity, even beside a NaN."""
    return is_inf(x) | is_inf(y)


def norm(x: Expr, y: Expr) -> Expr:
    """|x + iy|^2."""
    return fma(x, x, y * y)


def is_extreme_norm(square: Expr) -> Expr:
    """Whether a `norm` has lost digits, is NaN, or leaves no room for a few more steps."""
    dtype = square.dtype
    return outside(square, low=16 * dtype.smallest_normal, high=dtype.largest / 16)


def bounded(x: Expr, y: Expr) -> Complex:
    """An infinity becomes its direction, with parts of 0 or 1. Any other number stays."""
    direction = Complex(*(copysign(is_inf(part).to(x.dtype), part) for part in (x, y)))
    return choose(is_infinite(x, y), direction, (x, y))


@shared
def normalized(x: Expr, y: Expr) -> tuple[Expr, Expr, Expr]:
    """u, v and k with x + iy = (u + iv) 2^k, where the larger of |u| and |v| is in [1, 2).

    An infinity gives its direction. Zero and NaN stay.
    """
    x, y = bounded(x, y)
    larger = at_least(abs(x), abs(y))
    k = select(is_finite(larger) & (larger > 0), split_subnormal(larger)[1], 0)
    return ldexp(x, -k), ldexp(y, -k), k


@shared
def rescaled(x: Expr, y: Expr, k: Expr) -> tuple[Expr, Expr]:
    """(x + iy) 2^k, for the sum or difference of any two exponents."""
    half = k >> 1
    return ldexp(ldexp(x, half), k - half), ldexp(ldexp(y, half), k - half)


def infinity_towards(x: Expr, y: Expr) -> Complex:
    return Complex(x * math.inf, y * math.inf)
