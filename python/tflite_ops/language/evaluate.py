"""Runs a graph on NumPy arrays, as an ISA without FMA would."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .backend import Backend
from .expr import Expr
from .trace import Branch, Graph, Loop

Array = NDArray[Any]

_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negate": operator.neg,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "fma": lambda a, b, c: a * b + c,
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "shift_left": operator.lshift,
    "shift_right": operator.rshift,
    "select": np.where,
}


class NumPyBackend(Backend[Array]):
    def primitive(self, node: Expr, operands: Sequence[Array]) -> Array:
        dtype = node.dtype.name
        if node.kind == "constant":
            return np.array(node.data, dtype)
        if node.kind == "convert":
            return operands[0].astype(dtype)
        if node.kind == "bitcast":
            return operands[0].view(dtype)
        if node.kind == "lookup":
            return np.asarray(np.array(node.data, dtype)[operands[0] & (len(node.data) - 1)])
        return np.asarray(_ELEMENTWISE[node.kind](*operands))

    def select(self, condition: Array, if_true: Array, if_false: Array) -> Array:
        return np.where(condition, if_true, if_false)

    def branch(
        self,
        branch: Branch,
        condition: Array,
        otherwise: Sequence[Array],
        arguments: Sequence[Array],
    ) -> list[Array]:
        if not condition.any():
            return list(otherwise)
        return super().branch(branch, condition, otherwise, arguments)

    def loop(self, loop: Loop, state: Sequence[Array], arguments: Sequence[Array]) -> list[Array]:
        active = np.array(True)
        for _ in range(loop.limit):
            again, *stepped = self.call(loop.step, [*state, *arguments])
            state = [np.where(active, new, old) for new, old in zip(stepped, state, strict=True)]
            active = active & again
            if not active.any():
                break
        return list(state)


def evaluate(graph: Graph, *inputs: Any) -> list[Array]:
    """The graph's outputs, in the shape that the inputs broadcast to."""
    arrays = [np.asarray(x, node.dtype.name) for x, node in zip(inputs, graph.inputs, strict=True)]
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    # Lanes that a select discards may overflow or leave a function's domain.
    with np.errstate(all="ignore"):
        outputs = NumPyBackend().run(graph, arrays)
    return [np.broadcast_to(output, shape).copy() for output in outputs]
