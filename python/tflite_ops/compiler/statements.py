"""A body's lines as statements that know what they read and define, and how long they take."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from .dtypes import bool_, float32
from .expr import Expr

_NAME = re.compile(r"\b[vc]\d+(?:_\d+)?\b")
_DEFINITION = re.compile(r"auto (\w+) = (.*);")
_ASSIGNMENT = re.compile(r"(\w+) &?= ")

# Cycles on a Cortex-A55, which runs in order and so feels a schedule most. The latencies are
# padded, as LLVM adds and merges instructions.
LOAD_LATENCY = 6
_FLOAT_LATENCY, _INTEGER_LATENCY = 6, 3
_FLOAT32_DIVISION, _FLOAT64_DIVISION = 10, 19
_BITWISE = ("and", "or", "xor", "not", "select", "shift_left", "shift_right")


@dataclass(frozen=True, eq=False)
class Statement:
    text: str
    reads: tuple[str, ...]
    name: str = ""
    """Of the value that it defines. A store, an assignment and control flow have none."""
    registers: int = 0
    vector: int = 0
    """Which of the unrolled vectors it works on."""
    cycles: int = 1
    latency: int = _FLOAT_LATENCY
    divider_cycles: int = 0

    @property
    def is_exit(self) -> bool:
        return self.text.startswith("if (") and self.text.endswith(";")

    @property
    def starts_loop(self) -> bool:
        return self.text.startswith("for (")

    @property
    def ends_block(self) -> bool:
        return self.text == "}"

    def reading(self, new: str, *, instead_of: str) -> Statement:
        return replace(
            self,
            text=_renamed(self.text, {instead_of: new}),
            reads=tuple(new if each == instead_of else each for each in self.reads),
        )


class Listing:
    """Without what LLVM would remove: repeated values, unused ones and casts of bits."""

    def __init__(self, lines: Sequence[str], origins: Mapping[str, Expr], lanes: int) -> None:
        self._origins, self._lanes = origins, lanes
        self.constants: dict[str, Expr] = {}
        self.declarations: list[str] = []
        """The lines that define the constants, which are no statements."""
        self.statements = _without_unused(self._read(lines))

    def _read(self, lines: Sequence[str]) -> list[Statement]:
        variables = {found[1] for found in map(_ASSIGNMENT.match, lines) if found}
        substitutes: dict[str, str] = {}
        scopes: list[dict[str, str]] = [{}]
        statements = []
        for written in lines:
            line = _renamed(written, substitutes)
            if not (definition := _DEFINITION.fullmatch(line)):
                statements.append(Statement(line, _names_in(line)))
                if line.endswith("{"):
                    scopes.append(dict(scopes[-1]))
                elif line == "}":
                    scopes.pop()
                continue
            name, expression = definition.groups()
            reads, node = _names_in(expression), self._origins.get(name)
            is_fixed = variables.isdisjoint((name, *reads))
            known = scopes[0 if node is not None and node.kind == "constant" else -1]
            if is_fixed and node is not None and node.kind == "bitcast":
                substitutes[name] = expression
            elif is_fixed and known.setdefault(expression, name) != name:
                substitutes[name] = known[expression]
            elif node is not None and node.kind == "constant":
                self.constants[name] = node
                self.declarations.append(line)
            else:
                vector = int(name.partition("_")[2] or 0)
                statements.append(self._timed(Statement(line, reads, name, 1, vector), node))
        return statements

    def _timed(self, statement: Statement, node: Expr | None) -> Statement:
        if node is None:
            if "Opaque(" in statement.text:
                return replace(statement, cycles=0, latency=1)
            return statement if statement.reads else replace(statement, latency=LOAD_LATENCY)
        registers = 1 if node.dtype is bool_ else max(1, node.dtype.bits * self._lanes // 128)
        statement = replace(statement, registers=registers, cycles=registers)
        if node.kind in ("divide", "sqrt"):
            busy = registers * (_FLOAT32_DIVISION if node.dtype is float32 else _FLOAT64_DIVISION)
            return replace(statement, divider_cycles=busy, latency=busy + 3)
        if node.kind in _BITWISE or node.dtype.is_integer:
            return replace(statement, latency=_INTEGER_LATENCY)
        if node.kind == "fma" and node.operands[2].kind == "constant":
            # The instruction overwrites its addend, so that is copied first.
            return replace(statement, cycles=2 * registers)
        return statement


def lifetimes(statements: Sequence[Statement]) -> dict[str, range]:
    """For each value, the statements after which it must still be held."""
    first: dict[str, int] = {}
    last: dict[str, int] = {}
    for place, statement in enumerate(statements):
        last.update((name, place) for name in statement.reads if name in first)
        if statement.name:
            first[statement.name] = last[statement.name] = place
    return {name: range(first[name], last[name]) for name in first}


def pressure(statements: Sequence[Statement]) -> list[int]:
    """The registers that hold values after each statement."""
    changes = [0] * len(statements)
    for life in lifetimes(statements).values():
        changes[life.start] += statements[life.start].registers
        changes[life.stop] -= statements[life.start].registers
    return list(itertools.accumulate(changes))


def _names_in(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_NAME.findall(text)))


def _renamed(text: str, substitutes: Mapping[str, str]) -> str:
    return _NAME.sub(lambda found: substitutes.get(found[0], found[0]), text)


def _without_unused(statements: Sequence[Statement]) -> list[Statement]:
    used, kept = {""}, []
    for statement in reversed(statements):
        if statement.name in used:
            used.update(statement.reads)
            kept.append(statement)
    return kept[::-1]
