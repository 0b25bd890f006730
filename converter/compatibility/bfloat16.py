"""2.14 has no bfloat16 tensors, so they become float32 tensors that hold rounded values."""

from __future__ import annotations

import dataclasses

from ...inspection import stock, use_of
from ...language import dtypes as dt
from ...language.expr import Expr, select
from ...language.primitives import is_nan
from ...model_file import Model, Operator, operator
from ...model_file.terms import term_of
from ...ops.definition import Op
from ..errors import ConversionError
from ..lowering.builtins_only.elementwise import in_builtins
from ..lowering.writer import write
from .older_types import MOVE_DATA

_KEEP_VALUES = MOVE_DATA | {"IF", "WHILE", "READ_VARIABLE", "MAXIMUM", "MINIMUM", "ABS", "NEG"}
_UNIFORM = ("RandomUniform", "StatelessRandomUniformV2")
_WAY_OUT = (
    "which tflite-runtime 2.14 lacks; use float32 there, or for current LiteRT alone pass "
    "newest_runtime=True (--newest-runtime)"
)


def widen_bfloat16(model: Model) -> None:
    main = model.subgraphs[0]
    for subgraph in {main, *(each.subgraph for each in model.signatures.values())}:
        for end in (*subgraph.inputs, *subgraph.outputs):
            if end.dtype == "bfloat16":
                raise ConversionError(f"the input or output {end.name!r} is bfloat16, {_WAY_OUT}")
    for subgraph in model.subgraphs:
        subgraph.rewrite(_widened)
        for tensor in subgraph.tensors:
            if tensor.dtype == "bfloat16":
                tensor.data = tensor.data and tensor.array().astype("float32").tobytes()
                tensor.dtype = "float32"


def _widened(old: Operator) -> list[Operator] | None:
    if all(each.dtype != "bfloat16" for each in old.tensors):
        return None
    found = use_of(old)
    op = found.op if found else None
    reads_bits = isinstance(op, Op) and not op.types.widens_halves and op.builtin not in MOVE_DATA
    if old.name == "BITCAST" or reads_bits or (old.is_custom and not found):
        raise ConversionError(f"{old.name} depends on the format of bfloat16, {_WAY_OUT}")
    new = dataclasses.replace(old, outputs=list(old.outputs))
    if op and op.builtin == "CAST":
        new = operator("CAST", old.inputs, old.outputs)
    elif support := stock.table().get((stock.OLDEST, old.name)):
        new.version = old.version if old.version in support.versions else support.versions[0]
    meaning = op.builtin if op else old.name
    narrowed = _last_digits if op and op.custom_name in _UNIFORM else _rounded
    operators = [new]
    for index, output in enumerate(old.outputs):
        if output.dtype == "bfloat16" and meaning not in _KEEP_VALUES:
            new.outputs[index] = output.like(f"{output.name}/unrounded", dtype="float32")
            unrounded = term_of(new.outputs[index], is_resizable=True)
            operators += write(in_builtins(narrowed, unrounded), [output])
    return operators


def _last_digits(x: Expr) -> Expr:
    """A uniform bfloat16 number has the last 7 of the 23 random bits that a float32 one has."""
    return ((x * 2**23).to(dt.int32) & 127).to(dt.float32) / 128


def _rounded(x: Expr) -> Expr:
    """To the nearest bfloat16, with ties to even."""
    top = x.bits >> 16
    return select(is_nan(x), x, (((x.bits + (top & 1) + 0x7FFF) >> 16) << 16).view(dt.float32))
