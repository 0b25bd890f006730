"""The compiler back end that turns a traced graph into a graph of stock builtins."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....inspection import stock
from ....language import dtypes as dt
from ....language.backend import Backend
from ....language.dtypes import DType
from ....language.evaluate import evaluate
from ....language.expr import Expr, TraceError
from ....language.trace import Call, Graph
from ....model_file import Tensor
from . import integer_forms, stock_calls
from .float_forms import FORMS, guarded_sqrt

_BUILTINS = {
    "add": "ADD",
    "subtract": "SUB",
    "multiply": "MUL",
    "divide": "DIV",
    "negate": "NEG",
    "abs": "ABS",
    "less": "LESS",
    "less_equal": "LESS_EQUAL",
    "equal": "EQUAL",
    "not_equal": "NOT_EQUAL",
    "xor": "BITWISE_XOR",
    "shift_right": "RIGHT_SHIFT",
    "select": "SELECT_V2",
    "convert": "CAST",
    "bitcast": "BITCAST",
}
_ON_CONDITIONS = {
    "and": "LOGICAL_AND",
    "or": "LOGICAL_OR",
    "not": "LOGICAL_NOT",
    "xor": "NOT_EQUAL",
}
# fmt: off
_SAME_ON_WHOLE_FLOATS = {
    "add", "subtract", "negate", "abs", "less", "less_equal", "equal", "not_equal", "select",
}
# fmt: on
_EXACT_IN_FLOAT32 = 2**24


@dataclass(frozen=True, eq=False)
class Node:
    """A builtin's result, a constant, or one of the operator's inputs."""

    dtype: DType
    builtin: str | None = None
    operands: tuple[Node, ...] = ()
    value: NDArray[Any] | None = None
    tensor: Tensor | None = None
    is_whole: bool = False
    """It is the CAST to int32 of a small whole float."""
    needs_libm: bool = False


class Lowering(Backend[Node]):
    """Folds constants and shares equal nodes. Raises TraceError for what builtins cannot do."""

    def __init__(self) -> None:
        self._known: dict[object, Node] = {}

    def constant(self, value: Any, dtype: DType) -> Node:
        array = np.asarray(value).astype(dtype.name)
        key = (dtype, array.shape, array.tobytes())
        return self._known.setdefault(key, Node(dtype, value=array))

    def builtin(self, name: str, dtype: DType, *operands: Node, **flags: Any) -> Node:
        types = operands[0 if name == "GATHER" else -1].dtype.name
        if not stock.takes(stock.OLDEST, name, f"{types}>{dtype}" if name == "CAST" else types):
            raise TraceError(f"it computes in {types}, for which the stock runtimes have no {name}")
        key = (name, dtype, operands, *flags)
        return self._known.setdefault(key, Node(dtype, name, operands, **flags))

    def cast(self, node: Node, dtype: DType) -> Node:
        return node if node.dtype is dtype else self.builtin("CAST", dtype, node)

    def expand(self, form: Callable[..., Any], *operands: Node, **keywords: Any) -> list[Node]:
        inputs = tuple(Expr("input", each.dtype) for each in operands)
        result = form(*inputs, **keywords)
        return self.run(Graph(inputs, result if isinstance(result, tuple) else (result,)), operands)

    def select(self, condition: Node, if_true: Node, if_false: Node) -> Node:
        return self._node("select", if_true.dtype, [condition, if_true, if_false])

    def call(self, call: Call, arguments: Sequence[Node]) -> list[Node]:
        first = arguments[0]
        if call.function is stock_calls.whole:
            return [self._whole(first)]
        if call.function is stock_calls.builtin:
            return [self.builtin(call.fixed_keywords["name"], first.dtype, *arguments)]
        if call.function is stock_calls.libm_builtin:
            return [self.builtin(call.fixed_keywords["name"], first.dtype, first, needs_libm=True)]
        if folded := self._folded(call.graph, arguments):
            return folded
        if call.function in FORMS and not any(each.dtype is dt.float64 for each in arguments):
            return self.expand(FORMS[call.function], *arguments, **call.fixed_keywords)
        return super().call(call, arguments)

    def primitive(self, node: Expr, operands: Sequence[Node]) -> Node:
        if node.kind == "constant":
            return self.constant(node.data, node.dtype)
        inputs = tuple(Expr("input", each.dtype) for each in operands)
        alone = Graph(inputs, (Expr(node.kind, node.dtype, inputs, node.data),))
        if folded := self._folded(alone, operands):
            return folded[0]
        if node.kind == "lookup":
            (index,) = self.expand(integer_forms.table_index, *operands, size=len(node.data))
            return self.builtin("GATHER", node.dtype, self.constant(node.data, node.dtype), index)
        return self._node(node.kind, node.dtype, operands)

    def _folded(self, graph: Graph, operands: Sequence[Node]) -> list[Node]:
        if any(each.value is None for each in operands):
            return []
        values = evaluate(graph, *(each.value for each in operands))
        return [self.constant(v, out.dtype) for v, out in zip(values, graph.outputs, strict=True)]

    def _node(self, kind: str, dtype: DType, operands: Sequence[Node]) -> Node:
        last = operands[-1]
        if kind == "select" and operands[0].value is not None:
            return operands[1 if operands[0].value else 2]
        if kind == "convert" and last.is_whole and dtype is dt.float32:
            return last.operands[0]
        if any(each.is_whole for each in operands) and (node := self._in_floats(kind, operands)):
            return node
        if kind == "fma":
            return self.expand(lambda a, b, c: a * b + c, *operands)[0]
        if kind == "sqrt":
            return self.expand(guarded_sqrt, last)[0]
        if kind == "negate" and dtype.is_float:
            # XNNPACK's NEG gives +0 for +0.
            return self.builtin("MUL", dtype, last, self.constant(-1, dtype))
        if kind == "select" and [each.value for each in operands[1:]] == [1, 0]:
            return self.cast(operands[0], dtype)
        if last.dtype is dt.bool_ and kind in _ON_CONDITIONS:
            return self.builtin(_ON_CONDITIONS[kind], dtype, *operands)
        if kind == "and" and (count := _mask_width(last)):
            return self.expand(integer_forms.low_bits, operands[0], count=count)[0]
        if dtype.is_integer and kind in integer_forms.ON_INTEGERS:
            return self.expand(integer_forms.ON_INTEGERS[kind], *operands)[0]
        return self.builtin(_BUILTINS[kind], dtype, *operands)

    def _in_floats(self, kind: str, operands: Sequence[Node]) -> Node | None:
        """A node on small integers, computed on the floats that they came from."""
        first, last = operands[0], operands[-1]
        if kind == "shift_right" and last.value is not None:
            return self.expand(integer_forms.shift_whole_right, first, count=int(last.value))[0]
        if kind == "and" and (count := _mask_width(last)):
            return self.expand(integer_forms.low_bits_of_whole, first, count=count)[0]
        floats = [node for each in operands if (node := self._as_float(each))]
        if kind not in _SAME_ON_WHOLE_FLOATS or len(floats) < len(operands):
            return None
        if "less" in kind or "equal" in kind:
            return self._node(kind, dt.bool_, floats)
        return self._whole(self._node(kind, dt.float32, floats))

    def _as_float(self, node: Node) -> Node | None:
        if node.dtype is dt.bool_:
            return node
        if node.value is not None and abs(int(node.value)) < _EXACT_IN_FLOAT32:
            return self.constant(node.value, dt.float32)
        return node.operands[0] if node.is_whole else None

    def _whole(self, node: Node) -> Node:
        return self.builtin("CAST", dt.int32, node, is_whole=True)


def _mask_width(node: Node) -> int:
    """n if the node is the constant 2^n - 1, else 0."""
    mask = 0 if node.value is None else int(node.value)
    return mask.bit_length() if mask > 0 and not mask & (mask + 1) else 0
