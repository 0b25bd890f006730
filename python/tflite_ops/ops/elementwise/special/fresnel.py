"""The Fresnel integrals C and S, of cos and sin(pi t^2 / 2) from 0 to x.

Near 0 they are power series in x^4. Further out, C + iS spirals in on (1 + i) / 2 as
-i M e^(i pi (x^2 / 2 + phi)), where x M and x^2 phi are rational in 1 / x^4. The angle is counted
in half turns, so an exact x^2 reduces exactly.
"""

from __future__ import annotations

import math
from typing import Any

from ....language.dtypes import float32, float64
from ....language.expr import Expr, fma, select
from ....language.fitted import Polynomial, Rational
from ....language.primitives import (
    at_most,
    negate_if_odd,
    round_even,
    round_product,
    times_sign,
    two_product,
)
from ..trigonometric import sin_reduced
from .common import special

_SERIES_END = 1.25
_NEAR_INTERVAL = (0, _SERIES_END**4)
_FAR_INTERVAL = (0, _SERIES_END**-4)


def _spiral(mp: Any, x: Any) -> Any:
    """M e^(i pi phi), for x > 0."""
    if x > 2**32:
        return mp.mpc(1, -1 / (mp.pi * x * x)) / (mp.pi * x)
    with mp.extraprec(70):
        z = mp.sqrt(mp.pi) * mp.mpc(1, -1) * x / 2
        return mp.mpc(1, -1) / 2 * mp.erfc(z) * mp.exp(z * z)


def _exact(mp: Any, x: Any) -> Any:
    """C + iS."""
    if abs(x) < 8:
        return mp.mpc(mp.fresnelc(x), mp.fresnels(x))
    return mp.sign(x) * (mp.mpc(0.5, 0.5) - mp.j * _spiral(mp, abs(x)) * mp.expjpi(x * x / 2))


COSINE_SERIES = Polynomial(
    "fresnel_cos",
    lambda mp, v: (mp.fresnelc(v**0.25) / v**0.25 - 1) / v,
    weight=lambda mp, v: v**1.25 / mp.fresnelc(v**0.25),
    interval=_NEAR_INTERVAL,
    degree={float32: 4, float64: 8},
)
SINE_SERIES = Polynomial(
    "fresnel_sin",
    lambda mp, v: mp.fresnels(v**0.25) / v**0.75 - 0.5,
    weight=lambda mp, v: v**0.75 / mp.fresnels(v**0.25),
    interval=_NEAR_INTERVAL,
    degree={float32: 5, float64: 8},
)
MODULUS = Rational(
    "fresnel_modulus",
    lambda mp, v: (abs(_spiral(mp, v**-0.25)) * v**-0.25 - 1 / mp.pi) / v,
    weight=lambda mp, v: 2 * v**1.25,
    interval=_FAR_INTERVAL,
    degree={float32: (3, 3), float64: (10, 10)},
)
PHASE = Rational(
    "fresnel_phase",
    lambda mp, v: mp.arg(_spiral(mp, v**-0.25)) / mp.pi / mp.sqrt(v),
    weight=lambda mp, v: 2 * v**0.75,
    interval=_FAR_INTERVAL,
    degree={float32: (4, 3), float64: (11, 10)},
)


def _mod2(x: Expr) -> Expr:
    return fma(round_even(x * 0.5), -2, x)


def _far(a: Expr, *, lag: float) -> Expr:
    """1/2 + M sin(pi (a^2 / 2 + phi - lag))."""
    # From here on M no longer shows beside 1/2.
    a = at_most(a, 16 / a.dtype.epsilon)
    r = 1 / a
    w = r * r
    v = w * w
    high, low = two_product(a, a * 0.5)
    whole, rest = _mod2(high), fma(w, PHASE(v), _mod2(low))
    n, k = round_product(whole + (rest - lag), 1)
    sine = negate_if_odd(sin_reduced(((whole - (n + lag)) + rest) * math.pi), k)
    return fma(r * fma(v, MODULUS(v), 1 / math.pi), sine, 0.5)


def _ieee(np: Any, sp: Any, x: Any, which: int) -> Any:
    return np.copysign(sp.fresnel(np.minimum(abs(x), 1e17))[which], x)


@special(
    tf="FresnelCos",
    max_ulp=3,
    exact=lambda mp, x: _exact(mp, x).real,
    ieee=lambda np, sp, x: _ieee(np, sp, x, 1),
)
def fresnel_cos(x: Expr) -> Expr:
    """The integral of cos(pi t^2 / 2) from 0 to x.

    x + x^5 P(x^4) near 0, and then 1/2 + M sin(pi (x^2 / 2 + phi)).
    """
    a = abs(x)
    v = (a * a) ** 2
    return times_sign(select(a < _SERIES_END, fma(a * v, COSINE_SERIES(v), a), _far(a, lag=0)), x)


@special(
    tf="FresnelSin",
    max_ulp=4,
    exact=lambda mp, x: _exact(mp, x).imag,
    ieee=lambda np, sp, x: _ieee(np, sp, x, 0),
)
def fresnel_sin(x: Expr) -> Expr:
    """The integral of sin(pi t^2 / 2) from 0 to x.

    x^3 (1/2 + P(x^4)) near 0, and then 1/2 - M cos(pi (x^2 / 2 + phi)).
    """
    a = abs(x)
    z = a * a
    near = a * fma(z, SINE_SERIES(z * z), z * 0.5)
    return times_sign(select(a < _SERIES_END, near, _far(a, lag=0.5)), x)
