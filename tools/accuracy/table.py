"""The text of docs/ops.md, from the registry and the committed measurements."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterable, Sequence

from tflite_ops.language import dtypes as dt
from tflite_ops.language.dtypes import DType
from tflite_ops.ops import registry
from tflite_ops.ops.composite import all_composites
from tflite_ops.ops.definition import Op
from tflite_ops.ops.describe import call_form, type_names
from tflite_ops.ops.native import NativeOp
from tflite_ops.ops.record import Record

from . import lowered, records
from .cases import Case, cases
from .prove import is_recorded
from .reference import is_compared_exactly

_GROUPS = {
    "core": "Elementary functions",
    "erf": "The erf family",
    "activation": "Activations",
    "special": "Special functions",
    "arithmetic": "Arithmetic, logic and casts",
    "gradient": "Gradients",
}
_INTRODUCTION = """\
<!-- Written by `python -m tools.accuracy --docs docs`. Edit accuracy/table.py instead. -->
# The ops

Each elementwise op is a function in `tflite_ops.math`, and inputs broadcast by NumPy's rules. In a
model it has the name in the second column, with or without `Flex` in front. Among the types,
"floats" is float16, bfloat16, float32 and float64, "complex" is complex64 and complex128, and
"integers" is the signed and unsigned types of 8 to 64 bits. [The errors](#errors) follow the list.
"""
_COMPOSITES = """\
## Ops that `convert` writes out

These have no kernel. `convert` replaces each with other ops, which are builtins wherever the type
allows. A file from the stock converter that has one
[needs converting](model-contract.md#flex-ops)."""
_ERRORS = """\
## Errors

Errors are in ULPs of the exact value, or of its modulus; [accuracy.md](accuracy.md) has the measure
and the method. A figure is the largest over the ISAs {isas}, rounded up. "Exhaustive" means that
every input of the type was tried. A bound of 0.5 means correctly rounded, and † that the error is
absolute near a root. Comparisons, selection, casts, `scale` and ops with an integer result have no
rounding of their own, and are tested for equality.

The `builtins_only` column is sampled on a bare LiteRT. The stock kernels flush subnormals, so there
an ULP is never less than 2^-126, and a subnormal input may count as zero. `floor_mod` is the stock
builtin, which loses a subnormal remainder on the way: that takes a divisor below 2^-102.
"""


def render() -> str:
    ops = [op for op in registry.elementwise_ops().values() if op.group in _GROUPS]
    native = sorted(registry.native_ops().values(), key=lambda op: (op.family, op.custom_name))
    measured = [case for op in ops for case in cases(op) if is_recorded(case)]
    stored = {case: records.read(case) for case in measured}
    isas = sorted({f"`{isa}`" for record in stored.values() if record for isa in record.errors})
    sections = [_INTRODUCTION]
    for group, title in _GROUPS.items():
        sections.append(_list(title, [op for op in ops if op.group == group]))
    sections.append(_list("Native ops", native))
    sections.append(_composites())
    sections.append(_ERRORS.format(isas=", ".join(isas)))
    for dtype in dt.float32, dt.float64, *dt.HALVES, *dt.COMPLEX, *dt.WIDE_INTEGERS:
        sections.append(
            _errors(dtype, [case for case in measured if case.signature.dtype is dtype])
        )
    return "\n".join(sections)


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = [" | ".join(cell.replace("|", r"\|") for cell in line) for line in lines]
    return f"{title}\n\n" + "".join(f"| {line} |\n" for line in cells)


def _list(title: str, ops: Sequence[Op | NativeOp]) -> str:
    rows = [
        [
            f"`{call_form(op)}`",
            ", ".join([op.custom_name, *op.aliases]),
            type_names(op),
            _summary(op),
        ]
        for op in ops
    ]
    return _table(f"## {title}", ["op", "in a model", "types", "meaning"], rows)


def _composites() -> str:
    rows = [[name, type_names(op), _summary(op)] for name, op in all_composites().items()]
    return _table(_COMPOSITES, ["TensorFlow's op", "types", "meaning"], rows)


def _summary(op: Op | Record) -> str:
    text = op.summary if isinstance(op, Record) else inspect.getdoc(op.body) or ""
    return " ".join(text.split("\n\n")[0].split()).replace("*", r"\*").replace("<", r"\<")


def _errors(dtype: DType, chosen: Sequence[Case]) -> str:
    header = ["op", "bound", "largest", "method", "worst input"]
    rows = [_measurement(case) for case in chosen]
    if dtype is dt.float32:
        header.append("`builtins_only`")
        errors = lowered.read()
        for row, case in zip(rows, chosen, strict=True):
            error = errors.get(case.name, math.nan)
            row.append("refused" if error is None else _figure(error))
    return _table(f"### {dtype}", header, rows)


def _measurement(case: Case) -> list[str]:
    has_floor = case.op.accuracy.error_floor is not None and not case.signature.dtype.is_complex
    bound = "equal" if is_compared_exactly(case) else f"{case.bound:g}{' †' * has_floor}"
    row = [f"`{case.name.rpartition(' ')[0]}`", bound]
    record = records.read(case)
    if record is None or not record.is_current(case):
        return [*row, "", "not measured", ""]
    isa = max(sorted(record.errors), key=record.errors.__getitem__)
    point = ", ".join(record.worst_inputs[isa]) if record.errors[isa] else ""
    method = "exhaustive" if record.is_exhaustive else "sampled"
    return [*row, _figure(record.errors[isa]), method, point]


def _figure(error: float) -> str:
    return f"{math.ceil(round(error * 100, 6)) / 100:g}" if math.isfinite(error) else str(error)
