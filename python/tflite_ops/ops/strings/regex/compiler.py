"""From a pattern to the program that `kernels/strings/program.h` reads."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from . import tree
from .encoding import Branches, in_utf8
from .parser import parse
from .tree import AnyByte, Assertion, BadPattern, Character, Choice, Group, Repeat, Series, Tree

# Even with a set for each, they fit in a node's options.
MOST_INSTRUCTIONS = 25_000
_VERSION = 1
# A rewrite can name no later one.
_LAST_GROUP = 9
_ANY_BYTE = 2**256 - 1


class _Kind(IntEnum):
    MATCH = 0
    BYTE = 1
    SPLIT = 2
    ASSERT = 3
    SAVE = 4


class Compiled(NamedTuple):
    program: bytes
    groups: int


@lru_cache(64)
def compile_pattern(pattern: bytes, *, to_the_end: bool = False) -> Compiled:
    """Raises BadPattern. With `to_the_end`, a match must reach the end of the text."""
    try:
        return _compile(*parse(pattern), to_the_end)
    except RecursionError:  # Repetitions can pile up with no brackets, as in a(?i)*(?i)*.
        raise BadPattern("is nested too deeply") from None


def _compile(whole: Tree, groups: int, to_the_end: bool) -> Compiled:
    if not to_the_end and tree.has_unclear_end(whole):
        raise BadPattern(
            "repeats a part that prefers to match nothing, as in (|a)* or (a*|b)+, so the end of "
            "a match is not well defined; make that part need a character, as in (a+|b)*"
        )
    program = _Program()
    end = program.add(_Kind.MATCH, 0, 0)
    start = program.before(Series((whole, tree.TEXT_END)) if to_the_end else whole, end)
    return Compiled(program.to_bytes(start), groups)


class _Program:
    """It grows from its end: a method takes the instruction that follows, and gives its first."""

    def __init__(self) -> None:
        self._code: list[tuple[int, int, int]] = []
        self._sets: dict[int, int] = {}

    def to_bytes(self, start: int) -> bytes:
        header = struct.pack("<4H", _VERSION, len(self._code), len(self._sets), start)
        code = (struct.pack("<3H", *each) for each in self._code)
        return b"".join([header, *code, *(bits.to_bytes(32, "little") for bits in self._sets)])

    def add(self, kind: _Kind, following: int, operand: int) -> int:
        if len(self._code) == MOST_INSTRUCTIONS:
            raise BadPattern(f"takes more than {MOST_INSTRUCTIONS:,} instructions")
        self._code.append((kind, following, operand))
        return len(self._code) - 1

    def before(self, part: Tree, following: int) -> int:
        match part:
            case Character(among):
                return self._reading(in_utf8(among), {(): following})
            case AnyByte():
                return self._reading(((_ANY_BYTE, ()),), {(): following})
            case Assertion(places):
                return self.add(_Kind.ASSERT, following, places)
            case Choice(options):
                return self._first_of([self.before(each, following) for each in options])
            case Repeat():
                return self._repeat(part, following)
            case Group(inside, number) if number <= _LAST_GROUP:
                start = self.before(inside, self.add(_Kind.SAVE, following, 2 * number + 1))
                return self.add(_Kind.SAVE, start, 2 * number)
        for each in reversed(tree.parts_of(part)):
            following = self.before(each, following)
        return following

    def _reading(self, branches: Branches, known: dict[Branches, int]) -> int:
        if branches not in known:
            starts = []
            for bits, rest in branches:
                number = self._sets.setdefault(bits, len(self._sets))
                starts.append(self.add(_Kind.BYTE, self._reading(rest, known), number))
            known[branches] = self._first_of(starts)
        return known[branches]

    def _first_of(self, starts: Sequence[int]) -> int:
        rest = starts[-1]
        for each in reversed(starts[:-1]):
            rest = self.add(_Kind.SPLIT, each, rest)
        return rest

    def _repeat(self, repeat: Repeat, following: int) -> int:
        def choices(once_more: int) -> tuple[int, int]:
            return (once_more, following) if repeat.is_greedy else (following, once_more)

        start, copies = following, repeat.least
        if repeat.most is not None:
            for _ in range(repeat.most - repeat.least):
                start = self._first_of(choices(self.before(repeat.part, start)))
        else:
            loop = self.add(_Kind.SPLIT, 0, 0)
            body = self.before(repeat.part, loop)
            self._code[loop] = (_Kind.SPLIT, *choices(body))
            if copies:
                start, copies = body, copies - 1
            else:
                # An empty first round must be able to leave the loop, and so cannot enter by it.
                start = self._first_of(choices(body)) if tree.may_be_empty(repeat.part) else loop
        for _ in range(copies):
            start = self.before(repeat.part, start)
        return start
