"""The compiler back end that turns a traced graph into a graph of stock builtins."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....inspection import stock
from ....language import builder as b
from ....language import dtypes as dt
from ....language.backend import Backend
from ....language.builder import Term
from ....language.dtypes import DType
from ....language.evaluate import evaluate
from ....language.expr import Expr, TraceError
from ....language.trace import Call, Graph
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
# XNNPACK leaves a tensor of this rank to the runtime's own kernels.
_RANK_BEYOND_XNNPACK = 7


def dtype_of(x: Term) -> DType:
    return dt.BY_NAME[x.dtype]


def is_known(x: Term) -> bool:
    """A number of the definition's. A constant tensor keeps its place in the file."""
    return x.value is not None and x.tensor is None


class Lowering(Backend[Term]):
    """Folds constants. Raises TraceError for what builtins cannot do."""

    def __init__(self) -> None:
        self._whole_floats: dict[Term, Term] = {}
        """For each CAST to int32 of a small whole float, that float."""

    def constant(self, value: Any, dtype: DType) -> Term:
        return b.constant(np.asarray(value).astype(dtype.name), dtype.name)

    def builtin(self, name: str, dtype: DType, *operands: Term) -> Term:
        types = operands[0 if name == "GATHER" else -1].dtype
        if not stock.takes(stock.OLDEST, name, f"{types}>{dtype}" if name == "CAST" else types):
            raise TraceError(f"it computes in {types}, for which the stock runtimes have no {name}")
        if name == "GATHER":
            return operands[0].take(operands[1])
        return b.elementwise(name, *operands, dtype=dtype.name)

    def cast(self, x: Term, dtype: DType) -> Term:
        return x if x.dtype == dtype.name else self.builtin("CAST", dtype, x)

    def expand(self, form: Callable[..., Any], *operands: Term, **keywords: Any) -> list[Term]:
        inputs = tuple(Expr("input", dtype_of(each)) for each in operands)
        result = form(*inputs, **keywords)
        return self.run(Graph(inputs, result if isinstance(result, tuple) else (result,)), operands)

    def select(self, condition: Term, if_true: Term, if_false: Term) -> Term:
        return self._node("select", dtype_of(if_true), [condition, if_true, if_false])

    def call(self, call: Call, arguments: Sequence[Term]) -> list[Term]:
        first = arguments[0]
        if call.function is stock_calls.whole:
            return [self._whole(first)]
        if call.function is stock_calls.builtin:
            return [self.builtin(call.fixed_keywords["name"], dtype_of(first), *arguments)]
        if call.function is stock_calls.libm_builtin:
            lifted = first.reshape(*[1] * (_RANK_BEYOND_XNNPACK - 1), -1)
            result = self.builtin(call.fixed_keywords["name"], dtype_of(first), lifted)
            return [result.reshape_like(first)]
        if folded := self._folded(call.graph, arguments):
            return folded
        if call.function in FORMS and not any(each.dtype == "float64" for each in arguments):
            return self.expand(FORMS[call.function], *arguments, **call.fixed_keywords)
        return super().call(call, arguments)

    def primitive(self, node: Expr, operands: Sequence[Term]) -> Term:
        if node.kind == "constant":
            return self.constant(node.data, node.dtype)
        inputs = tuple(Expr("input", dtype_of(each)) for each in operands)
        alone = Graph(inputs, (Expr(node.kind, node.dtype, inputs, node.data),))
        if folded := self._folded(alone, operands):
            return folded[0]
        if node.kind == "lookup":
            (index,) = self.expand(integer_forms.table_index, *operands, size=len(node.data))
            return self.builtin("GATHER", node.dtype, self.constant(node.data, node.dtype), index)
        return self._node(node.kind, node.dtype, operands)

    def _folded(self, graph: Graph, operands: Sequence[Term]) -> list[Term]:
        if not all(map(is_known, operands)):
            return []
        values = evaluate(graph, *(each.value for each in operands))
        return [self.constant(v, out.dtype) for v, out in zip(values, graph.outputs, strict=True)]

    def _node(self, kind: str, dtype: DType, operands: Sequence[Term]) -> Term:
        last = operands[-1]
        if kind == "select" and is_known(operands[0]):
            return operands[1 if operands[0].value else 2]
        if kind == "convert" and last in self._whole_floats and dtype is dt.float32:
            return self._whole_floats[last]
        has_whole = not self._whole_floats.keys().isdisjoint(operands)
        if has_whole and (in_floats := self._in_floats(kind, operands)) is not None:
            return in_floats
        if kind == "fma":
            return self.expand(lambda a, b, c: a * b + c, *operands)[0]
        if kind == "sqrt":
            return self.expand(guarded_sqrt, last)[0]
        if kind == "negate" and dtype.is_float:
            # XNNPACK's NEG gives +0 for +0.
            return self.builtin("MUL", dtype, last, self.constant(-1, dtype))
        if kind == "select" and [x.value for x in operands[1:] if is_known(x)] == [1, 0]:
            return self.cast(operands[0], dtype)
        if last.dtype == "bool" and kind in _ON_CONDITIONS:
            return self.builtin(_ON_CONDITIONS[kind], dtype, *operands)
        if kind == "and" and (count := _mask_width(last)):
            return self.expand(integer_forms.low_bits, operands[0], count=count)[0]
        if dtype.is_integer and kind in integer_forms.ON_INTEGERS:
            return self.expand(integer_forms.ON_INTEGERS[kind], *operands)[0]
        return self.builtin(_BUILTINS[kind], dtype, *operands)

    def _in_floats(self, kind: str, operands: Sequence[Term]) -> Term | None:
        """A node on small integers, computed on the floats that they came from."""
        first, last = operands[0], operands[-1]
        if kind == "shift_right" and is_known(last):
            return self.expand(integer_forms.shift_whole_right, first, count=int(last.value))[0]
        if kind == "and" and (count := _mask_width(last)):
            return self.expand(integer_forms.low_bits_of_whole, first, count=count)[0]
        floats = [node for each in operands if (node := self._as_float(each)) is not None]
        if kind not in _SAME_ON_WHOLE_FLOATS or len(floats) < len(operands):
            return None
        if "less" in kind or "equal" in kind:
            return self._node(kind, dt.bool_, floats)
        return self._whole(self._node(kind, dt.float32, floats))

    def _as_float(self, node: Term) -> Term | None:
        if node.dtype == "bool":
            return node
        if is_known(node) and abs(int(node.value)) < _EXACT_IN_FLOAT32:
            return self.constant(node.value, dt.float32)
        return self._whole_floats.get(node)

    def _whole(self, node: Term) -> Term:
        whole = self.builtin("CAST", dt.int32, node)
        self._whole_floats[whole] = node
        return whole


def _mask_width(node: Term) -> int:
    """n if the node is the constant 2^n - 1, else 0."""
    mask = int(node.value) if is_known(node) else 0
    return mask.bit_length() if mask > 0 and not mask & (mask + 1) else 0
