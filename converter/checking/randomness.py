"""Finds the values of a model that depend on random numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...model_file import Model, Operator, Subgraph, Tensor
from ..passes.seeds import is_random

_WRITE_VARIABLES = ("ASSIGN_VARIABLE", "AssignVariableOp", "ResourceScatter", "ResourceStrided")


def random_tensors(model: Model) -> set[Tensor]:
    found: set[Tensor] = set()
    handles = (each for each in model.operators() if each.name in ("VAR_HANDLE", "VarHandleOp"))
    names = {each.outputs[0]: _name_of_variable(each) for each in handles}
    # None stands for a handle that came as an argument, which may be that of any variable.
    variables: set[object] = set()
    count = -1
    while count != (count := len(found) + len(variables)):
        for each in model.operators():
            if each.name.startswith(_WRITE_VARIABLES) and not found.isdisjoint(each.inputs):
                variables.add(names.get(each.inputs[0]))
            elif each.name in ("READ_VARIABLE", "ReadVariableOp") and variables:
                name = names.get(each.inputs[0])
                found.update(each.outputs if name is None or variables & {name, None} else ())
            elif each.called_subgraphs:
                called = [model.subgraphs[index] for index in each.called_subgraphs]
                found.update([*_through_call(each, called, found)])
            elif _is_unrepeatable(each) or not found.isdisjoint(each.inputs):
                found.update(each.outputs)
    return found


def _is_unrepeatable(used: Operator) -> bool:
    """TensorFlow's bounded normal numbers depend on how many threads it has."""
    return is_random(used) or used.name.endswith("StatelessParameterizedTruncatedNormal")


def _name_of_variable(handle: Operator) -> object:
    return handle.attributes.get("shared_name") if handle.is_custom else handle.options.sharedName


def _through_call(
    call: Operator, called: Sequence[Subgraph], found: set[Tensor]
) -> Iterator[Tensor]:
    """Place by place through a loop or a branch, unless chance decides what runs."""
    flows: list[tuple[Sequence[Tensor], Sequence[Tensor]]]
    if call.name == "WHILE":
        condition, body = called
        deciding = condition.outputs
        places = zip(
            call.inputs, body.outputs, call.outputs, body.inputs, condition.inputs, strict=False
        )
        flows = [(each[:2], each[2:]) for each in places]
    elif call.name == "IF":
        deciding = call.inputs[:1]
        arguments = zip(call.inputs[1:], *(each.inputs for each in called), strict=False)
        results = zip(call.outputs, *(each.outputs for each in called), strict=False)
        flows = [(each[:1], each[1:]) for each in arguments]
        flows += [(each[1:], each[:1]) for each in results]
    else:
        deciding, flows = [*call.inputs, *(y for each in called for y in each.outputs)], []
    inside = (tensor for each in called for tensor in each.tensors)
    flows.append((tuple(deciding), (*call.outputs, *inside)))
    for sources, targets in flows:
        if not found.isdisjoint(sources):
            yield from targets
