"""The ops that nothing runs as they are, but that `convert` writes out in others."""

from __future__ import annotations

from ..language.terms import CannotLower
from ..model_file import ModelError, Operator
from ..model_file.terms import inputs_of
from ..ops import composite, own_composites, registry
from .operands import node_of

_CONVERT_FIRST = "run `tflite-ops convert` on this file first"


def advice(operator: Operator) -> str | None:
    """None for an op that has no composite."""
    if not operator.is_custom:
        return None
    if own := own_composites.find(operator.name, operator.version):
        return f"{_CONVERT_FIRST}, which puts the composite at {own.place} in its place"
    if not (record := composite.find(operator.name)):
        return None
    # One that gives an elementwise op strings has nothing to say of other types.
    if registry.find(operator.name) and all(
        x.dtype not in record.data_types for x in operator.inputs
    ):
        return None
    try:
        record.build(node_of(operator), inputs_of(operator, is_resizable=False))
    except (CannotLower, ModelError) as reason:
        return f"tflite-ops has {record.custom_name}, but {reason}"
    return f"{_CONVERT_FIRST}, which writes the op out in others"
