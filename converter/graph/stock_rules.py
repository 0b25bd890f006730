"""Which ops the stock converter may see, as its fusions need, and which it would get wrong."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from ...inspection import stock
from ...language.terms import CannotLower, Term
from ...ops import composite, registry
from ...ops.composite import Composite
from ...ops.nodes import Node, Operand
from ...ops.record import Record
from ..uses import Use
from . import graphs, whole
from .constants import Constant
from .values import Value


def is_kept_whole(node: Value) -> bool:
    """Whether the op's record wants this node in the file as it is."""
    op = registry.find(node.op)
    if isinstance(op, Record) and op.whole and op.keeps_whole(_as_node(node)):
        return True
    record = composite.find(node.op)
    return record is not None and record.keeps_whole(_as_node(node)) and _builds(record, node)


def _builds(record: Composite, node: Value) -> bool:
    """Where a composite refuses, the stock converter may still have a way."""
    described = _as_node(node)
    inputs = zip(described.inputs, node.inputs, strict=True)
    try:
        record.build(described, [Term(a.dtype, a.shape, value=x.array) for a, x in inputs])
    except CannotLower:
        return False
    return True


def _as_node(node: Value) -> Node:
    input_types, output_types = graphs.dtypes(node.node)
    inputs = zip(input_types, node.inputs, strict=False)
    return Node(
        [Operand(dtype, x.shape, x.constant is not None) for dtype, x in inputs],
        list(map(Operand, output_types, itertools.chain([node.shape], itertools.repeat(None)))),
        whole.attributes(node.node),
    )


def stays_stock(use: Use, operands: Sequence[Constant | None]) -> bool:
    return _has_builtin(use) and not _is_simplified_wrongly(use, operands)


def multiplies_by_zero(operands: Sequence[Constant | None]) -> bool:
    """It makes x * 0 a constant: 0 even for NaN, and an empty tensor if the shape is dynamic."""
    return not all(operands) and any(each and not each.value.any() for each in operands)


def _has_builtin(use: Use) -> bool:
    """For its type. Each builtin takes the attributes that TensorFlow's op has."""
    op, dtype = use.op, use.signature.dtype
    if op.builtin is None:
        return False
    # Casts, selections and the parts of complex numbers have one spelling, whatever the type.
    is_left_alone = op.name in ("cast", "where") or use.signature.output is dtype.part is not dtype
    return is_left_alone or stock.takes(stock.NEWEST, op.builtin, dtype.name)


def _is_simplified_wrongly(use: Use, operands: Sequence[Constant | None]) -> bool:
    """Whether a constant operand would make the stock converter use a rule that does not hold."""
    dtype, last = use.signature.dtype, operands[-1]
    if use.op.name == "multiply":
        return multiplies_by_zero(operands)
    if all(operands) or not dtype.is_float:
        return False
    if use.op.name == "pow" and last:
        # These become square roots, which differ at -0 and -inf.
        return bool((abs(last.value) == 0.5).all())
    if use.op.name == "divide" and last:
        # x / c becomes x * (1 / c), which may overflow or be flushed to zero.
        size = abs(last.value.astype("float64"))
        return bool(((size < dtype.smallest_normal) | (size > 1 / dtype.smallest_normal)).any())
    return False
