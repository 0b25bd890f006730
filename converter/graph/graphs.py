"""Reads and edits the nodes of a SavedModel's main graph and of its functions, alike."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import tensorflow as tf

from ...ops import tables
from ..internals import op_definition

CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_WRITES_VARIABLES = (
    "Assign",
    "ResourceScatter",
    "ResourceStridedSliceAssign",
    "Scatter",
    "Rng",
    "StatefulRandom",
)


class Output(NamedTuple):
    """One result of a node, or an argument of a function."""

    node: str
    position: int = 0
    argument: str = ""
    """Which result `position` counts in, where TensorFlow has no definition of the op."""


class Body:
    """A function names a value "node:result:0", and the main graph names it "node:0"."""

    def __init__(self, nodes: Any, *, is_function: bool) -> None:
        self._stored = nodes
        self.nodes = {node.name: node for node in nodes}
        self.is_function = is_function
        self._replaced: dict[str, Mapping[str, int]] = {}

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
        if len(rest) < 2:
            return Output(name, position)
        starts = self._replaced.get(name) or first_positions(self.nodes[name])
        if rest[0] in starts:
            return Output(name, starts[rest[0]] + position)
        return Output(name, position, rest[0])

    def inputs(self, node: Any) -> list[Output]:
        return [self.output(each) for each in node.input if not each.startswith("^")]

    def replace(self, node: Any, op: str, inputs: Iterable[str], **attributes: Any) -> None:
        """Makes `node` another op, whose results are named "output". Call `relink` afterwards."""
        self._replaced.setdefault(node.name, first_positions(node))
        node.input[:] = [*inputs, *(each for each in node.input if each.startswith("^"))]
        node.op = op
        for name in [name for name in node.attr if name != "_output_shapes"]:
            del node.attr[name]
        for name, value in attributes.items():
            node.attr[name].CopyFrom(tf.compat.v1.AttrValue(**value))

    def replace_with_call(
        self,
        node: Any,
        signature: Any,
        inputs: Iterable[str],
        starts: Mapping[str, int] | None = None,
    ) -> None:
        """`starts` is the node's `first_positions`, where TensorFlow has no definition of it."""
        if starts is not None:
            self._replaced[node.name] = starts
        self.replace(
            node,
            "StatefulPartitionedCall" if signature.is_stateful else "PartitionedCall",
            inputs,
            Tin={"list": {"type": [each.type for each in signature.input_arg]}},
            Tout={"list": {"type": [each.type for each in signature.output_arg]}},
            f={"func": {"name": signature.name}},
        )

    def replace_with_constant(self, node: Any, value: Any, dtype: str) -> None:
        code = tf.as_dtype(dtype).as_datatype_enum
        tensor = tf.make_tensor_proto(value, tf.string if dtype == "string" else None)
        self.replace(node, "Const", [], dtype={"type": code}, value={"tensor": tensor})

    def add(self, name: str, inputs: Iterable[str]) -> tuple[Any, str]:
        """A new node for `replace` to fill in, and the reference to its result."""
        while name in self.nodes:
            name += "_"
        node = self.nodes[name] = self._stored.add(name=name, op="Identity", input=inputs)
        return node, f"{name}:output:0" if self.is_function else name

    def relinked(self, reference: str) -> str:
        name, _, rest = reference.partition(":")
        is_stale = self.is_function and rest and name in self._replaced
        return f"{name}:output:{self.output(reference).position}" if is_stale else reference

    def relink(self) -> None:
        for node in self.nodes.values():
            node.input[:] = list(map(self.relinked, node.input))


def _node_name(reference: str) -> str:
    return reference.lstrip("^").partition(":")[0]


def attribute(node: Any, name: str, definition: Any = None) -> Any:
    """An attribute's AttrValue, or else its default, which a SavedModel leaves out.

    Never read `node.attr[name]`: that inserts an empty attribute where there was none.
    """
    if name in node.attr:
        return node.attr.get(name)
    declared = getattr(definition or op_definition(node.op), "attr", ())
    defaults = (each.default_value for each in declared if each.name == name)
    return next(defaults, tf.compat.v1.AttrValue())


