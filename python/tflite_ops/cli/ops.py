"""List the ops, with their types and error bounds."""

from __future__ import annotations

import argparse
from typing import Any

from ..language import dtypes as dt
from ..ops import composite, registry
from ..ops.composite import Composite
from ..ops.definition import Op
from ..ops.describe import call_form, type_names
from ..ops.native import NativeOp
from . import options
from .console import Outcome, Progress, columns

_WRITTEN_OUT = "(written out by convert)"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="OP", help="only these, by either name")
    options.add_import(parser)
    options.add_library(parser)


def find(name: str) -> Op | NativeOp:
    """By its Python name, or by its name in a model."""
    found = registry.all_ops().get(name) or registry.find(name)
    if found is None:
        import difflib

        close = difflib.get_close_matches(name.lower(), registry.all_ops(), 1)
        hint = f"did you mean {close[0]}?" if close else "`tflite-ops ops` lists them"
        raise ValueError(f"there is no op {name!r}; {hint}")
    return found


def _only_composite(name: str) -> Composite | None:
    """The op of this name in a model, if it has a composite and no kernel."""
    return None if registry.find(name) else composite.find(name)


def _described(op: Op | NativeOp) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "name": op.name,
        "name_in_model": op.custom_name,
        "aliases": op.aliases,
        "builtin": op.builtin,
        "dtypes": list(op.data_types if isinstance(op, NativeOp) else map(str, op.dtypes)),
    }
    if isinstance(op, Op):
        bounds = {dtype.name: op.accuracy.bound(dtype) for dtype in op.dtypes}
        facts |= {"inputs": op.inputs, "attributes": op.attributes, "max_ulp": bounds}
    return facts


def _row(op: Op | NativeOp) -> list[str]:
    bound = ""
    if isinstance(op, Op) and dt.float32 in op.dtypes and op.group != "own":
        bound = f"{op.accuracy.bound(dt.float32):g}"
    return [call_form(op), op.custom_name, bound, type_names(op)]


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    from ..arrays.own import import_files
    from ..runtime.library import load

    import_files(arguments.imports)
    ops = [find(name) for name in arguments.names if not _only_composite(name)]
    ops += [] if arguments.names else registry.all_ops().values()
    named = [] if arguments.library else arguments.names or composite.all_composites()
    written_out = list(filter(None, map(_only_composite, named)))
    unknown: list[str] = []
    if arguments.library:
        held = load(arguments.library).op_names
        ops = [op for op in ops if op.custom_name in held]
        unknown = [] if arguments.names else [name for name in held if not registry.find(name)]
    rows = [["op", "in a model", "float32 ULP", "types"], *map(_row, ops)]
    rows += [["", name, "", ""] for name in unknown]
    rows += [[_WRITTEN_OUT, op.custom_name, "", type_names(op)] for op in written_out]
    data = [*map(_described, ops), *({"name_in_model": name} for name in unknown)]
    data += [
        {"name": None, "name_in_model": op.custom_name, "dtypes": op.data_types, "composite": True}
        for op in written_out
    ]
    return Outcome(data, columns(rows))
