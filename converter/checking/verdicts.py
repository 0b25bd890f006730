"""What a check can come to."""

from __future__ import annotations

from dataclasses import dataclass


class CheckWarning(UserWarning):
    """The model was converted, but not compared with its source. The message says why."""


class CannotCheck(Exception):
    """With the reason, as a clause."""


@dataclass(frozen=True)
class Difference:
    """Of one output."""

    signature: str
    output: str
    absolute: float
    relative: float
    tolerance: float
    """On the relative error, where that is largest."""
    problem: str | None = None
    is_random: bool = False
    """Then only its type and rank are compared."""
