"""Repairs of WHILE and IF, whose stock kernels mishandle some of the values that pass through them.

Each repair is in builtins, and finds nothing to do in a file that has had it.
"""

from __future__ import annotations

import copy
import dataclasses

from ...model_file import Model, Operator, Subgraph, Tensor, constant, operator, schema
from .copies import (
    HANDLES,
    append_copy,
    is_text,
    separate_branch_outputs,
    separate_signature_outputs,
    unwrap,
    wrap,
    wrapper_of,
)
from .dynamic_sizes import always_give_the_same_shapes, demands_a_size, is_dynamic, may_refuse_sizes

_STOP = "end_of_fixed_shapes"
_SUBGRAPH_FIELDS = {
    "WHILE": ("condSubgraphIndex", "bodySubgraphIndex"),
    "IF": ("thenSubgraphIndex", "elseSubgraphIndex"),
}


def repair_control_flow(model: Model) -> None:
    _unshare_subgraphs(model)
    calls = [
        (caller, each, [model.subgraphs[getattr(each.options, field)] for field in fields])
        for caller in model.subgraphs
        for each in caller.operators
        if (fields := _SUBGRAPH_FIELDS.get(each.name))
    ]
    for caller, each, called in calls:
        if each.name == "WHILE":
            _repair_carried_values(caller, each, *called)
        else:
            for branch in called:
                separate_branch_outputs(branch)
    for _, each, called in calls:
        (_defer_body if each.name == "WHILE" else _defer_branches)(*called)
    _stop_old_xnnpack(model, [each for _, each, _ in calls])
    for signature in model.signatures.values():
        separate_signature_outputs(signature)


def _unshare_subgraphs(model: Model) -> None:
    """A subgraph keeps the shapes and memory that its last caller gave it."""
    called: set[int] = set()
    for each in model.operators():  # This reaches the clones too.
        for field in _SUBGRAPH_FIELDS.get(each.name, ()):
            index = getattr(each.options, field)
            if index in called:
                _call_instead(model, each, field, _clone(model.subgraphs[index]))
            called.add(index)


def _call_instead(model: Model, call: Operator, field: str, graph: Subgraph) -> None:
    call.options = copy.copy(call.options)
    setattr(call.options, field, len(model.subgraphs))
    model.subgraphs.append(graph)


def _clone(graph: Subgraph) -> Subgraph:
    twins = {tensor: copy.copy(tensor) for tensor in graph.tensors}

    def cloned(tensors: list[Tensor]) -> list[Tensor]:
        return [twins.get(tensor, tensor) for tensor in tensors]

    operators = [
        dataclasses.replace(
            each,
            inputs=cloned(each.inputs),
            outputs=cloned(each.outputs),
            intermediates=cloned(each.intermediates),
        )
        for each in graph.operators
    ]
    return Subgraph(cloned(graph.inputs), cloned(graph.outputs), operators, graph.name)


def _stop_old_xnnpack(model: Model, calls: list[Operator]) -> None:
    """On 2.14, XNNPACK keeps a body's or a branch's first shapes through every later resize.

    It is applied to the subgraphs in order, up to one with a dynamic tensor. So such a subgraph,
    which nothing calls, goes before those that can be resized. Later runtimes pass over it.
    """
    callers = {
        getattr(each.options, field): (each, field)
        for each in calls
        for field in _SUBGRAPH_FIELDS[each.name]
    }
    for index, graph in enumerate(model.subgraphs):
        if index not in callers:
            if graph.name == _STOP:
                return
        elif any(_is_resizable_data(x) for each in graph.operators for x in each.inputs):
            _call_instead(model, *callers[index], graph)
            stop = model.subgraphs[index] = Subgraph(name=_STOP)
            _defer(stop)
            stop.outputs = list(stop.operators[0].outputs)
            return


def _is_resizable_data(tensor: Tensor) -> bool:
    return is_dynamic(tensor) and (tensor.dtype == "float32" or tensor.quantization is not None)


