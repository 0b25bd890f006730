"""Wrong patterns over ops that only move elements."""

from __future__ import annotations

from collections.abc import Iterator

from ..values import Value
from .kinds import ADD, RESHAPES, behind_elementwise, may_end_in_transpose

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
_NEVER_GATHERED = ("float64", "complex64", "complex128", "uint16", "uint32", "uint64")


def slice_past_the_end(node: Value) -> Iterator[int]:
    """It becomes a SLICE, or a start and a length. Neither stops at the end, as Python does."""
    x, _, end, _ = node.inputs
    if end.op in (*ADD, "Sub") and not end.constant:
        yield 2
    if end.array is None or any(node.attribute(name).i for name in _MASKS):
        return
    if x.shape and len(x.shape) == len(end.array) and (end.array > x.shape).any():
        yield 3


def tile_of_dynamic_size(node: Value) -> Iterator[int]:
    """Arithmetic on it is taken to broadcast just as well without it."""
    if node.size is None and node.inputs[1].constant:
        yield 1


def stack_of_slices(node: Value) -> Iterator[int]:
    """The first three or four elements of a vector, stacked, are taken for the whole of it."""
    first = node.inputs[0]
    if len(node.inputs) in (3, 4) and first.op in RESHAPES and not first.constant:
        piece = first.behind(*RESHAPES)
        if piece.op in ("Slice", "StridedSlice") and piece.shape == (1,):
            yield 0


def concatenation_of_unstacked(node: Value) -> Iterator[int]:
    """TensorFlow 2.18 makes it a reshape, even if the two axes differ."""
    first, axis = node.inputs[0], node.inputs[-1].array
    if first.op == "Unpack" and (
        axis != first.attribute("axis").i or first.attribute("axis").i < 0
    ):
        yield 0


def squeeze_of_transposed(node: Value) -> Iterator[int]:
    """The two are swapped, wrongly for a negative axis or dynamic sizes."""
    if may_end_in_transpose(node.inputs[0]):
        yield 0


def two_transposes(node: Value) -> Iterator[int]:
    """They are dropped around a reshape if the shapes look alike. A product has its own."""
    for position, operand in enumerate(node.inputs):
        x = behind_elementwise(operand)
        inner = behind_elementwise(x.behind(*RESHAPES))
        look_alike = x.shape == (inner.shape or ())[-(x.rank or 0) :]
        if inner.op == "Transpose" and x is not inner and look_alike and not x.constant:
            yield position


def broadcast_to_higher_rank(node: Value) -> Iterator[int]:
    """A sum is moved ahead of it, with the axes that it had."""
    x, shape = node.inputs
    if shape.constant and x.rank != node.rank:
        yield 1


def reshape_of_broadcast(node: Value) -> Iterator[int]:
    """The two are swapped, as if no dynamic size were broadcast."""
    x = behind_elementwise(node.inputs[0])
    if x.op == "BroadcastTo" and x.inputs[0].size is None:
        yield 0


def reshape_of_reshape(node: Value) -> Iterator[int]:
    """They are joined. If another size is 0, a -1 then stands for other sizes than it did."""
    x, shape = node.inputs
    sizes = [each.array for each in (shape.inputs if shape.op == "Pack" else [shape])]
    is_inferred = any(each is not None and (each == -1).any() for each in sizes)
    may_be_empty = any(each is None or not each.all() for each in sizes)
    if is_inferred and may_be_empty and behind_elementwise(x).op == "Reshape":
        yield 0


def part_of_broadcast(node: Value) -> Iterator[int]:
    """Swapping the two crashes the stock converter, which makes broadcasts of other ops too."""
    yield 0


def stack_of_unstacked(node: Value) -> Iterator[int]:
    """The two are dropped, and the result then lacks the size that they had fixed."""
    first = node.inputs[0]
    if first.op == "Unpack" and first.inputs[0].shape != node.shape:
        yield 0


def gather_of_cast(node: Value) -> Iterator[int]:
    """The cast is moved after the gather, whatever type that leaves it."""
    x = node.inputs[0]
    if x.op == "Cast" and not x.constant and x.type_of("SrcT") in _NEVER_GATHERED:
        yield 0


def transform_of_cast(node: Value) -> Iterator[int]:
    """It becomes an RFFT, which has half the bins. Other rules may yet bring a cast next to it."""
    yield 0


def cast_of_one_hot(node: Value) -> Iterator[int]:
    """Its two values are cast as if they were unsigned."""
    (x,) = node.inputs
    if x.op == "OneHot" and any(v.array is not None and v.array < 0 for v in x.inputs[2:]):
        yield 0


def shape_of_fill(node: Value) -> Iterator[int]:
    """It becomes the fill's own sizes, in their type."""
    (x,) = node.inputs
    if x.op == "Fill" and x.type_of("index_type") != node.type_of("out_type"):
        yield 0
