"""The bodies of a kernel's two loops: one for blocks with no rare lane, and one for the rest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..language.backend import Backend
from ..language.dtypes import bool_
from ..language.expr import Expr
from ..language.trace import Branch, Graph
from .cost import cost
from .emit_body import Body, Unit, Value

_COST_OF_A_SHORT_PATH = 16


class HotBody(Body):
    """A body with no cold path: it runs `leave` as soon as it knows that a lane needs one.

    A call would make the compiler keep the values that cross it in memory, even when not taken.
    """

    def __init__(self, unit: Unit, lanes: int, unroll: int, leave: str) -> None:
        super().__init__(unit, lanes, unroll)
        self.leave = leave
        self.can_leave = False
        self.passed: set[int] = set()
        """Conditions that an earlier loop over the same block found false."""
        self.stored_offsets: dict[int, Value] = {}
        """For a row lookup, where that loop left its offsets."""
        self._cold_conditions: set[int] = set()

    @property
    def _false(self) -> Value:
        return (f"Splat<{self.type(bool_)}>(0)",) * self.unroll

    @property
    def can_call(self) -> bool:
        return not self.unit.isa.avoids_calls

    def watch(self, graph: Graph) -> None:
        self._cold_conditions.update(
            id(node.operands[0])
            for node in graph.nodes
            if node.kind == "branch" and node.data.is_cold
        )

    def run(self, graph: Graph, inputs: Sequence[Value]) -> list[Value]:
        self.watch(graph)
        return super().run(graph, inputs)

    def take_shortcut(self, shortcut: Graph, inputs: Sequence[Value]) -> Value:
        self._cold_conditions.add(id(shortcut.outputs[0]))
        return self.run(shortcut, inputs)[1]

    def share(self, graph: Graph, shortcut: Graph, inputs: Sequence[Value]) -> Value:
        """Only the last vector takes the shortcut."""
        whole, self.unroll = self.unroll, 1
        last = self.take_shortcut(shortcut, [each[-1:] for each in inputs])
        self.unroll = whole - 1
        (rest,) = self.run(graph, [each[:-1] for each in inputs])
        self.unroll = whole
        return rest + last

    def visit(self, node: Expr, operands: list[Any]) -> Any:
        if id(node) in self.stored_offsets:
            return self._look_up_rows("RowsAt", node.data, self.stored_offsets[id(node)])
        if id(node) in self.passed:
            return self._false
        value = super().visit(node, operands)
        if id(node) not in self._cold_conditions:
            return value
        self._leave_if(value)
        return self._false

    def branch(
        self,
        branch: Branch,
        condition: Value,
        otherwise: Sequence[Value],
        arguments: Sequence[Value],
    ) -> list[Value]:
        if not branch.is_cold:
            return super().branch(branch, condition, otherwise, arguments)
        self._leave_if(condition)
        return list(otherwise)

    def _leave_if(self, condition: Value) -> None:
        if condition != self._false:
            self.lines.append(f"if (__builtin_expect({self._any(condition)}, 0)) {self.leave}")
            self.can_leave = True


class RareBody(Body):
    """Where rare lanes are known to be near, a short cold path is cheaper to run than to test."""

    def branch(
        self,
        branch: Branch,
        condition: Value,
        otherwise: Sequence[Value],
        arguments: Sequence[Value],
    ) -> list[Value]:
        if branch.is_cold and cost(branch.call.graph) <= _COST_OF_A_SHORT_PATH:
            return Backend.branch(self, branch, condition, otherwise, arguments)
        return super().branch(branch, condition, otherwise, arguments)
