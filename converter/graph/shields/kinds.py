"""Families of TensorFlow ops, and how the stock converter moves them past each other."""

from __future__ import annotations

from ..values import Value

ADD = ("Add", "AddV2", "BiasAdd")
DIVIDE = ("Div", "RealDiv")
ARITHMETIC = (*ADD, "Sub", "Mul", *DIVIDE)
EXTREMA = ("Maximum", "Minimum")
CLAMPS = ("Relu", "Relu6", *EXTREMA)
ORDERINGS = ("Greater", "GreaterEqual", "Less", "LessEqual")
BINARY = (*ARITHMETIC, *EXTREMA, *ORDERINGS, "Equal", "NotEqual", "FloorDiv", "FloorMod")
RESHAPES = ("Reshape", "ExpandDims", "Squeeze")
PRODUCTS = ("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "Einsum")
CONVOLUTIONS = ("Conv2D", "DepthwiseConv2dNative", "Conv2DBackpropInput")
# fmt: off
_MOVED_UNARY = (
    "Ceil", "Exp", "Floor", "Neg", "Relu", "Relu6", "Round", "Tanh", "Sqrt", "Square", "Sigmoid",
)
# fmt: on


def has_constant(node: Value) -> bool:
    return any(each.constant for each in node.inputs)


def behind_elementwise(x: Value) -> Value:
    """Before the elementwise ops, which the stock converter moves ahead of a reshape."""
    while x.op in _MOVED_UNARY or (x.op in BINARY and has_constant(x)):
        x = x.computed_input
    return x


def may_end_in_transpose(x: Value) -> bool:
    """Once the stock converter has pushed transposes down through elementwise ops."""
    seen, pending = set(), [x]
    while pending:
        each = pending.pop()
        if each in seen or each.constant or not each.op:
            continue
        seen.add(each)
        has_swapped_operands = each.op in PRODUCTS and bool(each.inputs[0].constant)
        is_channels_first = each.attribute("data_format").s.startswith(b"NC")
        if each.op in ("Transpose", "Einsum") or has_swapped_operands or is_channels_first:
            return True
        if each.op in (*BINARY, *_MOVED_UNARY, *RESHAPES, "Pow"):
            pending += each.inputs
    return False


def may_broadcast(x: Value, other: Value) -> bool:
    """Whether `x` could be smaller than the result of an elementwise op on the two."""
    if x.shape is None or other.shape is None:
        return False
    pairs = zip(reversed(x.shape), reversed(other.shape), strict=False)
    return len(other.shape) > len(x.shape) or any(a in (1, -1) and b != 1 for a, b in pairs)
