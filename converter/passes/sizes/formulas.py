"""Sizes as polynomials in unknowns. Two that compare equal are equal for every input."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

Monomial: TypeAlias = frozenset[tuple[Hashable, int]]
"""Unknowns, each with its power."""

_ONE: Monomial = frozenset()
_MOST_TERMS = 16


@dataclass(frozen=True)
class Formula:
    terms: frozenset[tuple[Monomial, int]]

    def __add__(self, other: Size) -> Size:
        return _sum([*self.terms, *_terms(other)])

    def __mul__(self, other: Size) -> Size:
        return _sum((_product(x, y), m * n) for x, m in self.terms for y, n in _terms(other))

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__


Size: TypeAlias = int | Formula


def unknown(*name: Hashable) -> Formula:
    return Formula(frozenset({(frozenset({(name, 1)}), 1)}))


def quotient(x: Size, divisor: Size) -> Size:
    """Rounded down. Whole multiples are taken out, so that equal quotients look alike."""
    if not isinstance(divisor, int) or divisor <= 0:
        return unknown("quotient", x, divisor)
    whole = _sum((monomial, n // divisor) for monomial, n in _terms(x))
    rest = x - whole * divisor
    return whole if isinstance(rest, int) else whole + unknown("quotient", rest, divisor)


def maximum(x: Size, y: Size) -> Size:
    if isinstance(x, int) and isinstance(y, int):
        return max(x, y)
    return unknown("maximum", frozenset({x, y}))


def _terms(x: Size) -> Iterable[tuple[Monomial, int]]:
    return x.terms if isinstance(x, Formula) else [(_ONE, x)]


def _product(x: Monomial, y: Monomial) -> Monomial:
    return frozenset((Counter(dict(x)) + Counter(dict(y))).items())


def _sum(terms: Iterable[tuple[Monomial, int]]) -> Size:
    total: Counter[Monomial] = Counter()
    for monomial, factor in terms:
        total[monomial] += factor
    kept = frozenset(each for each in total.items() if each[1])
    if all(monomial == _ONE for monomial, _ in kept):
        return total[_ONE]
    return Formula(kept) if len(kept) <= _MOST_TERMS else unknown(kept)
