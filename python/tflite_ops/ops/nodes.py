"""One use of an op, in a TensorFlow graph or in a file, as a record is asked about it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Operand:
    dtype: str
    shape: tuple[int, ...] | None = None
    """-1 is a dynamic size, and None an unknown rank."""
    is_constant: bool = False


@dataclass(frozen=True)
class Node:
    inputs: Sequence[Operand]
    """Those of a list follow one another."""
    outputs: Sequence[Operand]
    attributes: Mapping[str, Any] = field(default_factory=dict)
