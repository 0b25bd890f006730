"""Moves later statements into the waits of an in-order core, as far as there are registers."""

from __future__ import annotations

import bisect
from collections.abc import Sequence

from .statements import Statement, lifetimes, pressure

_CANDIDATES = 12


def fill_stalls(statements: Sequence[Statement], registers: int) -> list[Statement]:
    """The new order fits in `registers` wherever the old order did."""
    core = _Core(statements, registers)
    return [core.issue() for _ in statements]


class _Core:
    """Knows each statement by its place in the old order. Those not yet issued keep that order."""

    def __init__(self, statements: Sequence[Statement], registers: int) -> None:
        self._statements, self._registers = statements, registers
        self._pressure = pressure(statements)
        self._lives = lifetimes(statements)
        self._readers: dict[str, list[int]] = {name: [] for name in self._lives}
        self._operands = [[n for n in each.reads if n in self._lives] for each in statements]
        for place, names in enumerate(self._operands):
            for name in names:
                self._readers[name].append(place)
        self._missing = list(map(len, self._operands))
        self._ready = [place for place, count in enumerate(self._missing) if not count]
        self._barriers = [place for place, each in enumerate(statements) if not each.name]
        self._operands_arrive = [0] * len(statements)
        self._divider_is_free = self._clock = 0

    def issue(self) -> Statement:
        place = self._choose()
        statement, start = self._statements[place], self._start(place)
        self._ready.remove(place)
        self._clock = start + statement.cycles
        if statement.divider_cycles:
            self._divider_is_free = start + statement.divider_cycles
        for name in self._operands[place]:
            self._readers[name].remove(place)
        arrival = self._clock - 1 + statement.latency
        for reader in self._readers.get(statement.name, ()):
            self._operands_arrive[reader] = max(self._operands_arrive[reader], arrival)
            self._missing[reader] -= 1
            if not self._missing[reader]:
                bisect.insort(self._ready, reader)
        return statement

    def _start(self, place: int) -> int:
        divider = self._divider_is_free if self._statements[place].divider_cycles else 0
        return max(self._clock, self._operands_arrive[place], divider)

    def _choose(self) -> int:
        """What can start soonest, and of those a division, which has the longest to go."""
        first = self._ready[0]
        barrier = self._barriers[bisect.bisect_left(self._barriers, first)]
        candidates = [place for place in self._ready[:_CANDIDATES] if place < barrier]
        candidates.sort(key=lambda at: (self._start(at), not self._statements[at].divider_cycles))
        for place in candidates:
            if place == first:
                break
            held = self._pressure_if_overtaking(first, place)
            if max(held) <= self._registers:
                self._pressure[first:place] = held
                return place
        return first

    def _pressure_if_overtaking(self, first: int, place: int) -> list[int]:
        held = [each + self._statements[place].registers for each in self._pressure[first:place]]
        for name in self._operands[place]:
            *earlier, last = self._readers[name]
            if last == place:
                freed = self._statements[self._lives[name].start].registers
                since = earlier[-1] - first if earlier else 0
                held[since:] = [each - freed for each in held[since:]]
        return held
