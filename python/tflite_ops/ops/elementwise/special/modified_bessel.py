"""The modified Bessel functions I and K.

Scaled by its exponential, each falls as 1 / sqrt(h), where h is a straight line plus a small,
bounded remainder. Only the remainder is fitted, as a rational function on the whole half line, so
its rounding errors shrink with it, and the square root halves them again.
"""

from __future__ import annotations

import math
from typing import Any

from ....language.dtypes import float32, float64
from ....language.expr import Expr, fma, select, sqrt
from ....language.fitted import Polynomial, Rational
from ....language.primitives import at_most, times_sign
from ....language.trace import branch
from ..exponential import normal_limit, times_exp
from ..logarithmic import log
from .bessel_references import scaled_i, scaled_k
from .common import HALF_LINE, settled, special

# h is kept this many times too small, so that 2 pi x cannot overflow.
_SHRINK = 16


def _i_height(mp: Any, order: int, x: Any) -> Any:
    return ((x / (1 + x)) ** order / scaled_i(mp, order, x)) ** 2


def _i_remainder(order: int) -> Rational:
    return Rational(
        f"i{order}_remainder",
        lambda mp, x: ((_i_height(mp, order, x) - 4**order) / x - 2 * mp.pi) / _SHRINK,
        weight=lambda mp, x: _SHRINK * x / (2 * _i_height(mp, order, x)),
        interval=HALF_LINE,
        degree={float32: (6, 7), float64: (17, 18)},
    )


def _k_remainder(order: int) -> Rational:
    return Rational(
        f"k{order}_remainder",
        lambda mp, x: scaled_k(mp, order, x) ** -2 - 2 * x / mp.pi,
        weight=lambda mp, x: scaled_k(mp, order, x) ** 2 / 2,
        interval=(1, math.inf),
        degree={float32: (3, 3), float64: (8, 8)},
    )


def _k(mp: Any, order: int, x: Any) -> Any:
    return scaled_k(mp, order, x) * mp.exp(-x)


def _k_series(order: int, *, is_scaled: bool) -> list[Polynomial]:
    """A and B in K = order / x + x^order (A log x + B), which are polynomials in x^2.

    With the factor e^x they are polynomials in x, and B is no longer multiplied by x^order.
    """

    def parts(mp: Any, t: Any) -> tuple[Any, Any, Any]:
        x = t if is_scaled else mp.sqrt(t)
        scale = mp.exp(x * is_scaled)
        value, log_factor = (
            _k(mp, order, x) * scale,
            -((-1 / x) ** order) * mp.besseli(order, x) * scale,
        )
        rest = value - order / x - x**order * mp.log(x) * log_factor
        return log_factor, rest if is_scaled else rest / x**order, value

    return [
        Polynomial(
            f"k{order}{'e' * is_scaled}_{name}",
            lambda mp, t, index=index: parts(mp, t)[index],
            weight=lambda mp, t: 1 / parts(mp, t)[2],
            interval=(0, 1),
            degree={float32: 8 - order, float64: 15 - order}
            if is_scaled
            else {float32: 4 - order, float64: 7},
        )
        for index, name in enumerate(["log_factor", "regular_part"])
    ]


I_REMAINDER = [_i_remainder(0), _i_remainder(1)]
K_REMAINDER = [_k_remainder(0), _k_remainder(1)]
K_SERIES = [[_k_series(order, is_scaled=each) for each in (False, True)] for order in (0, 1)]


def _scaled_i(a: Expr, order: int) -> Expr:
    """e^-a I(a) = (a / (1 + a))^order / sqrt(4^order + 2 pi a + a R(a)), for a >= 0."""
    t = settled(a)
    rest = fma(t, I_REMAINDER[order](t), 4**order / _SHRINK)
    root = sqrt(fma(a, 2 * math.pi / _SHRINK, rest))
    if order == 0:
        return 1 / math.sqrt(_SHRINK) / root
    t = at_most(a, 16 / a.dtype.epsilon)
    root = root * math.sqrt(_SHRINK)
    return t / fma(t, root, root)


def _plain_i(x: Expr, order: int) -> Expr:
    a = at_most(abs(x), 2 * normal_limit(x.dtype))
    return times_exp(_scaled_i(a, order), a)


def _k_near_zero(x: Expr, *, order: int, is_scaled: bool) -> Expr:
    log_factor, rest = (each(x if is_scaled else x * x) for each in K_SERIES[order][is_scaled])
    # The magnitude keeps a negative x off the logarithm's slow path.
    log_x = log(abs(x))
    if order and is_scaled:
        value = fma(x * log_x, log_factor, rest) + 1 / x
    else:
        value = fma(log_x, log_factor, rest)
        value = fma(x, value, 1 / x) if order else value
    return select(x > 0, value, math.inf)


