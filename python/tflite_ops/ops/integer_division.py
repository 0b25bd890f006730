"""Quotients and remainders of integers. The same ops on floats are elementwise."""

from __future__ import annotations

from typing import Any

from ..language import builder as b
from ..language import dtypes as dt
from ..language.builder import Term
from .composite import composite
from .drawing import Arguments, Draw
from .native import native
from .nodes import Node
from .op_defs import Attribute, OpDef, arguments

_BEYOND_INT32 = (dt.int64, dt.uint32, dt.uint64)


def _operands(d: Draw, shapes: list[list[int]]) -> Arguments:
    """Of any size and sign that the type holds. No divisor is 0."""
    ends = d.np.iinfo(d["T"])

    def integers(shape: list[int]) -> Any:
        values = d.random.integers(ends.min + 1, ends.max, shape, d["T"], endpoint=True)
        return d.np.asarray(values >> d.random.integers(0, ends.bits, shape, d["T"]))

    x, y = map(integers, shapes)
    return {"x": x, "y": y + (y == 0)}


def _timed(d: Draw, n: int) -> list[Arguments]:
    d.types["T"] = "int64"
    return [{"x": d.integers(-n, n, [n]), "y": y} for y in (7, d.integers(1, 999, [n]))]


def _in_tensorflow(tf: Any, x: Any, y: Any, rounds_down: bool, gives_remainder: bool) -> Any:
    quotient = (tf.raw_ops.FloorDiv if rounds_down else tf.raw_ops.TruncateDiv)(x=x, y=y)
    return x - quotient * y if gives_remainder else quotient


@native(
    "IntegerDivide",
    "the quotients or remainders of integers that no builtin divides",
    source="array/integer_divide.cc",
    own_definition=OpDef(
        "IntegerDivide",
        arguments("x:T y:T"),
        arguments("z:T"),
        {
            "T": Attribute("type"),
            **dict.fromkeys(("rounds_down", "gives_remainder"), Attribute("bool", True, False)),
        },
    ),
    types={"T": _BEYOND_INT32},
    reference=_in_tensorflow,
    timed=_timed,
)
def _broadcasting(d: Draw) -> Arguments:
    shape = d.shape(0, 5)
    other = [d.one_of(size, size, 1) for size in shape[d.one_of(0, 0, 1, 5) :]]
    return _operands(d, d.one_of([shape, other], [other, shape]))


def _divide(x: Term, y: Term, *, rounds_down: bool, gives_remainder: bool) -> Term:
    if dt.BY_NAME[x.dtype] in _BEYOND_INT32:
        options = {"rounds_down": rounds_down, "gives_remainder": gives_remainder}
        return b.op("IntegerDivide", [x, y], b.Broadcast([x, y]).shape, **options)
    top, bottom = x.to("int32"), y.to("int32")
    if rounds_down:
        return (top % bottom if gives_remainder else top // bottom).to(x.dtype)
    quotient = top / bottom
    return (top - quotient * bottom if gives_remainder else quotient).to(x.dtype)


def _is_beyond_int32(node: Node) -> bool:
    return dt.BY_NAME[node.inputs[0].dtype] in _BEYOND_INT32


def _is_unsigned(node: Node) -> bool:
    return node.inputs[0].dtype.startswith("uint")


_SHARED = {"draw": _broadcasting, "timed": _timed}
_ANY, _WIDE = {"T": dt.INTEGERS}, {"T": dt.WIDE_INTEGERS}


@composite("Div", "x / y, rounded to zero", types=_ANY, whole=_is_beyond_int32, **_SHARED)
@composite("TruncateDiv", "x / y, rounded to zero", types=_ANY, **_SHARED)
def truncate_div(x: Term, y: Term) -> Term:
    return _divide(x, y, rounds_down=False, gives_remainder=False)


@composite("FloorDiv", "x / y, rounded down", types=_ANY, whole=_is_beyond_int32, **_SHARED)
def floor_div(x: Term, y: Term) -> Term:
    return _divide(x, y, rounds_down=True, gives_remainder=False)


@composite("Mod", "the remainder with the sign of x", types=_WIDE, **_SHARED)
@composite("TruncateMod", "the remainder with the sign of x", types=_WIDE, **_SHARED)
def truncate_mod(x: Term, y: Term) -> Term:
    return _divide(x, y, rounds_down=False, gives_remainder=True)


@composite(
    "FloorMod", "the remainder with the sign of y", types=_ANY, whole=_is_unsigned, **_SHARED
)
def floor_mod(x: Term, y: Term) -> Term:
    return _divide(x, y, rounds_down=True, gives_remainder=True)
