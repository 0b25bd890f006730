"""The right answers for zeta and polygamma, from mpmath and SciPy."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

from .gamma import digamma_floor, exact_digamma, ieee_digamma

_E = sum(Fraction(1, math.factorial(k)) for k in range(48))


def exact_zeta(mp: Any, s: Any, q: Any) -> Any:
    """mpmath's own is slow for a large s or -q, and its error is absolute."""
    if q < 0:
        with mp.extraprec(1100):
            part, rest = q - mp.floor(q), mp.ceil(q) - q
        sign = -1 if s % 2 else 1
        whole_line = exact_zeta(mp, s, part) + sign * exact_zeta(mp, s, rest)
        return whole_line - sign * exact_zeta(mp, s, 1 - q)
    total, k, first = mp.mpf(0), 0, q**-s
    while q + k < s / 2 + 30:
        # For a huge q, q + k would round to q, and the terms would never shrink.
        term = first * mp.exp(-s * mp.log1p(k / q))
        total, k = total + term, k + 1
        if s > 2 and term < total * mp.eps:
            return total
    w = q + k
    rest, rising = w / (s - 1) + 0.5, s / w
    for j in range(1, 40):
        rest += mp.bernoulli(2 * j) / mp.factorial(2 * j) * rising
        rising *= (s + 2 * j - 1) * (s + 2 * j) / (w * w)
    return total + rest * w**-s


def exact_polygamma(mp: Any, n: Any, x: Any) -> Any:
    if n == 0:
        return exact_digamma(mp, x)
    with mp.extraprec(mp.mag(n)):
        return (1 if n % 2 else -1) * mp.factorial(n) * exact_zeta(mp, n + 1, x)


def _log_first_term(np: Any, sp: Any, s: Any, q: Any, n: Any) -> Any:
    """log(n! / q^s). For a large n = s - 1, the two nearly cancel where q is near n / e."""
    n, q = np.broadcast_arrays(n, q)
    is_high, log_ratio = n > 1e4, np.array(np.log(n / q) - 1)
    is_close = is_high & (abs(log_ratio) < 1e-2)
    pairs = zip(n[is_close], q[is_close], strict=True)
    log_ratio[is_close] = [math.log1p(Fraction(a) / (Fraction(b) * _E) - 1) for a, b in pairs]
    high = n * log_ratio + np.log(n) / 2 + math.log(2 * math.pi) / 2 + 1 / 12 / n - np.log(q)
    return np.where(is_high, high, sp.gammaln(n + 1) - s * np.log(q))


def _ieee_sum(np: Any, sp: Any, s: Any, q: Any, is_even: Any, n: Any) -> Any:
    """n! zeta(s, q), from SciPy where it neither underflows nor walks to a negative q."""

    def positive(q: Any) -> Any:
        plain = sp.zeta(s, q)
        # Otherwise s or q is large, and the terms are nearly geometric or soon negligible.
        terms = [np.exp(-s * np.log1p(k / q)) for k in range(1, 24)]
        w = q + len(terms)
        total = 1 + sum(terms) + terms[-1] * (w / (s - 1) - 0.5 + np.minimum(s / w, 6) / 12)
        scaled = np.exp(_log_first_term(np, sp, s, q, n) + np.log(total))
        is_plain = (plain > 1e-280) & (n < 170) & (q < 1e7)
        return np.where(q == np.inf, 0, np.where(is_plain, plain * sp.gamma(n + 1), scaled))

    offset = q - np.rint(q)
    near, far, beyond = positive(abs(offset)), positive(1 - abs(offset)), positive(1 + abs(q))
    difference = np.where(abs(offset) == 0.5, 0, np.where(np.isinf(near), near, near - far))
    odd = np.sign(offset) * difference + np.where(np.isinf(difference), 0, beyond)
    even = np.where(np.isinf(near), near, near + far - beyond)
    negative = np.where(s == np.rint(s), np.where(is_even, even, odd), np.nan)
    negative = np.where(abs(offset) > 0, negative, np.where(is_even, np.inf, np.nan))
    return np.where(q <= 0, negative, positive(abs(q)))


def ieee_zeta(np: Any, sp: Any, s: Any, q: Any) -> Any:
    capped = np.minimum(s, 1e300)
    value = _ieee_sum(np, sp, capped, q, capped % 2 == 0, 0)
    return np.where(s == 1, np.inf, np.where(s > 1, value, np.nan))


def ieee_polygamma(np: Any, sp: Any, n: Any, x: Any) -> Any:
    is_odd = n % 2 == 1
    value = _ieee_sum(np, sp, n + 1, x, is_odd, n)
    value = np.where(
        n == 0, np.where(x == 0, np.nan, ieee_digamma(np, sp, x)), np.where(is_odd, value, -value)
    )
    return np.where((n >= 0) & (n % 1 == 0), value, np.nan)


def polygamma_floor(np: Any, n: Any, x: Any) -> Any:
    factorials = np.cumprod(np.arange(1.0, 172))
    size = 2 ** (n + 1) * factorials[np.clip(np.nan_to_num(n), 1, 171).astype(int) - 1]
    return np.where(n == 0, digamma_floor(np, x), np.where(x < 0, size, 0))
