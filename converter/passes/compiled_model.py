"""Fits a model's outputs to CompiledModel, which points each at a buffer before the run."""

from __future__ import annotations

from collections.abc import Iterable

from ...model_file import Model, Operator, Subgraph, Tensor
from ..lowering.lists import list_op_name
from .copies import is_text, separate_signature_outputs
from .dynamic_sizes import is_dynamic, is_elementwise, is_sized_when_run, size_operands

_SHRINK = {"SUB", "DIV", "FLOOR_DIV", "MAXIMUM"}
_COUNT_VALUES = {
    "EMBEDDING_LOOKUP_SPARSE",
    "NON_MAX_SUPPRESSION_V4",
    "NON_MAX_SUPPRESSION_V5",
    "UNIQUE",
    "WHERE",
}


def fit_outputs(model: Model) -> bool:
    """Afterwards each output reaches its buffer, or the call fails. Returns whether it changed any.

    A kernel that sizes its output as it runs writes to memory of its own, so a copy follows it.
    An output that may turn out empty is stored as empty, so that LiteRT's own buffer for it is
    too small for any other answer. One of the usual size would keep its zeros for an empty answer.
    """
    has_changed = False
    for signature in model.signatures.values():
        graph = signature.subgraph
        count = len(graph.operators)
        late = (y for each in graph.operators if _may_size_late(each) for y in each.outputs)
        separate_signature_outputs(signature, also={y for y in late if not is_text(y)})
        has_changed |= len(graph.operators) > count
        for y, axes in _axes_that_may_be_empty(graph).items():
            sizes = [0 if axis in axes else abs(size) for axis, size in enumerate(y.shape or ())]
            has_changed |= y.stored.shape is None or list(y.stored.shape) != sizes
            y.stored.shape, y.stored.shapeSignature = sizes, list(y.shape or ())
    return has_changed


def _may_size_late(op: Operator) -> bool:
    if op.is_custom:
        return not is_elementwise(op)
    if op.name == "SLICE":
        return is_dynamic(op.outputs[0]) and not all(x.is_constant for x in op.inputs[1:])
    return op.name in _COUNT_VALUES or is_sized_when_run(op)


def _axes_that_may_be_empty(graph: Subgraph) -> dict[Tensor, list[int]]:
    """Of outputs. Arithmetic on sizes, which counts a sound's frames, is taken to spare a batch."""
    differences = (x for each in graph.operators if each.name in _SHRINK for x in each.outputs)
    by_data, by_arithmetic = _sized_by(graph, graph.inputs), _sized_by(graph, differences)
    has_batch = any(x.shape and x.shape[1:] and x.shape[0] < 0 for x in graph.inputs)
    found = {}
    for y in graph.outputs:
        if (y in by_data or y in by_arithmetic) and not is_text(y):
            first = int(has_batch and y not in by_data)
            found[y] = [axis for axis, n in enumerate(y.shape or ()) if n < 0 and axis >= first]
    return {y: axes for y, axes in found.items() if axes}


def _sized_by(graph: Subgraph, values: Iterable[Tensor]) -> set[Tensor]:
    """Loops and lists are taken to follow the inputs' shapes, as those of a recurrent layer do."""
    data = set(values)
    sized: set[Tensor] = set()
    for op in graph.operators:
        is_sized = not sized.isdisjoint(op.inputs)
        if is_sized or (op.name not in ("SHAPE", "RANK") and not data.isdisjoint(op.inputs)):
            data.update(op.outputs)
        if is_sized or not data.isdisjoint(_sizing_values(op)):
            sized.update(filter(is_dynamic, op.outputs))
    return sized


def _sizing_values(op: Operator) -> list[Tensor]:
    if not _may_size_late(op) or op.called_subgraphs or list_op_name(op):
        return []
    if op.is_custom or op.name in _COUNT_VALUES or op.name == "RANGE":
        return op.inputs
    return op.inputs[2:] if op.name == "SLICE" else size_operands(op)
