"""Removes the values that a loop carries for nothing, such as lists that no gradient reads."""

from __future__ import annotations

from collections import Counter

from ...model_file import Model, Operator, Subgraph


def drop_unused_loop_values(model: Model) -> None:
    """Also drops the operators that nothing needs."""
    calls = Counter(index for each in model.operators() for index in each.called_subgraphs)
    has_changed = True
    while has_changed:
        has_changed = False
        for caller in model.subgraphs:
            caller.drop_unused()
            for each in caller.operators:
                if each.name == "WHILE" and all(calls[k] == 1 for k in each.called_subgraphs):
                    has_changed |= _drop(model, caller, each)


def _drop(model: Model, caller: Subgraph, loop: Operator) -> bool:
    condition = model.subgraphs[loop.options.condSubgraphIndex]
    body = model.subgraphs[loop.options.bodySubgraphIndex]
    read = {*caller.consumers(), *caller.outputs, *condition.consumers(), *condition.outputs}
    slots = range(len(loop.inputs))
    needed: list[int] = []
    wanted = [k for k in slots if loop.outputs[k] in read or condition.inputs[k] in read]
    while True:
        part = Subgraph(outputs=[body.outputs[k] for k in wanted], operators=body.operators)
        part.drop_unused()
        used = {*part.consumers(), *part.outputs}
        needed, wanted = wanted, [k for k in slots if k in wanted or body.inputs[k] in used]
        if wanted == needed:
            break
    if len(needed) in (0, len(slots)):
        return False
    for each in (loop.inputs, loop.outputs, condition.inputs, body.inputs, body.outputs):
        each[:] = [each[k] for k in needed]
    return True
