"""Arranges an optimizer's step as one fused loop for each variable, with few copies alive.

Reading a variable copies it, and the stock converter puts most reads at the very start.
"""

from __future__ import annotations

from collections.abc import Hashable

from ....inspection import use_of
from ....model_file import Operator, Subgraph, Tensor, operator
from ..dynamic_sizes import is_dynamic, is_elementwise
from ..sizes.subgraph import kind

_ASSIGN, _READ = "ASSIGN_VARIABLE", "READ_VARIABLE"


def arrange_updates(graph: Subgraph) -> None:
    names = {
        each.outputs[0]: (each.options.container or b"", each.options.sharedName)
        for each in graph.operators
        if each.name == "VAR_HANDLE" and each.options
    }
    variables: dict[Operator, Hashable] = {
        each: names[each.inputs[0]]
        for each in graph.operators
        if each.name in (_ASSIGN, _READ) and each.inputs and each.inputs[0] in names
    }
    _reuse_values(graph, variables)
    writes = {each for each in variables if each.name == _ASSIGN}
    # Counters, seeds and statistics cost little to keep, and a refused batch must not advance them.
    small = {each for each in writes if len(each.inputs[-1].shape or ()) < 2}
    graph.operators = _postponed(graph.operators[::-1], writes - small, variables)[::-1]
    graph.operators = _postponed(graph.operators, small, variables)
    graph.operators = _postponed(graph.operators, variables.keys() - writes, variables)


def fuse_updates(graph: Subgraph) -> None:
    """The delegate fuses plain arithmetic only around an op of ours, so the last step is one."""
    assigned = {x for each in graph.operators if each.name == _ASSIGN for x in each.inputs}

    def ours(old: Operator) -> list[Operator] | None:
        if kind(old) not in ("ADD", "SUB") or assigned.isdisjoint(old.outputs):
            return None
        use, result = use_of(old), old.outputs[0]
        if not (use and use.has_kernel and result.dtype == "float32" and result.shape):
            return None
        return [operator(use.op.custom_name, old.inputs, old.outputs)]

    graph.rewrite(ours)


def _is_barrier(op: Operator, variables: dict[Operator, Hashable]) -> bool:
    has_handle = any(x.dtype == "resource" for x in op.inputs)
    return op not in variables and (op.may_have_effects or has_handle)


def _reuse_values(graph: Subgraph, variables: dict[Operator, Hashable]) -> None:
    """A layer's weights are read again, or they would all stay alive until the update."""
    others = (each for each in graph.operators if not (each in variables or is_elementwise(each)))
    in_layers = {x for each in others for x in each.inputs}
    values: dict[Hashable, Tensor] = {}
    equals: dict[Tensor, Tensor] = {}
    for each in graph.operators:
        each.inputs = [equals.get(x, x) for x in each.inputs]
        if _is_barrier(each, variables):
            values.clear()
        elif each in variables:
            value = (each.outputs or each.inputs)[-1]
            known = values.get(variables[each]) if each.name == _READ else None
            is_alike = known and known.shape == value.shape and not is_dynamic(value)
            if known and is_alike and not (known.is_constant or known in in_layers):
                equals[value] = known
            else:
                values[variables[each]] = value
    graph.drop_unused()


def _postponed(
    operators: list[Operator], moved: set[Operator], variables: dict[Operator, Hashable]
) -> list[Operator]:
    """Each op in `moved` waits for the next that must follow it. The list may run backwards."""
    ordered: list[Operator] = []
    waiting: list[Operator] = []

    def must_follow(op: Operator, first: Operator) -> bool:
        if op in variables and variables[op] == variables[first]:
            return _ASSIGN in (op.name, first.name)
        shared = {*op.inputs} & {*first.outputs} or {*op.outputs} & {*first.inputs}
        return bool(shared) or _is_barrier(op, variables)

    for each in operators:
        due = [first for first in waiting if must_follow(each, first)]
        waiting = [first for first in waiting if first not in due]
        ordered += due
        (waiting if each in moved else ordered).append(each)
    return ordered + waiting
