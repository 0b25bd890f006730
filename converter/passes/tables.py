"""Puts the entries of lookup tables into a model, and makes builtins of the tables that can be."""

from __future__ import annotations

import copy
import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from ...inspection import use_of
from ...language import builder as b
from ...model_file import Model, Operator, Subgraph, Tensor, operator, schema
from ...model_file.schema import DTYPE_CODES
from ...model_file.terms import term_of
from ...ops import tables
from ..errors import ConversionError
from ..lowering.writer import write

Entries = tuple[Tensor, Tensor]
"""Constant keys, and their values."""

_BUILTINS = {
    tables.STATIC: "HASHTABLE",
    tables.FIND: "HASHTABLE_FIND",
    tables.IMPORT: "HASHTABLE_IMPORT",
    tables.SIZE: "HASHTABLE_SIZE",
}
_BUILTIN_TYPES = {DTYPE_CODES["string"], DTYPE_CODES["int64"]}
# Past this, the stock kernel's loading is slow enough to be worth the library.
_MOST_BUILTIN_ENTRIES = 100_000


def fill(model: Model, contents: Mapping[str, Entries]) -> None:
    """Each table of these names imports its entries before the first call of any signature."""
    _refuse_dense_export(model)
    makers = {x.attributes["shared_name"]: x for x in model.operators() if x.name in tables.MAKERS}
    steps = []
    for name in filter(makers.__contains__, contents):
        old = makers[name]
        handle = old.outputs[0].like(name)
        inputs = list(map(copy.copy, old.inputs))
        steps.append(Operator(old.name, True, inputs, [handle], None, old.custom_options))
        steps.append(operator(tables.IMPORT, [handle, *contents[name]], []))
    if steps:
        _run_once(model, steps)


def _refuse_dense_export(model: Model) -> None:
    if not any(each.name == tables.DENSE for each in model.operators()):
        return
    makers = {x: each.name for each in model.operators() for x in each.outputs}
    for each in model.operators():
        # In a loop or a branch, it may be any of the tables.
        if _name(each) == tables.EXPORT and makers.get(each.inputs[0]) in (tables.DENSE, None):
            raise ConversionError(
                "the export() of a DenseHashTable gives TensorFlow's own buckets; use a "
                "MutableHashTable"
            )


def _run_once(model: Model, steps: list[Operator]) -> None:
    present = (each for each in model.operators() if each.name == "CALL_ONCE")
    if first := next(present, None):
        index = first.options.initSubgraphIndex
    else:
        index = len(model.subgraphs)
        model.subgraphs.append(Subgraph(name="fill_tables"))
    model.subgraphs[index].operators += steps
    for signature in model.signatures.values():
        operators = signature.subgraph.operators
        if not any(each.name == "CALL_ONCE" for each in operators):
            options = schema.CallOnceOptionsT(initSubgraphIndex=index)
            operators.insert(0, operator("CALL_ONCE", [], [], options))


def prefer_builtins(model: Model, *, builtins_only: bool) -> None:
    """TFLite has static tables between string and int64, with which a model may need no library."""
    ours = [(x, use.op) for x in model.operators() if x.is_custom and (use := use_of(x))]
    on_tables = [x for x, op in ours if getattr(op, "family", "") == "tables"]
    if not on_tables or not all(map(_has_builtin, on_tables)):
        return
    imports = (each for each in on_tables if _name(each) == tables.IMPORT)
    entries = sum(math.prod(each.inputs[1].shape or ()) for each in imports)
    if not builtins_only and (len(ours) > len(on_tables) or entries > _MOST_BUILTIN_ENTRIES):
        return
    numbers: dict[Any, int] = {}
    for subgraph in model.subgraphs:
        subgraph.rewrite(lambda old: _as_builtins(old, numbers) if old in on_tables else None)


def _name(op: Operator) -> str:
    return op.name.removeprefix("Flex")


def _types(maker: Operator) -> list[Any]:
    names = (maker.attributes.get(each) for each in ("key_dtype", "value_dtype"))
    return [DTYPE_CODES.get(each, each) for each in names]  # type: ignore[arg-type]


def _has_builtin(op: Operator) -> bool:
    if _name(op) == tables.STATIC:
        return {*_types(op)} == _BUILTIN_TYPES and bool(op.attributes.get("shared_name"))
    return _name(op) in _BUILTINS


def _as_builtins(old: Operator, numbers: dict[Any, int]) -> list[Operator]:
    name = _BUILTINS[_name(old)]
    if name == "HASHTABLE":
        identity = old.attributes.get("container"), old.attributes["shared_name"]
        # Variables are in the same map of resources, from 0 up.
        number = numbers.setdefault(identity, 2**30 + len(numbers))
        return [operator(name, [], old.outputs, schema.HashtableOptionsT(number, *_types(old)))]
    if name != "HASHTABLE_SIZE":
        return [operator(name, old.inputs, old.outputs)]
    # The builtin gives a vector of one.
    (size,) = old.outputs
    vector = dataclasses.replace(size.like(f"{size.name}/vector"), shape=(1,))
    scalar = b.op("SQUEEZE", [term_of(vector)], (), squeezeDims=[0])
    return [operator(name, old.inputs, [vector]), *write(scalar, [size])]
