"""Copies in builtins, for outputs that the runtime would not otherwise deliver."""

from __future__ import annotations

from collections.abc import Iterable

from ...language import builder as b
from ...language.builder import Term
from ...model_file import Operator, Signature, Subgraph, Tensor
from ...model_file.terms import term_of
from ..lowering.writer import write
from .dynamic_sizes import is_dynamic, is_sized_when_run

HANDLES = ("resource", "variant")
_OURS_ON_SHAPES = ("BroadcastGradientArgs", "ConcatOffset")
_MOST_SQUEEZED_AXES = 8


def separate_branch_outputs(branch: Subgraph) -> None:
    """IF copies inputs and constants. It only points other outputs at its own memory."""
    computed, unwritten = branch.producers(), _computed_in_prepare(branch)
    for position, value in enumerate(branch.outputs):
        needs_copy = value in unwritten if value in computed else is_text(value)
        if needs_copy and value.dtype not in HANDLES:
            branch.outputs[position] = append_copy(branch, value)
        unwritten.add(value)


def separate_signature_outputs(signature: Signature, also: Iterable[Tensor] = ()) -> None:
    """CompiledModel points each output at the caller's buffer, and copies only constants."""
    graph = signature.subgraph
    in_own_memory = _computed_in_prepare(graph) | {
        value
        for each in graph.operators
        for value in each.outputs
        if is_sized_when_run(each) and not is_dynamic(value)
    }
    in_own_memory.update(also)
    places: dict[Tensor, list[Tensor]] = {}
    for position, value in enumerate(graph.outputs):
        is_taken = value in places or value in graph.inputs
        if (is_taken or value in in_own_memory) and value.dtype not in HANDLES:
            graph.outputs[position] = copy = append_copy(graph, value)
            if not is_taken:
                value.name, copy.name = copy.name, value.name
        places.setdefault(value, []).append(graph.outputs[position])
    for name, value in signature.outputs.items():
        if value in places:
            # The last place also serves any further names.
            signature.outputs[name] = (
                places[value].pop(0) if places[value][1:] else places[value][0]
            )


def _computed_in_prepare(graph: Subgraph) -> set[Tensor]:
    """Kernels may compute these ahead, from shapes and constants, into their own memory."""
    early: set[Tensor] = set()
    for each in graph.operators:
        is_known = each.inputs and all(x.is_constant or x in early for x in each.inputs)
        name = each.name.removeprefix("Flex")
        is_late = each.is_custom and name not in _OURS_ON_SHAPES
        never_early = is_late or each.called_subgraphs or name == "SQUEEZE"
        if name in ("SHAPE", "RANK", "ShapeN") or (is_known and not never_early):
            early.update(each.outputs)
    return early


def is_text(tensor: Tensor) -> bool:
    """WHILE and IF keep track of a string's length only where an op has made the string."""
    return tensor.dtype == "string"


def copy_of(value: Tensor, result: Tensor) -> list[Operator]:
    """TFLite has no identity. EXPAND_DIMS and SQUEEZE take every type, and never run in Prepare."""
    return write(_unwrapped(b.expand_dims(term_of(value), 0)), [result])


def append_copy(graph: Subgraph, value: Tensor) -> Tensor:
    name = f"{value.name}/copy_{len(graph.operators)}"
    result = value.like(name, quantization=value.quantization)
    graph.operators += copy_of(value, result)
    return result


def wrapper_of(value: Tensor) -> Tensor:
    """A tensor for the value with a leading axis of size 1."""
    shape = None if value.shape is None else (1, *value.shape)
    return value.like(f"{value.name}/wrapped", shape=shape, quantization=value.quantization)


def wrap(value: Tensor, wrapper: Tensor) -> Operator:
    (only,) = write(b.expand_dims(term_of(value), 0), [wrapper])
    return only


def unwrap(wrapper: Tensor, value: Tensor) -> list[Operator]:
    return write(_unwrapped(term_of(wrapper)), [value])


def _unwrapped(x: Term) -> Term:
    shape = x.known_shape and x.known_shape[1:]
    if len(x.known_shape or ()) <= _MOST_SQUEEZED_AXES:
        return b.op("SQUEEZE", [x], shape, squeezeDims=[0], version=2 if x.dtype == "string" else 1)
    return b.op("RESHAPE", [x, x.read_sizes().take(range(1, x.rank))], shape)
