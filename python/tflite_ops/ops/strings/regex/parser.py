"""RE2's syntax. RE2 gives Python no tree, and Python's own parser reads another language."""

from __future__ import annotations

import itertools
import re
from typing import NoReturn

from . import classes, tree
from .classes import Ranges
from .tree import AnyByte, BadPattern, Character, Choice, Group, Repeat, Series, Tree

MOST_DEPTH = 50
_MOST_REPEATS = 1000

_COUNT = "0|[1-9][0-9]{0,8}"
_REPEAT = rf"(?:([*+?])|\{{({_COUNT})(,({_COUNT})?)?\}})(\??)"
_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_CONTROLS = dict(zip("afnrtv", "\a\f\n\r\t\v", strict=True))
_ESCAPES: dict[str, Tree] = {
    "A": tree.TEXT_START,
    "z": tree.TEXT_END,
    "b": tree.BOUNDARY,
    "B": tree.NO_BOUNDARY,
    "C": AnyByte(),
}


def parse(pattern: bytes) -> tuple[Tree, int]:
    """The tree, and the number of its groups."""
    try:
        parser = _Parser(pattern.decode(errors="surrogatepass"))
    except UnicodeDecodeError:
        raise BadPattern("is not UTF-8") from None
    whole = parser.choice(frozenset(), 0)
    if parser.take(r"\)"):
        parser.fail("a ) that closes nothing")
    return whole, parser.groups


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._at = self._token = 0
        self._flags: frozenset[str] = frozenset()
        self.groups = 0

    def take(self, token: str) -> re.Match[str] | None:
        if found := re.compile(token, re.DOTALL).match(self._text, self._at):
            self._token, self._at = found.span()
        return found

    def fail(self, fault: str) -> NoReturn:
        raise BadPattern(f"has {fault} at position {self._token}, which RE2 does not take")

    def choice(self, flags: frozenset[str], depth: int) -> Tree:
        """Up to a closing bracket, which also ends the flags that were set inside."""
        if depth > MOST_DEPTH:
            raise BadPattern(f"has brackets more than {MOST_DEPTH} deep")
        outer, self._flags = self._flags, flags
        options = [self._series(depth)]
        while self.take(r"\|"):
            options.append(self._series(depth))
        self._flags = outer
        return _choice(options)

    def _series(self, depth: int) -> Tree:
        parts: list[Tree] = []
        while not self.take(r"(?=[|)]|\Z)"):
            if repeat := self.take(_REPEAT):
                if not parts or self.take(_REPEAT):
                    self.fail("a repetition of nothing")
                parts[-1] = self._repeat(parts[-1], *repeat.groups())
            elif quoted := self.take(r"\\Q(.*?)(?:\\E|\Z)"):
                parts += [self._literal(ord(each)) for each in quoted[1]]
            elif change := self.take(r"\(\?([imsU]*)(?:-([imsU]+))?([:)])"):
                flags = self._flags.union(change[1]).difference(change[2] or "")
                if change[3] == ":":
                    parts.append(self._bracketed(flags, depth))
                else:
                    self._flags = flags
            elif self.take(r"\((?:\?P?<\w+>|(?!\?))"):
                self.groups = number = self.groups + 1
                parts.append(Group(self._bracketed(self._flags, depth), number))
            elif self.take(r"\(\?"):
                self.fail("a lookaround or an unknown kind of group")
            else:
                parts.append(self._atom())
        return parts[0] if len(parts) == 1 else Series(tuple(parts))

    def _bracketed(self, flags: frozenset[str], depth: int) -> Tree:
        inside = self.choice(flags, depth + 1)
        if not self.take(r"\)"):
            self.fail("a missing )")
        return inside

    def _repeat(self, part: Tree, sign: str, low: str, comma: str, high: str, lazy: str) -> Tree:
        least, most = _COUNTS.get(sign) or (int(low), int(high or low))
        if comma and not high:
            most = None
        new = Repeat(part, least, most, is_greedy=bool(lazy) == ("U" in self._flags))
        if (most is not None and most < least) or _copies(new) > _MOST_REPEATS:
            self.fail(f"counts that fall, or that multiply to more than {_MOST_REPEATS:,},")
        return new

    def _atom(self) -> Tree:
        if self.take(r"\^"):
            return tree.LINE_START if "m" in self._flags else tree.TEXT_START
        if self.take(r"\$"):
            return tree.LINE_END if "m" in self._flags else tree.TEXT_END
        if self.take(r"\."):
            return Character(classes.complement(() if "s" in self._flags else ((10, 10),)))
        if escape := self.take(r"\\([AzbBC])"):
            return _ESCAPES[escape[1]]
        if start := self.take(r"\[(\^?)"):
            return Character(self._with_flags(self._members(), is_negated=bool(start[1])))
        named = self._named()
        return self._literal(self._code()) if named is None else Character(named)

    def _literal(self, code: int) -> Tree:
        return Character(self._with_flags(((code, code),)))

    def _with_flags(self, ranges: Ranges, *, is_negated: bool = False) -> Ranges:
        ranges = classes.in_any_case(ranges) if "i" in self._flags else ranges
        return classes.complement(ranges) if is_negated else ranges

    def _members(self) -> Ranges:
        """A ] that comes first is one of them."""
        ranges: list[tuple[int, int]] = []
        while True:
            if posix := self.take(r"\[:(\^?)(.*?):\]"):
                ranges += self._class(f"[:{posix[2]}:]", is_negated=bool(posix[1]))
            elif (named := self._named()) is not None:
                ranges += named
            else:
                first = self._code()
                ranges.append((first, self._code() if self.take(r"-(?=[^\]])") else first))
                if ranges[-1][1] < first:
                    self.fail("a range that falls")
            if self.take(r"\]"):
                return classes.union(ranges)

    def _named(self) -> Ranges | None:
        if perl := self.take(r"\\[dswDSW]"):
            return self._class(perl[0].lower(), is_negated=perl[0].isupper())
        if found := self.take(r"\\([pP])(?:\{(\^?)(.*?)\}|(.))"):
            is_negated = (found[1] == "P") != bool(found[2])
            return self._class(rf"\p{{{found[3] or found[4]}}}", is_negated=is_negated)
        return None

    def _class(self, name: str, *, is_negated: bool) -> Ranges:
        ranges = classes.named(name)
        if ranges is None:
            self.fail("an unknown class")
        return self._with_flags(ranges, is_negated=is_negated)

    def _code(self) -> int:
        """Of a character that stands for itself, or of an escape."""
        if plain := self.take(r"[^\\]|\\(?![0-9A-Za-z])[\0-\x7f]"):
            return ord(plain[0][-1])
        if control := self.take(r"\\([afnrtv])"):
            return ord(_CONTROLS[control[1]])
        if octal := self.take(r"\\(0[0-7]{0,2}|[1-7][0-7]{1,2})"):
            return int(octal[1], 8)
        digits = self.take(r"\\x(?:([0-9A-Fa-f]{2})|\{([0-9A-Fa-f]+)\})")
        if digits and (code := int(digits[1] or digits[2], 16)) <= classes.ALL[0][1]:
            return code
        is_escape = digits or self.take(r"\\")
        self.fail("a backreference or an unknown escape" if is_escape else "a missing ]")


def _choice(options: list[Tree]) -> Tree:
    """Neighbours of one character become one class, as in RE2."""
    joined: list[Tree] = []
    for is_single, run in itertools.groupby(options, lambda each: isinstance(each, Character)):
        members = list(run)
        if is_single and members[1:]:
            sets = (each.among for each in members if isinstance(each, Character))
            ranges = (x for each in sets for x in _as_joined(each))
            members = [Character(classes.union(ranges))]
        joined += members
    return joined[0] if len(joined) == 1 else Choice(tuple(joined))


def _as_joined(ranges: Ranges) -> Ranges:
    """RE2 keeps [Kk] as a k of any case, which takes in the Kelvin sign once it joins a class."""
    first = ranges[0][0] if ranges else 0
    is_letter = ord("A") <= first <= ord("Z") and ranges == ((first,) * 2, (first + 32,) * 2)
    return classes.in_any_case(ranges) if is_letter else ranges


def _copies(whole: Tree) -> int:
    """The most of any part, once the counts are written out."""
    inner = max(map(_copies, tree.parts_of(whole)), default=1)
    return inner * ((whole.most or whole.least or 1) if isinstance(whole, Repeat) else 1)
