"""References for the complex ops where NumPy's own are inaccurate or depart from C's Annex G.

Long doubles, where the platform has them, keep float64's products from overflowing on the way.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def _complex(x: Any, y: Any) -> Array:
    z = np.empty(np.broadcast(x, y).shape, np.clongdouble)
    z.real, z.imag = x, y
    return z


def _direction(z: Array) -> Array:
    """Of an infinity; any other number is left as it is."""
    x, y = (np.copysign(np.isinf(part), part) for part in (z.real, z.imag))
    return np.where(np.isinf(z), _complex(x, y), z)


def _scaled(z: Array, factor: Any) -> Array:
    return _complex(z.real * factor, z.imag * factor)


def _multiply(z: Array, w: Array) -> Array:
    unbounded = np.nan_to_num(_direction(z)) * np.nan_to_num(_direction(w))
    return np.where(np.isinf(z) | np.isinf(w), _scaled(unbounded, np.inf), z * w)


def _divide(z: Array, w: Array) -> Array:
    factor = (
        np.where(np.isinf(z), np.inf, 1) * np.where(np.isinf(w), 0, 1) / abs(_direction(w)) ** 2
    )
    quotient = _scaled(_direction(z) * np.conj(_direction(w)), factor)
    return np.where(w == 0, _scaled(z, np.copysign(np.inf, w.real)), quotient)


def _reciprocal(z: Array) -> Array:
    inverse = _scaled(np.conj(_direction(z)), np.where(np.isinf(z), 0, 1 / abs(z) ** 2))
    return np.where(z == 0, _complex(1 / z.real, -z.imag), inverse)


def _sign(z: Array) -> Array:
    unit = _scaled(_direction(z), 1 / abs(_direction(z)))
    return np.where(np.isnan(z), complex(np.nan, np.nan), np.where(z == 0, 0, unit))


def _expm1(z: Array) -> Array:
    whole = np.exp(z)
    small = np.expm1(z.real) * np.cos(z.imag) - 2 * np.sin(z.imag / 2) ** 2
    return _complex(np.where(abs(z.real) < 1, small, whole.real - 1), whole.imag)


def _log1p(z: Array) -> Array:
    whole = np.log(_complex(1 + z.real, z.imag))
    small = np.log1p(z.real * (2 + z.real) + z.imag**2) / 2
    return _complex(np.where(abs(z) < 0.5, small, whole.real), whole.imag)


def _sigmoid(z: Array) -> Array:
    """e^(z/2) / (2 cosh(z/2)) keeps its digits at the poles, and far out e^-|x| is all there is."""
    half = _scaled(z, 0.5)
    middle = _scaled(np.exp(half) / np.cosh(half), 0.5)
    small = np.exp(_complex(-abs(z.real), z.imag))
    value = np.where(
        abs(z.real) < 50, middle, np.where(z.real > 0, _complex(1 - small.real, small.imag), small)
    )
    return _complex(value.real, np.where(z.imag == 0, z.imag, value.imag))


IEEE: dict[str, Callable[..., Array]] = {
    "multiply": _multiply,
    "square": lambda z: _multiply(z, z),
    "divide": _divide,
    "divide_no_nan": lambda z, w: np.where(w == 0, 0, _divide(z, w)),
    "reciprocal": _reciprocal,
    "rsqrt": lambda z: _reciprocal(np.sqrt(z)),
    "sign": _sign,
    "expm1": _expm1,
    "log1p": _log1p,
    "sigmoid": _sigmoid,
    "pow": lambda z, w: np.exp(w * np.log(z)),
}
"""On long doubles, in the place of the op's `ieee`."""