def _any_k(x: Expr, order: int, *, is_scaled: bool) -> Expr:
    """Above 1, e^x K = 1 / sqrt(2 x / pi + R(x)). Below, the series with its logarithm."""
    far = 1 / sqrt(fma(x, 2 / math.pi, K_REMAINDER[order](settled(x))))
    far = far if is_scaled else times_exp(far, -x)
    return branch(x < 1, _k_near_zero, x, order=order, is_scaled=is_scaled, otherwise=far)


def _i_facts(order: int, *, is_scaled: bool) -> dict[str, Any]:
    def ieee(np: Any, sp: Any, x: Any) -> Any:
        a = abs(x) if is_scaled else np.minimum(abs(x), 1000)
        value = (sp.i0e, sp.i1e)[order](a)
        value = value if is_scaled else value * np.exp(a / 2) * np.exp(a / 2)
        return np.copysign(value, x) if order else value

    return {
        "tf": f"BesselI{order}{'e' * is_scaled}",
        "exact": lambda mp, x: scaled_i(mp, order, x) * (1 if is_scaled else mp.exp(abs(x))),
        "ieee": ieee,
        "typical": (-10, 10),
    }


def _k_facts(order: int, *, is_scaled: bool) -> dict[str, Any]:
    def ieee(np: Any, sp: Any, x: Any) -> Any:
        # SciPy halves x, which loses digits of a subnormal.
        tiny = 1 / x if order else math.log(2) - np.euler_gamma - np.log(x)
        value = np.where(x < 1e-300, tiny, (sp.k0e, sp.k1e)[order](x))
        return np.where(x <= 0, np.inf, value if is_scaled else value * np.exp(-x))

    return {
        "tf": f"BesselK{order}{'e' * is_scaled}",
        "exact": lambda mp, x: (scaled_k if is_scaled else _k)(mp, order, x) if x > 0 else mp.inf,
        "ieee": ieee,
        "typical": (0.01, 10),
    }


@special(max_ulp=5, **_i_facts(0, is_scaled=False))
def bessel_i0(x: Expr) -> Expr:
    """The modified Bessel function of the first kind, of order 0.

    e^|x| times `bessel_i0e`, with the power of two applied last so that it overflows on time.
    """
    return _plain_i(x, 0)


@special(max_ulp=4, **_i_facts(0, is_scaled=True))
def bessel_i0e(x: Expr) -> Expr:
    """e^-|x| I0(x).

    With a = |x|, it is 1 / sqrt(1 + 2 pi a + a R(a)) for a rational R.
    """
    return _scaled_i(abs(x), 0)


@special(max_ulp=6, **_i_facts(1, is_scaled=False))
def bessel_i1(x: Expr) -> Expr:
    """The modified Bessel function of the first kind, of order 1.

    e^|x| times `bessel_i1e`, with the power of two applied last so that it overflows on time.
    """
    return times_sign(_plain_i(x, 1), x)


@special(max_ulp=5, **_i_facts(1, is_scaled=True))
def bessel_i1e(x: Expr) -> Expr:
    """e^-|x| I1(x).

    With a = |x|, it is x / ((1 + a) sqrt(4 + 2 pi a + a R(a))) for a rational R.
    """
    return times_sign(_scaled_i(abs(x), 1), x)


@special(max_ulp=5, **_k_facts(0, is_scaled=False))
def bessel_k0(x: Expr) -> Expr:
    """The modified Bessel function of the second kind, of order 0. Infinite for x <= 0.

    Below 1 it is P(x^2) - I0(x) log x, two positive terms. Above, e^-x times `bessel_k0e`.
    """
    return _any_k(x, 0, is_scaled=False)


@special(max_ulp=4, **_k_facts(0, is_scaled=True))
def bessel_k0e(x: Expr) -> Expr:
    """e^x K0(x). Infinite for x <= 0.

    Above 1 it is 1 / sqrt(2 x / pi + R(x)) for a rational R. Below, P(x) log x + Q(x).
    """
    return _any_k(x, 0, is_scaled=True)


@special(max_ulp=5, **_k_facts(1, is_scaled=False))
def bessel_k1(x: Expr) -> Expr:
    """The modified Bessel function of the second kind, of order 1. Infinite for x <= 0.

    Below 1 it is 1 / x + I1(x) log x + x P(x^2). Above, e^-x times `bessel_k1e`.
    """
    return _any_k(x, 1, is_scaled=False)


@special(max_ulp=4, **_k_facts(1, is_scaled=True))
def bessel_k1e(x: Expr) -> Expr:
    """e^x K1(x). Infinite for x <= 0.

    Above 1 it is 1 / sqrt(2 x / pi + R(x)) for a rational R. Below, 1/x + x P(x) log x + Q(x).
    """
    return _any_k(x, 1, is_scaled=True)
