"""What quantizing did to a model."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Protocol

_MOST_NAMES_PRINTED = 5


class Progress(Protocol):
    def __call__(self, stage: str, done: int = 0, total: int | None = None, /) -> None: ...


@dataclass(frozen=True)
class Kept:
    """A tensor or layer that is wider than the mode asks for."""

    name: str
    form: str
    reason: str
    cost: float | None = None
    """The error that narrowing it alone gives the worst output, where that was measured."""

    def __str__(self) -> str:
        if self.cost is None:
            return repr(self.name)
        return f"{self.name!r} ({f'{self.cost:.1%}' if self.cost < 10 else 'over 1000%'})"


@dataclass(frozen=True)
class Report:
    mode: str
    max_error: float
    errors: dict[str, float]
    """Each output's relative RMS error against the float model. Empty if there was no data."""
    measured_on: str
    bytes_before: int
    bytes_after: int
    kept: list[Kept]

    def __str__(self) -> str:
        sizes = f"{self.bytes_before:,} bytes to {self.bytes_after:,}"
        lines = [f"Quantized to {self.mode}: {sizes} ({self.bytes_after / self.bytes_before:.0%})"]
        if self.errors:
            lines.append(f"Error on {self.measured_on} (bound {100 * self.max_error:g}%):")
            lines += [f"  {name}: {error:.2%}" for name, error in self.errors.items()]
        else:
            lines.append("The error was not measured; give examples of real inputs to bound it")
        groups = defaultdict(list)
        for each in self.kept:
            groups[each.form, each.reason].append(each)
        for (form, reason), group in groups.items():
            lines.append(f"{len(group)} kept {form}, {reason}:")
            lines += [f"  {each}" for each in group[:_MOST_NAMES_PRINTED]]
            if len(group) > _MOST_NAMES_PRINTED:
                lines.append(f"  and {len(group) - _MOST_NAMES_PRINTED} more")
        return "\n".join(lines)
