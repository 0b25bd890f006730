"""A native op: one record here, and one `Run` in C++."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from ..language import dtypes as dt
from ..language.dtypes import DType
from ..language.routine import Routine
from .drawing import Arguments, Draw
from .record import Record, at_least
from .registry import register

__all__ = ["NativeOp", "at_least", "native"]

Drawer = Callable[[Draw], Arguments]


@dataclass(frozen=True, eq=False, kw_only=True)
class NativeOp(Record):
    source: str
    """The file in `tflite_ops/kernels` that has a type named `custom_name`, with a `Run`."""
    own_name: str | None = None
    needs: tuple[str, ...] = ()
    """The elementwise ops whose kernels it calls, which a selective build keeps."""
    routines: tuple[Routine, ...] = ()
    """The Python functions that its source calls on vectors."""
    per_isa: bool = False
    """Its source is measured to gain from wider vectors. Others are compiled for the least ISA."""
    keeps_quantization: bool = False
    """Each value of its outputs is one of its inputs', so they may share a scale."""
    moves_strings: bool = False
    """Its data may be strings, which `Run` sees as int64 handles. That of "" is 0."""
    compares_strings: bool = False
    """Likewise, and the handles are equal and ordered as the strings are."""
    uses_files: bool = False
    """It runs only under a delegate with a `checkpoint_folder`, so it has tests of its own."""
    builtin: str | None = None
    """The delegate runs this builtin on float16 and bfloat16."""
    replaces_builtin: bool = False
    """And on float32, where the stock kernel is wrong on some inputs."""
    outdoes_builtin: bool = False
    """And on every type, if the file has the `ranks`: the stock kernel is slow or loses NaN."""
    claiming_option: str | None = None
    """And wherever the builtin sets this option, which the kernel's `HasClaimingOption` reads."""

    aliases: ClassVar[tuple[str, ...]] = ()

    @property
    def name(self) -> str:
        return self.own_name or self.snake_case_name.removesuffix("_v2")

    @property
    def has_string_handles(self) -> bool:
        return self.moves_strings or self.compares_strings

    def types_for(self, attribute: str) -> tuple[str, ...]:
        has_strings = self.has_string_handles and attribute == self.data_variable
        return (*super().types_for(attribute), *["string"] * has_strings)

    @property
    def type_names(self) -> tuple[str, ...]:
        """Of all its operands. A selective build keeps some."""
        return tuple(dict.fromkeys(name for each in self.operands for name in self.types_of(each)))

    @property
    def claimed_types(self) -> tuple[str, ...]:
        """The types of data on which the delegate runs every node of its builtin."""
        types = ("float16", "bfloat16", *["float32"] * self.replaces_builtin)
        return tuple(name for name in types if self.builtin and name in self.data_types)

    @property
    def dtypes(self) -> tuple[DType, ...]:
        return tuple(dt.BY_NAME[name] for name in self.data_types if name in dt.BY_NAME)


def native(
    custom_name: str, summary: str, *, name: str | None = None, **facts: Any
) -> Callable[[Drawer], Drawer]:
    """Decorates the function that draws an op's calls. `Record` and `NativeOp` have the keywords.

    `name` is the Python name, where that of `custom_name` in snake case will not do.
    """

    def define(draw: Drawer) -> Drawer:
        op = NativeOp(custom_name=custom_name, summary=summary, draw=draw, own_name=name, **facts)
        register(op)
        return draw

    return define
