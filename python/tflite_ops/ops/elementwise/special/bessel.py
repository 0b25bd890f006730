"""The Bessel functions J and Y.

Below 2 they are power series. Above, J + iY = M e^(i (x - (2 order + 1) pi/4 + phi)), and neither
the modulus M nor the phase phi oscillates: x M^2 and x phi are rational in 1 / x^2, and one sine
finishes the job. Their errors are absolute near the roots, in ULPs of M.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ....language.dtypes import float32, float64
from ....language.expr import Expr, constant, fma, select, sqrt
from ....language.fitted import Polynomial, Rational
from ....language.primitives import integer_to_float, negate_if_odd, round_product, times_sign
from ....language.trace import branch, cold
from ..angle_reduction import MODERATE, reduce_huge_angle, subtract_pi_times
from ..logarithmic import log
from ..trigonometric import sin_reduced
from .bessel_references import hankel
from .common import special

_SERIES_END = 2
# The variable is r = _REACH / x, which stays a normal number for the largest x.
_REACH = 4
_FAR_INTERVAL = (0, (_REACH / _SERIES_END) ** 2)
_NEAR_INTERVAL = (0, _SERIES_END**2)


def _far_fits(order: int) -> tuple[Rational, Rational]:
    def modulus(mp: Any, w: Any) -> Any:
        x = _REACH / mp.sqrt(w)
        return (_REACH * x * abs(hankel(mp, order, x)) ** 2 - 2 * _REACH / mp.pi) / w

    def phase(mp: Any, w: Any) -> Any:
        x = _REACH / mp.sqrt(w)
        return mp.arg(hankel(mp, order, x) * mp.expj((2 * order + 1) * mp.pi / 4 - x)) / mp.sqrt(w)

    return (
        Rational(
            f"modulus{order}",
            modulus,
            weight=lambda mp, w: w * mp.pi / (4 * _REACH),
            interval=_FAR_INTERVAL,
            degree={float32: (2, 2), float64: (8, 8)},
        ),
        Rational(
            f"phase{order}",
            phase,
            weight=lambda mp, w: mp.sqrt(w),
            interval=_FAR_INTERVAL,
            degree={float32: (3, 2), float64: (9, 8)},
        ),
    )


def _near_fits(order: int) -> tuple[Polynomial, Polynomial]:
    def j_after_first_term(mp: Any, z: Any) -> Any:
        return (mp.besselj(order, mp.sqrt(z)) / mp.sqrt(z) ** order - 0.5**order) / z

    def y_regular_part(mp: Any, z: Any) -> Any:
        x = mp.sqrt(z)
        value = hankel(mp, order, x)
        return (value.imag - 2 / mp.pi * (mp.log(x) * value.real - order / x)) / x**order

    return (
        Polynomial(
            f"j{order}_series",
            j_after_first_term,
            weight=lambda mp, z: z * 2 * 2**order,
            interval=_NEAR_INTERVAL,
            degree={float32: 4, float64: 8 - order},
        ),
        Polynomial(
            f"y{order}_series",
            y_regular_part,
            weight=lambda mp, z: 2 * mp.sqrt(z) ** order,
            interval=_NEAR_INTERVAL,
            degree={float32: 5, float64: 9 - order},
        ),
    )


MODULUS, PHASE = zip(_far_fits(0), _far_fits(1), strict=True)
J_SERIES, Y_SERIES = zip(_near_fits(0), _near_fits(1), strict=True)


def _sine(x: Expr, phase: Expr, half_turns: Expr) -> Expr:
    """sin(x + phase + pi half_turns), where only the reduced x meets the small terms."""
    n, k = round_product(x + fma(half_turns, math.pi, phase), 1 / math.pi)
    return negate_if_odd(sin_reduced(subtract_pi_times(x, n - half_turns) + phase), k)


def _sine_of_huge(x: Expr, phase: Expr, half_turns: Expr) -> Expr:
    r, k = reduce_huge_angle(x)
    return select(x < math.inf, _sine(r, phase, fma(integer_to_float(k & 3), 0.5, half_turns)), 0)


def _wave(x: Expr, order: int, *, is_y: bool) -> Expr:
    r = _REACH / x
    w = r * r
    modulus = sqrt(r * fma(w, MODULUS[order](w), 2 * _REACH / math.pi)) * (1 / _REACH)
    angle = x, r * PHASE[order](w), constant(0.25 - (order + is_y) / 2, x.dtype)
    return modulus * cold(x > MODERATE[x.dtype], _sine_of_huge, *angle, otherwise=_sine(*angle))


def _j_over_power(x: Expr, order: int) -> Expr:
    return fma(x * x, J_SERIES[order](x * x), 0.5**order)


def _y_near_zero(x: Expr, *, order: int) -> Expr:
    # The magnitude keeps a negative x off the logarithm's slow path.
    value = fma(log(abs(x)) * (2 / math.pi), _j_over_power(x, order), Y_SERIES[order](x * x))
    return select(x > 0, fma(x, value, (-2 / math.pi) / x) if order else value, -math.inf)


def _any_y(x: Expr, order: int) -> Expr:
    return branch(
        x < _SERIES_END, _y_near_zero, x, order=order, otherwise=_wave(x, order, is_y=True)
    )


def _ieee(order: int, *, is_y: bool) -> Callable[..., Any]:
    def ieee(np: Any, sp: Any, x: Any) -> Any:
        # SciPy rounds x - pi/4, which loses the phase of a large x.
        a, mu = abs(x), 4 * order**2
        expansion = 1 + 1j * ((mu - 1) / 8 / a) - (mu - 1) * (mu - 9) / 128 / a / a
        wave = np.exp(1j * a) * np.exp(-1j * (2 * order + 1) * np.pi / 4) * expansion
        far = (wave.imag if is_y else wave.real) * math.sqrt(2 / math.pi) / np.sqrt(a)
        near = getattr(sp, f"{'y' if is_y else 'j'}{order}")(a)
        value = np.where(a == np.inf, 0, np.where(a > 1e4, far, near))
        if is_y:
            return np.where(x <= 0, -np.inf, value)
        return np.where(np.signbit(x), (-1) ** order * value, value)

    return ieee


def _facts(order: int, *, is_y: bool) -> dict[str, Any]:
    def exact(mp: Any, x: Any) -> Any:
        if is_y:
            return hankel(mp, order, x).imag if x > 0 else -mp.inf
        return mp.sign(x) ** order * hankel(mp, order, abs(x)).real if x else 1 - order

    return {
        "tf": f"Bessel{'Y' if is_y else 'J'}{order}",
        "exact": exact,
        "ieee": _ieee(order, is_y=is_y),
        "error_floor": lambda np, x: (abs(x) > 0.4) * np.sqrt(2 / np.pi / np.maximum(abs(x), 1)),
        "typical": (0.01, 20) if is_y else (-20, 20),
    }


@special(max_ulp=5, **_facts(0, is_y=False))
def bessel_j0(x: Expr) -> Expr:
    """The Bessel function of the first kind, of order 0.

    1 + x^2 P(x^2) below 2, and then M sin(|x| + pi/4 + phi).
    """
    return select(abs(x) < _SERIES_END, _j_over_power(x, 0), _wave(abs(x), 0, is_y=False))


@special(max_ulp=5, **_facts(1, is_y=False))
def bessel_j1(x: Expr) -> Expr:
    """The Bessel function of the first kind, of order 1.

    x (1/2 + x^2 P(x^2)) below 2, and then M sin(x - pi/4 + phi).
    """
    far = times_sign(_wave(abs(x), 1, is_y=False), x)
    return select(abs(x) < _SERIES_END, x * _j_over_power(x, 1), far)


@special(max_ulp=5, **_facts(0, is_y=True))
def bessel_y0(x: Expr) -> Expr:
    """The Bessel function of the second kind, of order 0. Minus infinity for x <= 0.

    2/pi J0(x) log x + P(x^2) below 2, and then M sin(x - pi/4 + phi).
    """
    return _any_y(x, 0)


@special(max_ulp=5, **_facts(1, is_y=True))
def bessel_y1(x: Expr) -> Expr:
    """The Bessel function of the second kind, of order 1. Minus infinity for x <= 0.

    2/pi (J1(x) log x - 1 / x) + x P(x^2) below 2, and then M sin(x - 3 pi/4 + phi).
    """
    return _any_y(x, 1)
