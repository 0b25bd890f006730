"""Wrong patterns over elementwise ops."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..values import Value
from .kinds import (
    ADD,
    CONVOLUTIONS,
    ORDERINGS,
    PRODUCTS,
    RESHAPES,
    behind_elementwise,
    has_constant,
    may_broadcast,
    may_end_in_transpose,
)

# Adding a constant up to this size elsewhere moves a result by about 1e-5.
LARGEST_MOVABLE = 256


def _operands(node: Value) -> Iterator[tuple[int, Value, Value]]:
    """Each operand, after its position and before the other one."""
    a, b = node.inputs
    yield from ((0, a, b), (1, b, a))


def _is(x: Value, number: float) -> bool:
    return x.array is not None and bool((x.array == np.float32(number)).all())


def constant_that_broadcasts(node: Value) -> Iterator[int]:
    """Fusions into an activation or a layer drop a constant, and with it the shape it gave."""
    for position, x, other in _operands(node):
        if x.constant and node.op != "BiasAdd" and may_broadcast(other, x):
            yield position


def constant_that_we_miss(node: Value) -> Iterator[int]:
    """No other rule has seen its value. A factor of zeros, say, would empty a dynamic result."""
    for position, x, other in _operands(node):
        if x.may_fold and not (x.constant or other.constant or other.may_fold):
            yield position


def dynamic_sizes_taken_as_equal(node: Value) -> Iterator[int]:
    """Zeros or two reshapes are dropped if the shapes look alike without them."""
    if node.size is None:
        yield from (
            i
            for i, x in enumerate(node.inputs)
            if x.behind("Transpose", *RESHAPES).op == "ZerosLike"
        )
        if all(behind_elementwise(x).op in RESHAPES and not x.constant for x in node.inputs):
            yield 0


def constant_before_transposed(node: Value) -> Iterator[int]:
    """c - transpose(x) becomes transpose(x - c). So do c / x and c + -x."""
    for position, x, other in _operands(node):
        is_first = other.op == "Neg" if node.op in ADD else position == 0
        # The stock converter finds more constants than we do.
        if is_first and may_end_in_transpose(other) and not may_end_in_transpose(x):
            yield 1 - position


def division_by_constant(node: Value) -> Iterator[int]:
    """x / 49 becomes x * (1 / 49), which is not 1 at 49. A layer or a hard swish may absorb it."""
    x, divisor = node.inputs
    if not divisor.constant or node.dtype != "float32":
        return
    source = x.behind(*ADD)
    is_layer = source.op in (*PRODUCTS, *CONVOLUTIONS) and source.inputs[1].constant
    is_hard_swish = _is(divisor, 6) and "Relu6" in (each.op for each in (x, *x.inputs))
    if not (is_layer or is_hard_swish) and (abs(np.frexp(divisor.constant.value)[0]) != 0.5).any():
        yield 1


def zero_divided(node: Value) -> Iterator[int]:
    """0 / sqrt(x) becomes 0 * rsqrt(x), and then a constant."""
    numerator = node.inputs[0].constant
    if numerator and not numerator.value.any():
        yield 0


def extreme_bound(node: Value) -> Iterator[int]:
    """A bound of either sign that is infinite, or the largest float, is taken to do nothing."""
    for position, x, _ in _operands(node):
        first = x.constant.value.ravel()[:1] if x.constant else np.zeros(0, int)
        if first.dtype.kind == "f" and (abs(first) >= np.finfo(first.dtype).max).any():
            yield position


def clamp_of_integers(node: Value) -> Iterator[int]:
    """It becomes a ReLU, which the runtimes have only for floats."""
    if "int" in node.dtype:
        yield from (i for i, x in enumerate(node.inputs) if _is(x, 0) or _is(x, 6))


def regrouped_sum(node: Value) -> Iterator[int]:
    """x + (y - y) loses y's NaNs and shape, and (x + a) + b the rounding that a large a gives."""
    for position, x, other in _operands(node):
        # The stock converter finds more values to be the same than we do.
        if x.op == "Sub" and not has_constant(x):
            yield position
        if x.op in ADD and other.constant:
            terms = (each.array for each in x.inputs if each.array is not None)
            if any(a.dtype.kind == "f" and (abs(a) > LARGEST_MOVABLE).any() for a in terms):
                yield position


def l2_normalization(node: Value) -> Iterator[int]:
    """L2_NORMALIZATION is over the last axis with an epsilon of 1e-12, whatever was written."""
    for position, x, _ in _operands(node):
        total = x.behind("Sqrt", "Rsqrt", "Maximum", *ADD, *RESHAPES)
        if x.constant or total is x or total.op != "Sum":
            continue
        (squares, axes), clamped = total.inputs, x.inputs[0]
        is_as_builtin = (
            clamped.op == "Maximum"
            and clamped.inputs[0] is total
            and _is(clamped.inputs[1], 1e-12)
            and total.attribute("keep_dims").b
            and axes.array is not None
            # 2.14 takes no more dimensions.
            and squares.rank in range(1, 5)
            and list(axes.array.flat) in ([-1], [(squares.rank or 0) - 1])
        )
        if (
            squares.behind("Transpose", *RESHAPES).op in ("Square", "Mul", "Pow")
            and not is_as_builtin
        ):
            yield position


def slope_that_broadcasts(node: Value) -> Iterator[int]:
    """PRELU's result has the shape of its input."""
    for position, x, slope in _operands(node):
        if x.op == "Relu" and x.inputs[0].op == "Neg" and may_broadcast(x, slope):
            yield position


def negated_ordering(node: Value) -> Iterator[int]:
    """`not x > y` becomes `x <= y`, which differs at NaN."""
    (x,) = node.inputs
    if x.op in ORDERINGS and "float" in x.dtype:
        yield 0


def ordering_of_booleans(node: Value) -> Iterator[int]:
    """cast(b) >= 0 becomes a ZEROS_LIKE of booleans, which does not exist."""
    for position, x, other in _operands(node):
        if x.op == "Cast" and x.type_of("SrcT") == "bool" and other.constant:
            yield position


def selection_of_rows(node: Value) -> Iterator[int]:
    """TensorFlow 1's `where` picks rows by a vector, and SELECT_V2 would pick columns."""
    if node.inputs[0].rank == 1 and node.rank != 1:
        yield from (1, 2)


def constant_selection(node: Value) -> Iterator[int]:
    """The side that is never selected is dropped, though it may decide a dynamic size."""
    condition = node.inputs[0].constant
    if condition and (condition.value.all() or not condition.value.any()):
        yield 0
