"""Fits a long body into NEON's registers, where LLVM would spill.

LLVM holds every constant through the whole loop, and starts more chains than there is room for.
Here the constants that do not fit are loaded where they are used, and the order is settled first.
"""

from __future__ import annotations

import math
import struct
from collections import Counter
from collections.abc import Callable, Sequence

from .dtypes import DType, bool_, uint32
from .expr import Expr
from .fill_stalls import fill_stalls
from .frugal_order import frugal_order
from .statements import LOAD_LATENCY, Listing, Statement, pressure

# LLVM's own order is the faster one, and up to here it does not spill: the registers for a body's
# values as written, and for its values and constants together.
_FEW_VALUES, _FEW_IN_ALL = 25, 39
# Of the 32, the rest are for copies, partial results and values that LLVM makes live longer.
_REGISTERS, _REGISTERS_WHEN_FILLING = 29, 27
# Registers that serve better for filling stalls than for holding constants.
_SLACK = 7
# A loaded constant is dropped if so many statements pass without it.
_PATIENCE = 24

Table = Callable[[Sequence[float], DType], str]
"""Defines a table, and gives its name."""


def gains_from_schedule(listing: Listing) -> bool:
    # A body that iterates holds more values across its loop than any order has room for.
    if any(each.starts_loop for each in listing.statements):
        return False
    values = max(pressure(listing.statements))
    used = {name for each in listing.statements for name in each.reads}
    return values > _FEW_VALUES or values + len(used & listing.constants.keys()) > _FEW_IN_ALL


class Schedule:
    """Only a body that `repeats` gains from holding constants in registers."""

    def __init__(self, listing: Listing, unroll: int, *, repeats: bool = True) -> None:
        self._listing = listing
        for halvings in range(unroll.bit_length()):
            self._order = frugal_order(listing.statements, together=unroll >> halvings)
            free = _REGISTERS - max(pressure(self._order))
            # One is for a constant that is being loaded.
            self.fits, self.has_room = free > 0, free > 1
            if self.fits:
                break
        constants = _constants_by_use(listing)
        in_loop = len(constants) if len(constants) < free else max(0, free - 1 - _SLACK)
        self._held = in_loop if repeats else 0
        self._pooled = constants[self._held :]

    def lines(self, table: Table) -> list[str]:
        loading = _with_loads(self._order, self._pooled)
        statements = fill_stalls(loading, _REGISTERS_WHEN_FILLING - self._held)
        lines = [*self._listing.declarations, *(each.text for each in statements)]
        if not self._pooled:
            return lines
        words = [word for name in self._pooled for word in _words(self._listing.constants[name])]
        return [f"const auto* const pool = {table(words, uint32)};", *lines]


def _constants_by_use(listing: Listing) -> list[str]:
    """The most used first. A zero, a shift or a divisor may become part of its instruction."""
    uses = Counter(
        name
        for statement in listing.statements
        for name in statement.reads
        if name in listing.constants
        and listing.constants[name].data
        and listing.constants[name].dtype is not bool_
        and not statement.text.endswith((f"<< {name};", f">> {name};", f"/ {name};"))
    )
    return [name for name, _ in uses.most_common()]


def _words(constant: Expr) -> tuple[int, ...]:
    """Of a register that is full of it."""
    dtype = constant.dtype
    bits = dtype.bit_pattern(constant.data) if dtype.is_float else constant.data
    lane = (bits % (1 << dtype.bits)).to_bytes(dtype.bits // 8, "little")
    return struct.unpack("<4I", lane * (128 // dtype.bits))


def _with_loads(statements: Sequence[Statement], pooled: Sequence[str]) -> list[Statement]:
    offsets = {name: 4 * slot for slot, name in enumerate(pooled)}
    loaded: dict[str, str] = {}
    last_used: dict[str, int] = {}
    result: list[Statement] = []
    for place, statement in enumerate(statements):
        if statement.ends_block:
            last_used.clear()
        for name in [each for each in statement.reads if each in offsets]:
            if place - last_used.get(name, -math.inf) > _PATIENCE:
                copy = loaded[name] = f"{name}_{place}"
                text = f"auto {copy} = LoadConstant<decltype({name})>(pool + {offsets[name]});"
                result.append(Statement(text, (), copy, registers=1, latency=LOAD_LATENCY))
            last_used[name] = place
            statement = statement.reading(loaded[name], instead_of=name)
        result.append(statement)
    return result
