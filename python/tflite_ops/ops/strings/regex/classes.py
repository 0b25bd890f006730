"""Sets of code points, and those that RE2 has names for."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from functools import cache
from typing import TypeAlias

from .. import code_points
from ..code_points import LAST

Ranges: TypeAlias = tuple[tuple[int, int], ...]
"""Sorted and apart. Both ends of each are included."""

ALL: Ranges = ((0, LAST),)

# The two ends of each range.
_ASCII = {
    "[:alnum:]": "09AZaz",
    "[:alpha:]": "AZaz",
    "[:ascii:]": "\0\x7f",
    "[:blank:]": "\t\t  ",
    "[:cntrl:]": "\0\x1f\x7f\x7f",
    "[:digit:]": "09",
    "[:graph:]": "!~",
    "[:lower:]": "az",
    "[:print:]": " ~",
    "[:punct:]": "!/:@[`{~",
    "[:space:]": "\t\r  ",
    "[:upper:]": "AZ",
    "[:word:]": "09AZ__az",
    "[:xdigit:]": "09AFaf",
    r"\d": "09",
    r"\s": "\t\n\f\r  ",
    r"\w": "09AZ__az",
}


def union(ranges: Iterable[tuple[int, int]]) -> Ranges:
    joined: list[tuple[int, int]] = []
    for first, last in sorted(ranges):
        if joined and first <= joined[-1][1] + 1:
            joined[-1] = joined[-1][0], max(joined[-1][1], last)
        else:
            joined.append((first, last))
    return tuple(joined)


def complement(ranges: Ranges) -> Ranges:
    firsts = [0, *(last + 1 for _, last in ranges)]
    lasts = [*(first - 1 for first, _ in ranges), LAST]
    return tuple(pair for pair in zip(firsts, lasts, strict=True) if pair[0] <= pair[1])


@cache
def _cases() -> list[tuple[int, code_points.Row]]:
    return sorted((code, alike) for alike in code_points.table("folds") for code in alike)


def in_any_case(ranges: Ranges) -> Ranges:
    cases = _cases()
    others = (
        (code, code)
        for first, last in ranges
        for _, alike in cases[bisect_left(cases, (first,)) : bisect_left(cases, (last + 1,))]
        for code in alike
    )
    return union([*ranges, *others])


def named(name: str) -> Ranges | None:
    r"""As in "[:alpha:]", "\d", "\p{L}" and "\p{Greek}"."""
    if ends := _ASCII.get(name):
        return tuple(zip(map(ord, ends[::2]), map(ord, ends[1::2]), strict=True))
    if name == r"\p{Any}":
        return ALL
    if not code_points.has_table(name):
        return None
    return tuple((row[0], row[-1]) for row in code_points.table(name))
