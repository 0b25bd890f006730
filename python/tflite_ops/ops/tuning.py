"""What makes an elementwise op's kernels faster."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..language.dtypes import DType, float32
from ..language.expr import Expr


class Shortcut(NamedTuple):
    """Another definition of a unary op, used where `fma` rounds once."""

    body: Callable[[Expr], tuple[Expr, Expr]]
    """Gives the op's own bits, and the lanes for which it may not."""
    dtypes: tuple[DType, ...] = (float32,)
    spares_divider: bool = False
    """It is no faster alone, so it takes one vector of a block while the divider does the rest."""


@dataclass(frozen=True)
class Tuning:
    specialized: Sequence[str] = ()
    """Float attributes whose default gets a kernel of its own, and then arrives as a number."""
    unroll: Mapping[DType, int] = field(default_factory=dict)
    """Vectors in flight on AVX2, by type, where a measurement beats the emitter's choice."""
    links_in_parts: bool = False
    """For want of registers, it is faster in a chain if it takes a third of a block at a time."""
    shortcut: Shortcut | None = None
