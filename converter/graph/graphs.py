"""Reads and edits the nodes of a SavedModel's main graph and of its functions, alike."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import tensorflow as tf

from ..internals import op_definition

CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_WRITES_VARIABLES = ("Assign", "ResourceScatter", "ResourceStridedSliceAssign", "Scatter")


class Output(NamedTuple):
    """One result of a node, or an argument of a function."""

    node: str
    position: int = 0
    argument: str = ""
    """Which of the op's results `position` counts in, if it has several, as TopK does."""


class Body:
    """A function names a value "node:result:0", and the main graph names it "node:0"."""

    def __init__(self, nodes: Iterable[Any], *, is_function: bool) -> None:
        self.nodes = {node.name: node for node in nodes}
        self.is_function = is_function
        self._replaced: set[str] = set()

    def in_order(self) -> list[Any]:
        """Each node after its inputs, apart from the back edges of TensorFlow 1 loops."""
        inputs = {
            name: [] if node.op.endswith("NextIteration") else list(map(_node_name, node.input))
            for name, node in self.nodes.items()
        }
        ordered = TopologicalSorter(inputs).static_order()
        return [self.nodes[name] for name in ordered if name in self.nodes]

    def leading_to(self, references: Iterable[str]) -> set[str]:
        """The names of the nodes that these values need."""
        needed: set[str] = set()
        pending = list(map(_node_name, references))
        while pending:
            name = pending.pop()
            if name in self.nodes and name not in needed:
                needed.add(name)
                pending += map(_node_name, self.nodes[name].input)
        return needed

    def output(self, reference: str) -> Output:
        name, *rest = reference.split(":")
        position = int(rest[-1]) if rest else 0
        definition = op_definition(self.nodes[name].op) if len(rest) == 2 else None
        has_several = definition is not None and len(definition.output_arg) > 1
        return Output(name, position, rest[0] if has_several else "")

    def inputs(self, node: Any) -> list[Output]:
        return [self.output(each) for each in node.input if not each.startswith("^")]

    def replace(self, node: Any, op: str, inputs: Iterable[str], **attributes: Any) -> None:
        """Makes `node` another op, whose result is named "output". Call `relink` afterwards."""
        node.input[:] = [*inputs, *(each for each in node.input if each.startswith("^"))]
        node.op = op
        for name in [name for name in node.attr if name != "_output_shapes"]:
            del node.attr[name]
        for name, value in attributes.items():
            node.attr[name].CopyFrom(tf.compat.v1.AttrValue(**value))
        self._replaced.add(node.name)

    def relinked(self, reference: str) -> str:
        name, _, rest = reference.partition(":")
        is_stale = self.is_function and rest and name in self._replaced
        return f"{name}:output:0" if is_stale else reference

    def relink(self) -> None:
        for node in self.nodes.values():
            node.input[:] = list(map(self.relinked, node.input))


def _node_name(reference: str) -> str:
    return reference.lstrip("^").partition(":")[0]


def attribute(node: Any, name: str) -> Any:
    """An attribute's AttrValue, or else its default, which a SavedModel leaves out.

    Never read `node.attr[name]`: that inserts an empty attribute where there was none.
    """
    if name in node.attr:
        return node.attr.get(name)
    declared = getattr(op_definition(node.op), "attr", ())
    defaults = (each.default_value for each in declared if each.name == name)
    return next(defaults, tf.compat.v1.AttrValue())


def dtypes(node: Any) -> tuple[list[str], list[str]]:
    """The types of the inputs and results of an elementwise op or a call."""
    definition = op_definition(node.op)

    def names(arguments: Iterable[Any]) -> Iterator[str]:
        for each in arguments:
            if each.type_list_attr:
                codes = attribute(node, each.type_list_attr).list.type
            else:
                codes = [each.type or attribute(node, each.type_attr).type]
            yield from (tf.as_dtype(code).name for code in codes)

    return list(names(definition.input_arg)), list(names(definition.output_arg))


def returned(function: Any) -> list[str]:
    """The references to a function's results, in order."""
    return [function.ret.get(each.name) for each in function.signature.output_arg]


def writes_variables(nodes: Iterable[Any]) -> bool:
    return any(
        (node.op.startswith(_WRITES_VARIABLES) and node.op != "ScatterNd") or "Apply" in node.op
        for node in nodes
    )


def callees(node: Any) -> Iterator[Any]:
    """The references to functions in a node's attributes. Setting `name` on one redirects it."""
    for value in node.attr.values():
        if value.HasField("func"):
            yield value.func
        yield from value.list.func


def reachable(nodes: Iterable[Any], functions: Mapping[str, Any]) -> dict[str, Any]:
    """The functions that these nodes call, however deeply."""
    found: dict[str, Any] = {}
    pending = list(nodes)
    while pending:
        node = pending.pop()
        for name in (node.op, *(each.name for each in callees(node))):
            if name in functions and name not in found:
                found[name] = functions[name]
                pending += functions[name].node_def
    return found
