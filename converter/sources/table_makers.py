"""Brings the nodes that make lookup tables into one form: named, and in the main graph."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from ...ops import tables
from ..graph import graphs

_ANONYMOUS = {f"Anonymous{name.removesuffix('V2')}": name for name in tables.MAKERS}


class _Scope(NamedTuple):
    nodes: Mapping[str, Any]
    arguments: Mapping[str, str]
    """What the caller gives for each of a function's parameters."""
    caller: _Scope | None


def make_plain(graph: Any) -> None:
    for node in list(graph.node):
        is_call = node.op in graphs.CALLS
        if is_call and graphs.type_codes(node)[1] == [tf.resource.as_datatype_enum]:
            _inline(graph, node)
        # In a session, an anonymous table would be a new and empty one at each call.
        if node.op in _ANONYMOUS:
            node.op, node.attr["shared_name"].s = _ANONYMOUS[node.op], node.name.encode()


def _inline(graph: Any, call: Any) -> None:
    """A model that was loaded and saved again makes each of its tables in a function."""
    main = graphs.Body(graph.node, is_function=False)
    functions = {each.signature.name: each for each in graph.library.function}
    maker, scope = _origin(call.name, _Scope(main.nodes, {}, None), functions)
    if maker.op not in (*tables.MAKERS, *_ANONYMOUS):
        return
    keys = [_origin(each, scope, functions)[0] for each in maker.input if each[0] != "^"]
    if all(each.op == "Const" for each in keys):
        copies = [main.add(f"{call.name}/key", [])[0] for _ in keys]
        for old, new in zip((call, *copies), (maker, *keys), strict=True):
            old.CopyFrom(type(old)(name=old.name, op=new.op, attr=new.attr))
        call.input.extend(each.name for each in copies)


def _origin(reference: str, scope: _Scope, functions: Mapping[str, Any]) -> tuple[Any, _Scope]:
    """The node that computes a value, through calls and identities."""
    name, *rest = reference.split(":")
    if scope.caller and name in scope.arguments:
        return _origin(scope.arguments[name], scope.caller, functions)
    node = scope.nodes[name]
    if node.op == "Identity":
        return _origin(node.input[0], scope, functions)
    if node.op not in graphs.CALLS:
        return node, scope
    function = functions[graphs.attribute(node, "f").func.name]
    parameters = (each.name for each in function.signature.input_arg)
    nodes = {each.name: each for each in function.node_def}
    inner = _Scope(nodes, dict(zip(parameters, node.input, strict=False)), scope)
    return _origin(graphs.returned(function)[int(rest[-1]) if rest else 0], inner, functions)
