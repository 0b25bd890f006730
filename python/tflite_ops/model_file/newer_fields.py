"""Finds fields that are newer than the installed schema, whose classes skip them silently."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from mmap import mmap
from typing import Any

import flatbuffers

from .schema import members, schema

_SLOT = flatbuffers.number_types.VOffsetTFlags
# A table's list of slots starts with its own size and the table's.
_HEADER_SLOTS = 2


def newer_table(content: bytes | mmap) -> str | None:
    """The name of the first table of the file that has such a field."""
    return next((kind for kind, table in _tables(content) if _is_newer(kind, table)), None)


def _tables(content: bytes | mmap) -> Iterator[tuple[str, Any]]:
    model = schema.Model.GetRootAs(content)
    yield "Model", model._tab
    yield from (("Buffer", model.Buffers(i)._tab) for i in range(model.BuffersLength()))
    for subgraph in map(model.Subgraphs, range(model.SubgraphsLength())):
        yield "SubGraph", subgraph._tab
        for tensor in map(subgraph.Tensors, range(subgraph.TensorsLength())):
            yield "Tensor", tensor._tab
            if ranges := tensor.Quantization():
                yield "QuantizationParameters", ranges._tab
                yield from _union("QuantizationDetails", ranges.DetailsType(), ranges.Details())
        for each in map(subgraph.Operators, range(subgraph.OperatorsLength())):
            yield "Operator", each._tab
            yield from _union("BuiltinOptions", each.BuiltinOptionsType(), each.BuiltinOptions())
            yield from _union("BuiltinOptions2", each.BuiltinOptions2Type(), each.BuiltinOptions2())


def _union(name: str, code: int, table: Any) -> Iterator[tuple[str, Any]]:
    """An unknown member goes by the union's name."""
    if code and table:
        yield _kinds(name).get(code, name), table


@cache
def _kinds(union: str) -> dict[int, str]:
    return {code: kind for kind, code in members(getattr(schema, union)).items()}


@cache
def _known_slots(kind: str) -> int | None:
    start = getattr(schema, f"{kind}Start", None)
    if start is None:
        return None
    builder = flatbuffers.Builder()
    start(builder)
    return _HEADER_SLOTS + len(builder.current_vtable)


def _is_newer(kind: str, table: Any) -> bool:
    known = _known_slots(kind)
    slots = table.Pos - table.Get(flatbuffers.number_types.SOffsetTFlags, table.Pos)
    width = _SLOT.bytewidth
    return known is None or any(
        map(table.Offset, range(known * width, table.Get(_SLOT, slots), width))
    )
