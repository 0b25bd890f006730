"""Finds the variables that a graph may change, by following their handles through its calls."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from . import graphs
from .graphs import Body, Output

_READS = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape")


def written(graph: Any, nodes: Iterable[Any], handles: Mapping[str, Hashable]) -> set[Hashable]:
    """`nodes` are those of a GraphDef that run, in order. `handles` has a key for some of them."""
    finder = _Finder({each.signature.name: each for each in graph.library.function})
    known = {Output(name): key for name, key in handles.items()}
    finder.visit(Body(graph.node, is_function=False), nodes, known)
    return set(handles.values()) if finder.is_lost else finder.written - {None}


class _Finder:
    def __init__(self, functions: Mapping[str, Any]) -> None:
        self._functions = functions
        self._callers: list[str] = []
        self.written: set[Hashable] = set()
        self.is_lost = False
        """A function makes a handle of its own, which may be that of any variable."""

    def visit(self, body: Body, nodes: Iterable[Any], known: dict[Output, Hashable]) -> None:
        for node in nodes:
            self.is_lost |= body.is_function and node.op == "VarHandleOp"
            results = self._results(node, list(map(known.get, body.inputs(node))))
            known |= {Output(node.name, position): key for position, key in enumerate(results)}

    def _results(self, node: Any, inputs: Sequence[Hashable]) -> Sequence[Hashable]:
        """The key of each result that is a handle, and None for the others."""
        callees = [each.name for each in graphs.callees(node)]
        if node.op in ("Identity", "IdentityN"):
            return inputs
        if node.op in graphs.CALLS:
            return self._call(callees[0], inputs)
        if node.op in ("While", "StatelessWhile"):
            self._call(graphs.attribute(node, "cond").func.name, inputs)
            carried = self._call(graphs.attribute(node, "body").func.name, inputs)
            for before, after in zip(inputs, carried, strict=False):
                self.written.update((before, after) if before != after else ())
            return inputs
        if node.op in ("If", "StatelessIf", "Case", "StatelessCase"):
            for each in callees:
                self.written.update(self._call(each, inputs[1:]))
        elif node.op not in _READS:
            self.written.update(inputs)
        return ()

    def _call(self, name: str, arguments: Sequence[Hashable]) -> Sequence[Hashable]:
        function = self._functions.get(name)
        if function is None or name in self._callers:
            self.written.update(arguments)
            return ()
        body = Body(function.node_def, is_function=True)
        parameters = (Output(each.name) for each in function.signature.input_arg)
        known = dict(zip(parameters, arguments, strict=False))
        self._callers.append(name)
        self.visit(body, body.in_order(), known)
        self._callers.pop()
        return [known.get(body.output(each)) for each in graphs.returned(function)]
