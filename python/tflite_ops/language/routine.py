"""Traced maths for a native op's kernel to call."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .dtypes import DType
from .expr import Expr
from .trace import Call, Function


@dataclass(frozen=True)
class Routine:
    """A function on `Expr`, as the C++ function `traced::NameInCamelCase` on vectors.

    Routines of one name are overloads. Several results come as a struct, for a structured binding.
    """

    body: Callable[..., Any]
    dtypes: tuple[DType, ...]
    """Of its arguments."""
    lane_bits: int = 32
    """Every vector has as many lanes as a register has of this width, which a mask has too."""

    @property
    def name(self) -> str:
        return self.body.__name__.title().replace("_", "")

    def trace(self) -> Call:
        results = Function(self.body)(*(Expr("input", each) for each in self.dtypes))
        first = results[0] if isinstance(results, tuple) else results
        call: Call = first.operands[0].data
        return call
