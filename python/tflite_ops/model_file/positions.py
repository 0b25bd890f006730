"""What numbers a file's parts outside the schema's own fields, where `to_bytes` cannot follow."""

from __future__ import annotations

from typing import Any

from .graph import Model
from .schema import ModelError

NPU_BYTECODE = "DISPATCH_OP"
COMPILED_FOR_NPU = (
    "the file was compiled for an NPU, and its bytecode cannot be carried over; convert the "
    "original model, and compile the result"
)
_MEMORY_PLAN = "OfflineMemoryAllocation"
# These number operators and tensors, so an edit makes them wrong. Without them a runtime keeps
# all operators with effects in order, plans memory itself and chooses its own hardware.
_POSITIONAL_METADATA = ("model_control_dependencies", _MEMORY_PLAN, "rtmeta")
# The weights of a model compressed for TFLite Micro are in buffers that only this names.
_COMPRESSION = "COMPRESSION_METADATA"


def check_saveable(model: Model) -> None:
    """Raises ModelError if saving would lose a part of the file."""
    if model.newer_table:
        raise ModelError(
            f"the file's {model.newer_table} has a field that is newer than the installed schema, "
            "and would be lost; upgrade ai-edge-litert"
        )
    if any(each.is_custom and each.name == NPU_BYTECODE for each in model.operators()):
        raise ModelError(f"{NPU_BYTECODE}: {COMPILED_FOR_NPU}")
    if _COMPRESSION in dict(model.metadata):
        raise ModelError(
            f"{_COMPRESSION}: the file's weights were compressed for TFLite Micro; convert the "
            "original model, and compress the result"
        )


def valid_metadata(model: Model, subgraphs: list[Any]) -> list[tuple[str, bytes]]:
    """The entries that still hold for these records of the model's subgraphs."""
    kept = [(name, data) for name, data in model.metadata if name not in _POSITIONAL_METADATA]
    if len(kept) == len(model.metadata) or _is_unedited(model, subgraphs):
        return model.metadata
    # Its commands hold the addresses that the plan gives the tensors.
    if _MEMORY_PLAN in dict(model.metadata) and any(
        op.name == "ethos-u" for op in model.operators()
    ):
        raise ModelError(f"ethos-u: {COMPILED_FOR_NPU}")
    return kept


def _is_unedited(model: Model, subgraphs: list[Any]) -> bool:
    has_same_operators = all(
        tuple(each.operators) == each.loaded_operators for each in model.subgraphs
    )
    loaded = model.stored.subgraphs or ()
    return has_same_operators and list(map(_layout, subgraphs)) == list(map(_layout, loaded))


def _layout(subgraph: Any) -> list[Any]:
    def listed(vector: Any) -> list[int]:
        return [] if vector is None else list(vector)

    return [
        *((each.name or b"", each.type, listed(each.shape)) for each in subgraph.tensors or ()),
        *((listed(each.inputs), listed(each.outputs)) for each in subgraph.operators or ()),
    ]
