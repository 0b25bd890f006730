"""The right answers for the incomplete gamma and beta functions, from mpmath and SciPy.

mpmath's own versions crawl or give up on large parameters. These sum the hypergeometric series
(DLMF 8.5.1, 8.17.8) with enough digits for its complement, and integrate where it is too long.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

_LONGEST_SERIES = 20_000
# A tail whose power term is below e to this power rounds to zero in every type.
_NEGLIGIBLE = -1600
_GUARD_BITS = 40


def _integrate(mp: Any, log_density: Callable[[Any], Any], gap: Any, variance: Any) -> Any:
    """The integral over v > 0 of a density that falls roughly as e^(-gap v - variance v^2 / 2)."""
    width, top, precise = 1 / (gap + mp.sqrt(variance)), log_density(0), mp.prec

    def relative_density(t: Any) -> Any:
        with mp.workprec(precise):
            fall = log_density(t * width) - top
        return mp.exp(fall)

    with mp.workprec(72):
        area = mp.quad(relative_density, [0, 4, 16, 64], method="gauss-legendre")
    return mp.exp(top) * width * area


def _tail_and_rest(mp: Any, tail: Any, is_lower: bool) -> tuple[Any, Any]:
    return (tail, 1 - tail) if is_lower else (1 - tail, tail)


def _bits_to_cancel(mp: Any, *parameters: Any) -> int:
    return _GUARD_BITS + max(abs(int(mp.mag(each))) for each in parameters)


def exact_gamma(mp: Any, a: Any, x: Any) -> tuple[Any, Any]:
    """P(a, x) and 1 - P(a, x)."""
    if x == 0:
        return mp.mpf(0), mp.mpf(1)
    with mp.extraprec(_bits_to_cancel(mp, a)):

        def log_density(v: Any = 0) -> Any:
            v = -v if x < a else v
            return a * (mp.log(x) + v) - x * mp.exp(v) - mp.loggamma(a)

        size = log_density()
        if size < _NEGLIGIBLE:
            return _tail_and_rest(mp, mp.exp(size), x < a)
        if x > _LONGEST_SERIES:
            return _tail_and_rest(mp, _integrate(mp, log_density, abs(a - x), x), x < a)
        with mp.extraprec(int(1.5 * max(-size, 0)) if x > a else 0):
            lower = mp.exp(log_density()) / a * mp.hyp1f1(1, a + 1, x, maxterms=10**6)
            return lower, 1 - lower


def exact_beta(mp: Any, a: Any, b: Any, x: Any) -> Any:
    if a == 0 or b == 0 or x in (0, 1):
        return 1 if a == 0 else 0 if b == 0 else x
    # From here on x <= 1/2, where the series converges.
    wanted, (a, b, x) = (0, (a, b, x)) if x <= 0.5 else (1, (b, a, 1 - x))
    with mp.extraprec(_bits_to_cancel(mp, a, b)):
        gap = a - (a + b) * x

        def log_beta() -> Any:
            return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)

        def log_power(v: Any = 0) -> Any:
            odds = x / (1 - x) * mp.exp(-v if gap > 0 else v)
            return a * mp.log(odds) - (a + b) * mp.log1p(odds)

        size = log_power() - log_beta()
        if size < _NEGLIGIBLE:
            return _tail_and_rest(mp, mp.exp(size), gap > 0)[wanted]
        if (a + b) * x > _LONGEST_SERIES:
            area = _integrate(mp, log_power, abs(gap), (a + b) * x * (1 - x))
            return _tail_and_rest(mp, area * mp.exp(-log_beta()), gap > 0)[wanted]
        with mp.extraprec(int(1.5 * max(-size, 0)) if wanted else 0):
            series = mp.hyp2f1(a + b, 1, a + 1, x, maxterms=10**6)
            lower = mp.exp(log_power() - log_beta()) / a * series
            return (lower, 1 - lower)[wanted]


def ieee_gamma(np: Any, sp: Any, a: Any, x: Any, *, is_upper: bool) -> Any:
    value = (sp.gammaincc if is_upper else sp.gammainc)(a, x)
    # SciPy cuts its series short for a large a. There, Temme's first two terms are enough.
    d = (x - a) / a
    eta = d * np.sqrt(_excess(np, d))
    sign = 1 if is_upper else -1
    first = (
        np.polyval([1 / 2835, 1 / 864, -2 / 135, 1 / 12, -1 / 3], eta) - (1 / 540 + eta / 288) / a
    )
    bell = np.exp(-a * eta**2 / 2) / np.sqrt(2 * np.pi) / np.sqrt(a)
    uniform = abs(sp.erfc(sign * eta * np.sqrt(a / 2)) / 2 + sign * bell * first)
    value = np.where(a > 1e5, np.where(abs(d) < 0.2, uniform, (x > a) != is_upper), value)
    # Its logarithm of gamma overflows on subnormals, and it rounds past the ends.
    faint = a * sp.exp1(x)
    value = np.clip(np.where(a < 1e-100, faint if is_upper else 1 - faint, value), 0, 1) + 0.0
    edge = ~np.isinf(x) if is_upper else np.isinf(x) & ~np.isinf(a)
    value = np.where((x == 0) | np.isinf(a) | np.isinf(x), edge, value)
    value = np.where((a > 0) & (x >= 0), value, np.nan)
    return value if is_upper else np.where(x == 0, 0, value)


def _excess(np: Any, d: Any) -> Any:
    """2 (d - log(1 + d)) / d^2, for |d| < 0.2."""
    return np.polyval([(-1) ** k * 2 / (k + 2) for k in reversed(range(24))], d)


def _narrow_beta(np: Any, sp: Any, a: Any, b: Any, x: Any) -> Any:
    """The saddle-point approximation. The products that cancel are exact for float32 inputs."""
    past = np.where(x < 0.5, (b * x - a) + a * x, b * x - a * (1 - x))
    spread = _excess(np, past / a) / a + _excess(np, -past / b) / b
    w = past * np.sqrt(spread)
    skew = (1 / a - 1 / b) / (3 * np.sqrt(1 / a + 1 / b))
    near = sp.ndtr(w) + np.exp(-w * w / 2) / np.sqrt(2 * np.pi) * skew
    return np.where(abs(past) < 0.2 * np.minimum(a, b), near, past > 0)


def ieee_beta(np: Any, sp: Any, a: Any, b: Any, x: Any) -> Any:
    is_regular = (a > 0) & (b > 0) & np.isfinite(a) & np.isfinite(b) & (x > 0) & (x < 1)
    value = sp.betainc(*(np.where(is_regular, each, 0.5) for each in (a, b, x)))
    # SciPy gives up on one vast parameter, where the gamma distribution is as good.
    limit = np.where(b > a, sp.gammainc(a, b * x), sp.gammaincc(b, a * (1 - x)))
    value = np.where(np.isnan(value), limit, value)
    # It also misses a distribution as narrow as this.
    is_narrow = is_regular & (np.minimum(a, b) > 1e10)
    value = abs(np.where(is_narrow, _narrow_beta(np, sp, a, b, x), value))
    edge = np.select([a == 0, b == 0, x == 0, x == 1], [1, 0, 0, 1], np.nan)
    is_undefined = (a < 0) | (b < 0) | (x < 0) | (x > 1) | ((a == 0) & (b == 0))
    return np.where(is_regular, value, np.where(is_undefined, np.nan, edge))
