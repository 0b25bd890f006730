"""The one walk over a graph. A back end says what each node becomes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from .expr import Expr, TraceError
from .trace import Branch, Call, Graph, Loop

Value = TypeVar("Value")


class Backend(ABC, Generic[Value]):
    def run(self, graph: Graph, inputs: Sequence[Value]) -> list[Value]:
        values: dict[int, Any] = dict(zip(map(id, graph.inputs), inputs, strict=True))
        for node in graph.nodes:
            values[id(node)] = self.visit(node, [values[id(each)] for each in node.operands])
        return [values[id(output)] for output in graph.outputs]

    def visit(self, node: Expr, operands: list[Any]) -> Any:
        """A node's value: a list of values for a call, a branch or a loop."""
        if node.kind == "result":
            return operands[0][node.data]
        if node.kind == "call":
            return self.call(node.data, operands)
        if node.kind == "branch":
            end = 1 + len(node.data.call.graph.outputs)
            return self.branch(node.data, operands[0], operands[1:end], operands[end:])
        if node.kind == "loop":
            end = len(node.data.step.graph.outputs) - 1
            return self.loop(node.data, operands[:end], operands[end:])
        return self.primitive(node, operands)

    @abstractmethod
    def primitive(self, node: Expr, operands: Sequence[Value]) -> Value:
        """Any kind of node other than a call, a branch or a loop."""

    @abstractmethod
    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value: ...

    def call(self, call: Call, arguments: Sequence[Value]) -> list[Value]:
        """Expands the body. Override this to map some values of `call.function` directly."""
        return self.run(call.graph, arguments)

    def branch(
        self,
        branch: Branch,
        condition: Value,
        otherwise: Sequence[Value],
        arguments: Sequence[Value],
    ) -> list[Value]:
        """Computes both sides."""
        taken = self.call(branch.call, arguments)
        return [self.select(condition, a, b) for a, b in zip(taken, otherwise, strict=True)]

    def loop(self, loop: Loop, state: Sequence[Value], arguments: Sequence[Value]) -> list[Value]:
        raise TraceError("its definition iterates until it converges")
