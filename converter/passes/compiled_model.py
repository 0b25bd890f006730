"""Fits a model's outputs to CompiledModel, which points each at a buffer before the run."""

from __future__ import annotations

from collections.abc import Iterable

from ...model_file import Model, Operator, Subgraph, Tensor
from ..lowering.lists import list_op_name
from .copies import HANDLES, is_text, separate_signature_outputs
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
        count, results = len(graph.operators), list(graph.outputs)
        late = {y for each in graph.operators if _may_size_late(each) for y in each.outputs}
        emptied = (y for y, sizes in _empty_sizes(graph).items() if not _is_stored_as(y, sizes))
        # These too, since an empty buffer is overrun by a single row that a stock one would hold.
        late |= _sized_by(graph, graph.inputs).intersection(emptied)
        late |= _unchecked_copies(graph)
        separate_signature_outputs(signature, also={y for y in late if not is_text(y)})
        has_changed |= len(graph.operators) > count
        _have_buffers_checked(graph, count, results)
        for y, sizes in _empty_sizes(graph).items():
            has_changed |= not _is_stored_as(y, sizes)
            y.stored.shape, y.stored.shapeSignature = sizes, list(y.shape or ())
    return has_changed


def _empty_sizes(graph: Subgraph) -> dict[Tensor, list[int]]:
    return {
        y: [0 if axis in axes else abs(size) for axis, size in enumerate(y.shape or ())]
        for y, axes in _axes_that_may_be_empty(graph).items()
    }


def _is_stored_as(y: Tensor, sizes: list[int]) -> bool:
    return y.stored.shape is not None and list(y.stored.shape) == sizes


def _have_buffers_checked(graph: Subgraph, first_copy: int, results: list[Tensor]) -> None:
    """Keeps the copies from writing past a buffer that is too small, on LiteRT before 2.5.

    After it prepares steps i to j of its plan, it checks the outputs of nodes i to j of the file.
    A delegate makes the plan shorter than the file, so the last nodes go unchecked. So the copies
    wait for all the results, to be in the last steps, and idle nodes make up the plan's length.
    """
    copies = graph.operators[first_copy:]
    of_any_size = [x for x in copies if x.name == "EXPAND_DIMS" and is_dynamic(x.inputs[0])]
    if not of_any_size:
        return

    def rank(x: Tensor) -> Tensor:
        return graph.add("RANK", x, dtype="int32", shape=())

    del graph.operators[first_copy:]
    awaited = [x for x in dict.fromkeys(results) if x.dtype not in HANDLES]
    if len(awaited) > 1:
        zero = rank(graph.add("ADD_N", *map(rank, awaited)))
        for each in of_any_size:
            each.inputs[1] = zero
    graph.operators += copies
    last = copies[-1].outputs[0]
    for _ in range(len(graph.operators)):
        last = rank(last)


def _unchecked_copies(graph: Subgraph) -> set[Tensor]:
    """Converting a fitted file again keeps its copies, but drops the idle nodes."""
    if graph.operators and graph.operators[-1].name == "RANK":
        return set()
    wrapped = {each.outputs[0] for each in graph.operators if each.name == "EXPAND_DIMS"}
    ends = (each for each in graph.operators if each.name == "SQUEEZE")
    return {x.outputs[0] for x in ends if x.inputs[0] in wrapped and is_dynamic(x.outputs[0])}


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
    for op in (each for each in graph.operators if each.name != "RANK"):
        is_sized = not sized.isdisjoint(op.inputs)
        if is_sized or (op.name != "SHAPE" and not data.isdisjoint(op.inputs)):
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
