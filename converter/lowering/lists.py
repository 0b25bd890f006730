"""Follows tensor lists through a model's control flow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...inspection import use_of
from ...model_file import Model, Operator, Subgraph, Tensor
from ...ops.native import NativeOp

_BEGIN_A_LIST = {"Empty", "Reserve", "FromTensor", "ScatterV2", "Split"}
_CHANGE_A_LIST = {
    "SetItem",
    "ScatterIntoExistingList",
    "PushBack",
    "PopBack",
    "Resize",
    "ZerosLike",
}


@dataclass
class Flow:
    """Tensors that pass lists to one another, and the list ops on them."""

    tensors: set[Tensor]
    operators: list[tuple[Subgraph, Operator]] = field(default_factory=list)


def list_op_name(operator: Operator) -> str | None:
    use = use_of(operator) if operator.is_custom else None
    op = use and use.op
    return op.custom_name if isinstance(op, NativeOp) and op.source == "lists/lists.cc" else None


def _handles(operator: Operator) -> tuple[Tensor, ...]:
    """A list op's lists. Their type does not tell, in a file that was converted before."""
    name = list_op_name(operator)
    if name is None:
        return ()
    action = name.replace("TensorList", "")
    if action == "AddN":
        return (*operator.tensors,)
    if action in _BEGIN_A_LIST:
        return (*operator.outputs[:1],)
    return (*operator.inputs[:1], *operator.outputs[: action in _CHANGE_A_LIST])


def closed_flows(model: Model) -> list[Flow]:
    """The flows that only our list ops, WHILE and IF touch."""
    neighbours: dict[Tensor, list[Tensor]] = defaultdict(list)
    users = defaultdict(list)
    entries = [model.subgraphs[0], *(each.subgraph for each in model.signatures.values())]
    exposed = {tensor for entry in entries for tensor in (*entry.inputs, *entry.outputs)}
    for subgraph in model.subgraphs:
        for operator in subgraph.operators:
            if operator.name in ("WHILE", "IF"):
                groups = list(_same_values(model, operator))
            elif handles := _handles(operator):
                groups = [handles]
                users[handles[0]].append((subgraph, operator))
                # Only its type tells that an element is a list.
                exposed.update(set(operator.tensors) - set(handles))
            else:
                groups = []
                exposed.update(operator.tensors)
                for index in operator.called_subgraphs:
                    exposed.update(model.subgraphs[index].inputs, model.subgraphs[index].outputs)
            for group in groups:
                for tensor in group:
                    neighbours[tensor] += group

    flows: list[Flow] = []
    seen: set[Tensor] = set()
    for start in users:
        if start in seen:
            continue
        found = [start]
        seen.add(start)
        for tensor in found:
            new = [each for each in dict.fromkeys(neighbours[tensor]) if each not in seen]
            seen.update(new)
            found += new
        if all(each.dtype == start.dtype and each not in exposed for each in found):
            flows.append(Flow(set(found), [use for each in found for use in users.get(each, ())]))
    return flows


def _same_values(model: Model, operator: Operator) -> Iterator[tuple[Tensor, ...]]:
    options = operator.options
    if operator.name == "WHILE":
        condition = model.subgraphs[options.condSubgraphIndex]
        body = model.subgraphs[options.bodySubgraphIndex]
        carried = (operator.inputs, operator.outputs, condition.inputs, body.inputs, body.outputs)
        yield from zip(*carried, strict=False)
        return
    for branch in (model.subgraphs[index] for index in operator.called_subgraphs):
        yield from zip(operator.inputs[1:], branch.inputs, strict=False)
        yield from zip(operator.outputs, branch.outputs, strict=False)


def retype_list_handles(model: Model) -> None:
    """Makes lists int64 scalars, since a variant makes WHILE plan its body again at every step.

    The library cannot see where such a handle is, and frees a list when the node that began it runs
    again. So a list that leaves the subgraph where it began stays a variant.
    """
    for flow in closed_flows(model):
        makers = [graph for graph, op in flow.operators if flow.tensors.isdisjoint(op.inputs)]
        if all(flow.tensors.isdisjoint(subgraph.outputs) for subgraph in makers):
            for tensor in flow.tensors:
                retype(tensor, "int64", ())


def retype(variant: Tensor, dtype: str, shape: tuple[int, ...]) -> None:
    variant.dtype, variant.shape = dtype, shape
    variant.stored.variantTensors = None
