"""A set of code points as the bytes of its UTF-8."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TypeAlias

from ..code_points import LAST
from .classes import Ranges

Branches: TypeAlias = tuple[tuple[int, "Branches"], ...]
"""Each has a bit for each byte that it takes, and what must follow. With none, nothing does."""

_Spelling: TypeAlias = tuple[tuple[int, int], ...]
"""A range for each byte."""

_LAST_OF_A_LENGTH = (0x7F, 0x7FF, 0xFFFF)
_NEXT = (0x80, 0xBF)
# For all that is past ASCII, RE2 also takes forms that are too long or too large.
_LOOSE = (((0xC2, 0xDF), _NEXT), ((0xE0, 0xEF), _NEXT, _NEXT), ((0xF0, 0xF4), _NEXT, _NEXT, _NEXT))


@lru_cache(256)
def in_utf8(ranges: Ranges) -> Branches:
    return _branches([each for ends in ranges for each in _spellings(*ends)]) or ((0, ()),)


def _spellings(first: int, last: int) -> Iterator[_Spelling]:
    if (first, last) == (0x80, LAST):
        yield from _LOOSE
    elif (end := _end_of_block(first, last)) < last:
        yield from _spellings(first, end)
        yield from _spellings(end + 1, last)
    else:
        low, high = (chr(each).encode(errors="surrogatepass") for each in (first, last))
        yield tuple(zip(low, high, strict=True))


def _end_of_block(first: int, last: int) -> int:
    """Where to cut a range, until each byte of its characters varies on its own."""
    for end in _LAST_OF_A_LENGTH:
        if first <= end < last:
            return end
    for low_bits in (0x3F, 0xFFF, 0x3FFFF):
        if last > 0x7F and first | low_bits != last | low_bits:
            if first & low_bits:
                return first | low_bits
            if ~last & low_bits:
                return (last & ~low_bits) - 1
    return last


def _branches(spellings: Sequence[_Spelling]) -> Branches:
    rests: dict[tuple[int, int], list[_Spelling]] = defaultdict(list)
    for each in filter(None, spellings):
        rests[each[0]].append(each[1:])
    leading_to: dict[Branches, int] = defaultdict(int)
    for (low, high), following in rests.items():
        leading_to[_branches(following)] |= (2 << high) - (1 << low)
    return tuple((bits, rest) for rest, bits in leading_to.items())
