"""Brings the values inside a graph's calls out to where a session can fetch them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ..graph import graphs
from .nodes import operands

_PASS_THROUGH = ("Identity", "IdentityN")
_NOT_COMPUTED = ("Const", "Placeholder", "ReadVariableOp", "Switch", "Merge", "Enter", "Exit")


def _callee(node: Any) -> str:
    return str(graphs.attribute(node, "f").func.name)


def maker(definition: Any, reference: str) -> str:
    """The node that computes a value of the main graph, however deep in calls it lies."""
    functions = {each.signature.name: each for each in definition.library.function}
    body = graphs.Body(definition.node, is_function=False)
    while (value := body.output(reference)).node in body.nodes:
        node = body.nodes[value.node]
        if node.op in _PASS_THROUGH:
            reference = node.input[value.position]
        elif node.op in graphs.CALLS:
            function = functions[_callee(node)]
            body = graphs.Body(function.node_def, is_function=True)
            reference = graphs.returned(function)[value.position]
        else:
            break
    return value.node


def add_taps(
    definition: Any, outputs: Mapping[str, Mapping[str, str]], names: Collection[str]
) -> dict[str, dict[str, str]]:
    """For each signature, what to fetch for the nodes of these names, as "name#number"."""
    functions = {each.signature.name: each for each in definition.library.function}
    added: dict[str, list[tuple[str, Any]]] = {}

    def tap_function(name: str) -> list[tuple[str, Any]]:
        if name not in added:
            added[name] = []
            function = functions[name]
            for node_name, reference, dtype in tap_nodes(function.node_def, is_function=True):
                result = f"tflite_ops_tap_{len(added[name])}"
                function.signature.output_arg.add(name=result, type=dtype.as_datatype_enum)
                function.ret[result] = reference
                added[name].append((node_name, dtype))
        return added[name]

    def tap_nodes(nodes: Any, *, is_function: bool) -> list[tuple[str, str, Any]]:
        found = []
        for node in nodes:
            results = operands(node)[1]
            if node.op in graphs.CALLS:
                inner = tap_function(_callee(node))
                first = len(functions[_callee(node)].signature.output_arg) - len(inner)
                for position, (name, dtype) in enumerate(inner, first):
                    place = f"output:{position}" if is_function else position
                    found.append((name, f"{node.name}:{place}", dtype))
            elif node.name in names and node.op not in _NOT_COMPUTED:
                found += [
                    (node.name, f"{node.name}:{each.place if is_function else index}", each.dtype)
                    for index, each in enumerate(results)
                    if each.dtype.is_numeric or each.dtype.is_bool
                ]
        return found

    main = graphs.Body(definition.node, is_function=False)
    fetches = {}
    for key, named in outputs.items():
        needed = main.leading_to(named.values())
        found = tap_nodes(
            [each for each in definition.node if each.name in needed], is_function=False
        )
        fetches[key] = {f"{name}#{i}": each for i, (name, each, _) in enumerate(found)}
        fetches[key] |= {f"#{name}": each for name, each in named.items()}
    for nodes in (definition.node, *(each.node_def for each in functions.values())):
        for node in nodes:
            if node.op in graphs.CALLS and (inner := added.get(_callee(node))):
                node.attr["Tout"].list.type.extend(dtype.as_datatype_enum for _, dtype in inner)
                node.attr.pop("_output_shapes", None)
    return fetches
