"""A topological order that moves as little as it can."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)


def dependencies_first(
    roots: Sequence[Item], needs: Callable[[Item], Iterable[Item]]
) -> list[Item]:
    """The roots in their order, each after whatever it needs. There must be no cycle."""
    ordered: dict[Item, None] = {}
    pending = list(reversed(roots))
    while pending:
        waiting = [each for each in needs(pending[-1]) if each not in ordered]
        if waiting:
            pending += reversed(waiting)
        else:
            ordered[pending.pop()] = None
    return list(ordered)
