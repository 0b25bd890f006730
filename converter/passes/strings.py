"""Keeps strings from what the stock runtimes do wrongly or slowly with them."""

from __future__ import annotations

import struct

from ...model_file import Model, Operator
from ..compatibility.native_stand_ins import as_native

# A runtime reads the count even of a tensor with no elements.
_NO_STRINGS = struct.pack("<2i", 0, 8)


def repair_strings(model: Model) -> None:
    for subgraph in model.subgraphs:
        for tensor in subgraph.tensors:
            if tensor.dtype == "string" and tensor.is_constant and not tensor.data:
                tensor.data = _NO_STRINGS
        subgraph.rewrite(lambda old: as_native(old) if _needs_our_kernel(old) else None)


def _needs_our_kernel(old: Operator) -> bool:
    if old.is_custom or not old.outputs or old.outputs[0].dtype != "string":
        return False
    shape = old.inputs[0].shape if old.inputs else None
    match old.name:
        case "FILL" | "GATHER_ND":
            return False
        case "GATHER":
            return shape is None or len(shape) != 1
        case "SLICE":  # LiteRT keeps the shape of its first result.
            return old.outputs[0].shape is None or -1 in old.outputs[0].shape
        case "STRIDED_SLICE":
            return bool(old.options.ellipsisMask)
        case "TILE":  # It writes its whole result again for each matrix.
            return shape is None or len(shape) > 2
    return True
