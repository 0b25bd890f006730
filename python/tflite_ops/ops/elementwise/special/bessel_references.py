"""The Bessel functions of order 0 and 1 in mpmath numbers, for fitting and for judging.

mpmath's own Y and K take a limit in the order, which is slow. These are the defining series
(DLMF 10.8.1, 10.31.1) and Hankel's expansions (10.17.5, 10.40.2).
"""

from __future__ import annotations

from typing import Any


def _series(mp: Any, order: int, x: Any, sign: int) -> tuple[Any, Any]:
    """J or I, and the same terms weighted by log(x/2) - (psi(k + 1) + psi(k + order + 1)) / 2."""
    step, term = sign * x * x / 4, (x / 2) ** order
    weight = mp.log(x / 2) + mp.euler - mp.mpf(order) / 2
    plain, weighted, k = term, term * weight, 0
    while abs(term) > mp.eps * abs(plain):
        k += 1
        term *= step / (k * (k + order))
        weight -= mp.mpf(2 * k + order) / (2 * k * (k + order))
        plain += term
        weighted += term * weight
    return plain, weighted


def _expansion(mp: Any, order: int, inverse: Any) -> Any:
    total = term = mp.mpf(1)
    k = 0
    while abs(term) > mp.eps:
        k += 1
        term *= inverse * (4 * order**2 - (2 * k - 1) ** 2) / (8 * k)
        total += term
    return total


def _is_large(mp: Any, x: Any) -> bool:
    """Whether the expansion's smallest term, about e^-2x, is below the working precision."""
    return bool(x > 5 - 0.36 * mp.mag(mp.eps))


def hankel(mp: Any, order: int, x: Any) -> Any:
    """J + iY, for x > 0."""
    if _is_large(mp, x):
        wave = mp.expj(x) * mp.expjpi(-mp.mpf(2 * order + 1) / 4)
        return mp.sqrt(2 / (mp.pi * x)) * wave * _expansion(mp, order, mp.j / x)
    with mp.extraprec(int(1.5 * x) + 10):
        plain, weighted = _series(mp, order, x, -1)
        return mp.mpc(plain, 2 / mp.pi * (weighted - order / x))


def scaled_k(mp: Any, order: int, x: Any) -> Any:
    """e^x K(x), for x > 0."""
    if _is_large(mp, x):
        return mp.sqrt(mp.pi / (2 * x)) * _expansion(mp, order, 1 / x)
    with mp.extraprec(int(3 * x) + 10):
        weighted = _series(mp, order, x, 1)[1]
        return mp.exp(x) * (weighted + 1 / x if order else -weighted)


def scaled_i(mp: Any, order: int, x: Any) -> Any:
    """e^-|x| I(x)."""
    if _is_large(mp, abs(x)):
        return (
            mp.sign(x) ** order * _expansion(mp, order, -1 / abs(x)) / mp.sqrt(2 * mp.pi * abs(x))
        )
    return mp.besseli(order, x) * mp.exp(-abs(x))
