"""Rounding to integers, and remainders. All are exact."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from ...language.expr import Expr, select
from ...language.primitives import (
    copysign,
    exact_fma,
    is_finite,
    ldexp,
    round_down,
    round_even,
    round_to_zero,
    round_up,
    split_subnormal,
)
from ...language.trace import cold, function, loop
from ..accuracy import CORRECTLY_ROUNDED
from ..definition import Op
from ..registry import op

_exact: Callable[..., Callable[[Callable[..., Any]], Op]] = partial(op, max_ulp=CORRECTLY_ROUNDED)


def _mp_trunc(mp: Any, x: Any) -> Any:
    return mp.floor(x) if x > 0 else mp.ceil(x)


@_exact(
    tf="Floor", builtin="FLOOR", exact=lambda mp, x: mp.floor(x), ieee=lambda np, sp, x: np.floor(x)
)
def floor(x: Expr) -> Expr:
    """The largest integer that is not above x."""
    return round_down(x)


@_exact(
    tf="Ceil",
    builtin="CEIL",
    replaces_builtin=True,
    exact=lambda mp, x: mp.ceil(x),
    ieee=lambda np, sp, x: np.ceil(x),
)
def ceil(x: Expr) -> Expr:
    """The smallest integer that is not below x."""
    return round_up(x)


@_exact(
    exact=_mp_trunc,
    ieee=lambda np, sp, x: np.trunc(x),
    tensorflow=lambda tf, x: tf.where(x < 0, tf.math.ceil(x), tf.floor(x)),
)
def trunc(x: Expr) -> Expr:
    """x rounded towards zero."""
    return round_to_zero(x)


@_exact(exact=lambda mp, x: x - _mp_trunc(mp, x), ieee=lambda np, sp, x: x - np.trunc(x))
def frac(x: Expr) -> Expr:
    """x - trunc(x)."""
    return x - trunc(x)


@_exact(
    tf="Round",
    aliases=["Rint"],
    builtin="ROUND",
    replaces_builtin=True,
    exact=lambda mp, x: mp.nint(x),
    ieee=lambda np, sp, x: np.rint(x),
)
def round_(x: Expr) -> Expr:
    """The nearest integer, with ties to even."""
    return round_even(x)


@_exact(
    exact=lambda mp, x: _mp_trunc(mp, x + mp.sign(x) / 2),
    ieee=lambda np, sp, x: np.copysign(np.floor(abs(x)) + (np.modf(abs(x))[0] >= 0.5), x),
    tensorflow=lambda tf, x: tf.where(
        tf.abs(x - tf.round(x)) == 0.5, tf.round(x + tf.sign(x) / 2), tf.round(x)
    ),
)
def round_half_away(x: Expr) -> Expr:
    """The nearest integer, with ties away from zero: -0.5 gives -1."""
    # Adding a full half would round the number just below a half up to 1.
    return round_to_zero(x + copysign(0.5 - x.dtype.epsilon / 4, x))


def _remove_multiple(a: Expr, b: Expr) -> Expr:
    """a mod b, for a quotient below 1 / epsilon. The rounded quotient may be one too large."""
    rest = exact_fma(-round_down(a / b), b, a)
    return select(rest < 0, rest + b, rest)


def _long_division_step(rest: Expr, gap: Expr, divisor: Expr) -> tuple[Expr, Expr, Expr]:
    most = rest.dtype.mantissa_bits - 2
    shift = select(gap > most, most, gap)
    return gap > shift, _remove_multiple(ldexp(rest, shift), divisor), gap - shift


def _any_remainder(a: Expr, b: Expr) -> Expr:
    """Long division of the mantissas, a mantissa's worth of the exponents' gap at a time."""
    (rest, top), (divisor, bottom) = split_subnormal(a), split_subnormal(b)
    divides = is_finite(a) & (b > 0) & (a >= b)
    steps = (2 * a.dtype.bias) // (a.dtype.mantissa_bits - 2) + 3
    gap = select(divides, top - bottom, 0)
    rest, _ = loop(_long_division_step, (rest, gap), divisor, limit=steps)
    return select(divides, ldexp(rest, bottom), select(a < b, a, math.nan))


@function
def _remainder(a: Expr, b: Expr) -> Expr:
    """a mod b for a, b >= 0."""
    dtype = a.dtype
    # In this range no partial product of the exact multiply overflows or underflows.
    low, high = dtype.smallest_normal / dtype.epsilon**2, dtype.largest * dtype.epsilon
    is_plain = (a < b / (4 * dtype.epsilon)) & (b > low) & (b < high)
    return cold(~is_plain, _any_remainder, a, b, otherwise=_remove_multiple(a, b))


def _mp_mod(mp: Any, x: Any, y: Any, whole: Callable[[Any], Any]) -> Any:
    with mp.extraprec(2200):
        return x - y * whole(x / y)


@_exact(
    group="arithmetic",
    tf="TruncateMod",
    aliases=["Mod"],
    exact=lambda mp, x, y: _mp_mod(mp, x, y, partial(_mp_trunc, mp)),
    ieee=lambda np, sp, x, y: np.fmod(x, y),
    # TensorFlow's own op has no gradient.
    tensorflow=lambda tf, x, y: tf.where(x < 0, -(-x % abs(y)), x % abs(y)),
)
def truncate_mod(x: Expr, y: Expr) -> Expr:
    """The remainder of x / y with the sign of x, as C's fmod."""
    return copysign(_remainder(abs(x), abs(y)), x)


def _ieee_floor_mod(np: Any, sp: Any, x: Any, y: Any) -> Any:
    rest = np.fmod(x, y)
    return np.where((rest != 0) & ((rest < 0) != (y < 0)), rest + y, rest)


@_exact(
    group="arithmetic",
    tf="FloorMod",
    builtin="FLOOR_MOD",
    replaces_builtin=True,
    exact=lambda mp, x, y: _mp_mod(mp, x, y, mp.floor),
    ieee=_ieee_floor_mod,
)
def floor_mod(x: Expr, y: Expr) -> Expr:
    """The remainder of x / y with the sign of y. A zero has the sign of x, as in TensorFlow."""
    rest = truncate_mod(x, y)
    return select((rest != 0) & ((rest < 0) ^ (y < 0)), rest + y, rest)


@op(
    group="arithmetic",
    tf="FloorDiv",
    builtin="FLOOR_DIV",
    replaces_builtin=True,
    max_ulp=0,
    ieee=lambda np, sp, x, y: np.floor(x / y),
)
def floor_divide(x: Expr, y: Expr) -> Expr:
    """floor(x / y), of the rounded quotient, as in TensorFlow."""
    return floor(x / y)


@op(group="arithmetic", tf="TruncateDiv", max_ulp=0, ieee=lambda np, sp, x, y: np.trunc(x / y))
def truncate_divide(x: Expr, y: Expr) -> Expr:
    """trunc(x / y), of the rounded quotient, as in TensorFlow."""
    return trunc(x / y)