def _defer_branches(first: Subgraph, second: Subgraph) -> None:
    for branch in (first, second):
        if any(map(may_refuse_sizes, branch.operators)):
            _defer(branch)
    # While both give the same shapes, IF points their outputs at its own memory. It leaves them
    # there when a resize makes the shapes differ, unless it was dynamic from the start.
    if not _is_deferred(second) and not always_give_the_same_shapes(first, second):
        _defer(first)


def _defer_body(condition: Subgraph, body: Subgraph) -> None:
    """A deferred body is planned again at each step, so loops are held to a narrower test."""
    tests_a_size = any(each.name.endswith(("SHAPE", "Size")) for each in condition.operators)
    if any(map(may_refuse_sizes if tests_a_size else demands_a_size, body.operators)):
        _defer(body)


def _repair_carried_values(
    caller: Subgraph, loop: Operator, condition: Subgraph, body: Subgraph
) -> None:
    for slot in range(len(loop.inputs)):
        if _may_pass_for_unchanged(loop.inputs[slot], body, slot):
            _carry_with_leading_axis(caller, loop, condition, body, slot)
    copy_overwritten_values(body)


def copy_overwritten_values(body: Subgraph) -> None:
    """A body's inputs share memory with the loop's outputs, which WHILE then writes one by one.

    So an input that the body returns in another place may be overwritten before it is read.
    """
    changed = {old for old, new in zip(body.inputs, body.outputs, strict=True) if old is not new}
    computed = body.producers()
    for slot, value in enumerate(body.outputs):
        is_overwritten = value in changed and value.dtype not in HANDLES
        if is_overwritten or (is_text(value) and value not in computed):
            body.outputs[slot] = append_copy(body, value)


def _may_pass_for_unchanged(first: Tensor, body: Subgraph, slot: int) -> bool:
    """WHILE overlooks a change of shape if the two leading sizes add up to 1, as in [0] to [1]."""
    old, new = body.inputs[slot], body.outputs[slot]
    if old is new or old.dtype in HANDLES or _has_leading_axis(body, new):
        return False
    if first.shape == new.shape and first.shape is not None and -1 not in first.shape:
        return False

    def leading_sizes(tensor: Tensor) -> set[int]:
        size = -1 if tensor.shape is None else (*tensor.shape, 0)[0]
        return {0, 1} if size < 0 else {size}

    return any(a + b == 1 for a in leading_sizes(first) for b in leading_sizes(new))


def _has_leading_axis(graph: Subgraph, tensor: Tensor) -> bool:
    maker = graph.producers().get(tensor)
    if maker is None or maker.name != "EXPAND_DIMS":
        return False
    return maker.inputs[1].is_constant and not maker.inputs[1].array().any()


def _carry_with_leading_axis(
    caller: Subgraph, loop: Operator, condition: Subgraph, body: Subgraph, slot: int
) -> None:
    first, last = loop.inputs[slot], loop.outputs[slot]
    loop.inputs[slot], loop.outputs[slot] = wrapper_of(first), wrapper_of(last)
    at = caller.operators.index(loop)
    before, after = wrap(first, loop.inputs[slot]), unwrap(loop.outputs[slot], last)
    caller.operators[at : at + 1] = [before, loop, *after]
    new = body.outputs[slot]
    body.outputs[slot] = wrapper_of(new)
    body.operators.append(wrap(new, body.outputs[slot]))
    for graph in (condition, body):
        old = graph.inputs[slot]
        graph.inputs[slot] = wrapper_of(old)
        if graph.consumers()[old] or old in graph.outputs:
            start = int(_is_deferred(graph))
            graph.operators[start:start] = unwrap(graph.inputs[slot], old)


def _defer(graph: Subgraph) -> None:
    """Starts with an op whose output is dynamic, so the others are prepared only if they run."""
    if _is_deferred(graph):
        return
    outputs = [Tensor(f"{graph.name}/defer_{k}", "int32", (n,)) for k, n in enumerate((-1, 1))]
    options = schema.UniqueOptionsT(idxOutType=schema.TensorType.INT32)
    graph.operators.insert(0, operator("UNIQUE", [constant([0], "int32")], outputs, options))


def _is_deferred(graph: Subgraph) -> bool:
    return any(each.name == "UNIQUE" and each.inputs[0].is_constant for each in graph.operators[:1])
