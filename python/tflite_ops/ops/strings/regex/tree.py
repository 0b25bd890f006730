"""A parsed regular expression."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from itertools import product
from typing import TypeAlias

from .classes import Ranges


class BadPattern(ValueError):
    """Its text is worded to follow "the pattern"."""


class Side(IntEnum):
    """What lies on one side of a place in the text, as in `kernels/strings/program.h`."""

    EDGE = 0
    NEWLINE = 1
    WORD = 2
    OTHER = 3


@dataclass(frozen=True)
class Character:
    among: Ranges


@dataclass(frozen=True)
class AnyByte:
    pass


@dataclass(frozen=True)
class Assertion:
    places: int
    """A bit for each pair of sides between which it holds."""

    @classmethod
    def that(cls, holds: Callable[[Side, Side], bool]) -> Assertion:
        return cls(sum(holds(*sides) << k for k, sides in enumerate(product(Side, Side))))


@dataclass(frozen=True)
class Series:
    parts: tuple[Tree, ...]


@dataclass(frozen=True)
class Choice:
    options: tuple[Tree, ...]
    """The first that leads to a match is taken."""


@dataclass(frozen=True)
class Repeat:
    part: Tree
    least: int
    most: int | None
    is_greedy: bool


@dataclass(frozen=True)
class Group:
    part: Tree
    number: int


Tree: TypeAlias = Character | AnyByte | Assertion | Series | Choice | Repeat | Group

TEXT_START = Assertion.that(lambda before, _: before is Side.EDGE)
TEXT_END = Assertion.that(lambda _, after: after is Side.EDGE)
LINE_START = Assertion.that(lambda before, _: before <= Side.NEWLINE)
LINE_END = Assertion.that(lambda _, after: after <= Side.NEWLINE)
BOUNDARY = Assertion.that(lambda before, after: (before is Side.WORD) != (after is Side.WORD))
NO_BOUNDARY = Assertion.that(lambda before, after: (before is Side.WORD) == (after is Side.WORD))


def parts_of(tree: Tree) -> tuple[Tree, ...]:
    match tree:
        case Series(parts) | Choice(parts):
            return parts
        case Repeat(part) | Group(part):
            return (part,)
    return ()


def may_be_empty(tree: Tree) -> bool:
    match tree:
        case Character() | AnyByte():
            return False
        case Choice(options):
            return any(map(may_be_empty, options))
        case Repeat(least=0):
            return True
    return all(map(may_be_empty, parts_of(tree)))


def _may_read(tree: Tree) -> bool:
    if isinstance(tree, Repeat) and tree.most == 0:
        return False
    return isinstance(tree, Character | AnyByte) or any(map(_may_read, parts_of(tree)))


def _prefers_nothing(tree: Tree) -> bool:
    """Whether it tries to match nothing before it has tried all else."""
    if not (may_be_empty(tree) and _may_read(tree)):
        return False
    match tree:
        case Repeat(least=least, most=most, is_greedy=False) if least != most:
            return True
        case Choice(options):
            first = next(k for k, each in enumerate(options) if may_be_empty(each))
            return _prefers_nothing(options[first]) or any(map(_may_read, options[first + 1 :]))
    return any(map(_prefers_nothing, parts_of(tree)))


def has_unclear_end(tree: Tree) -> bool:
    """For a loop such as `(|a)*`, where RE2's match ends depends on how it lays out its program."""
    is_loop = isinstance(tree, Repeat) and tree.most is None
    return any((is_loop and _prefers_nothing(x)) or has_unclear_end(x) for x in parts_of(tree))
