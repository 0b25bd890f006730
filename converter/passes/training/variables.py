"""Reads each variable once, and keeps its assignment from cutting an optimizer's fused loop."""

from __future__ import annotations

from collections.abc import Hashable

from ....model_file import Operator, Subgraph, Tensor
from ..dynamic_sizes import is_dynamic, is_elementwise

_ASSIGN, _READ = "ASSIGN_VARIABLE", "READ_VARIABLE"


def forward_values(graph: Subgraph) -> None:
    names = {
        each.outputs[0]: (each.options.container or b"", each.options.sharedName)
        for each in graph.operators
        if each.name == "VAR_HANDLE" and each.options
    }
    values: dict[Hashable, Tensor] = {}
    equals: dict[Tensor, Tensor] = {}
    for each in graph.operators:
        each.inputs = [equals.get(x, x) for x in each.inputs]
        if each.name not in (_ASSIGN, _READ) or each.inputs[0] not in names:
            if _may_use_variables(each):
                values.clear()
        elif each.name == _ASSIGN:
            values[names[each.inputs[0]]] = each.inputs[1]
        else:
            (read,) = each.outputs
            known = values.setdefault(names[each.inputs[0]], read)
            if known.shape == read.shape and not is_dynamic(read) and not known.is_constant:
                equals[read] = known
    graph.drop_unused()
    _assign_late(graph, names)


def _may_use_variables(op: Operator) -> bool:
    return bool(op.called_subgraphs) or any(x.dtype == "resource" for x in op.inputs)


def _assign_late(graph: Subgraph, names: dict[Tensor, tuple[bytes, bytes]]) -> None:
    """After the arithmetic on the new value, since runtimes keep reads and writes in order."""
    ends: dict[Tensor, int] = {}
    for position, each in reversed(list(enumerate(graph.operators))):
        if is_elementwise(each) and each.outputs[0].shape:
            for x in each.inputs:
                if x.shape == each.outputs[0].shape:
                    ends[x] = max(ends.get(x, 0), ends.get(each.outputs[0], position))
    ordered: list[Operator] = []
    waiting: dict[Hashable, Operator] = {}
    for position, each in enumerate(graph.operators):
        name = names.get(each.inputs[0]) if each.name in (_ASSIGN, _READ) else None
        is_barrier = name is None and _may_use_variables(each)
        for key, assignment in list(waiting.items()):
            if is_barrier or key == name or ends.get(assignment.inputs[1], 0) < position:
                ordered.append(waiting.pop(key))
        if name and each.name == _ASSIGN:
            waiting[name] = each
        else:
            ordered.append(each)
    graph.operators = [*ordered, *waiting.values()]