def _type_codes(node: Any, argument: Any, definition: Any = None) -> list[int]:
    if argument.type_list_attr:
        return list(attribute(node, argument.type_list_attr, definition).list.type)
    count = attribute(node, argument.number_attr, definition).i if argument.number_attr else 1
    return [int(argument.type or attribute(node, argument.type_attr, definition).type)] * int(count)


def first_positions(node: Any, definition: Any = None) -> dict[str, int]:
    """Where each of an op's named results starts among all of them."""
    starts, position = {}, 0
    for each in getattr(definition or op_definition(node.op), "output_arg", ()):
        starts[each.name] = position
        position += len(_type_codes(node, each, definition))
    return starts


def result_references(node: Any, name: str) -> list[str]:
    """How a function refers to each result of such a node with this name."""
    return [
        f"{name}:{each.name}:{position}"
        for each in op_definition(node.op).output_arg
        for position in range(len(_type_codes(node, each)))
    ]


def type_codes(node: Any, definition: Any = None) -> tuple[list[int], list[int]]:
    """The types of a node's inputs and results. `definition` is for an op that TensorFlow lacks."""
    definition = definition or op_definition(node.op)

    def codes(arguments: Iterable[Any]) -> list[int]:
        return [code for each in arguments for code in _type_codes(node, each, definition)]

    return codes(definition.input_arg), codes(definition.output_arg)


def dtypes(node: Any) -> tuple[list[str], list[str]]:
    """Those types by name."""
    inputs, outputs = type_codes(node)
    return list(map(type_name, inputs)), list(map(type_name, outputs))


def returned(function: Any) -> list[str]:
    """The references to a function's results, in order."""
    return [function.ret.get(each.name) for each in function.signature.output_arg]


def writes_variables(nodes: Iterable[Any]) -> bool:
    return any(
        (node.op.startswith(_WRITES_VARIABLES) and node.op != "ScatterNd") or "Apply" in node.op
        for node in nodes
    )


def writes_tables(nodes: Iterable[Any]) -> bool:
    return any(node.op in (tables.INSERT, tables.REMOVE) for node in nodes)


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


def drop_unreachable(graph: Any, functions: Mapping[str, Any] | None = None) -> None:
    """Leaves in a GraphDef's library those of these functions, or of its own, that it calls."""
    functions = functions or {each.signature.name: each for each in graph.library.function}
    graph.library.CopyFrom(type(graph.library)(function=reachable(graph.node, functions).values()))


def shapes(node: Any) -> list[tuple[int, ...] | None]:
    """Of its results, as far as they were recorded. -1 is a dynamic size, None an unknown rank."""
    if node.op == "Const":
        recorded = [attribute(node, "value").tensor.tensor_shape]
    else:
        recorded = attribute(node, "_output_shapes").list.shape
    return list(map(_shape, recorded)) or [None]


def parameter_shapes(function: Any) -> list[tuple[int, ...] | None]:
    recorded = function.attr.get("_input_shapes")
    return [] if recorded is None else list(map(_shape, recorded.list.shape))


def _shape(recorded: Any) -> tuple[int, ...] | None:
    return None if recorded.unknown_rank else tuple(each.size for each in recorded.dim)


def record_shapes(function: Any, graph: Any) -> None:
    """Gives the nodes of a function that was just traced the shapes that saving would."""
    for node in function.node_def:
        results = graph.get_operation_by_name(node.name).outputs
        recorded = {"shape": [each.shape.as_proto() for each in results]}
        node.attr["_output_shapes"].CopyFrom(tf.compat.v1.AttrValue(list=recorded))


def type_name(code: int) -> str:
    return str(tf.as_dtype(code).name) if code else ""
