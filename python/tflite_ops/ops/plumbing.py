"""Ops that only pass values on or work on shapes, as gradients and graph builders leave them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..language import builder as b
from ..language.builder import CannotLower, Term
from .composite import composite
from .drawing import Arguments, Draw
from .record import PLAIN_TYPES, at_least


@composite("GuaranteeConst", "its input", draw=lambda d: {"input": d.values(d.shape(0, 4))})
def guarantee_const(x: Term) -> Term:
    return x


def _tensors(d: Draw) -> Arguments:
    return {"input": [d.values(d.shape(0, 4)) for _ in range(d.between(1, 3))]}


@composite(
    "ShapeN",
    "the shapes of several tensors",
    draw=_tensors,
    types={"T": (*PLAIN_TYPES, "string")},
    whole=False,
)
def shape_n(tensors: Sequence[Term], *, out_type: str) -> list[Term]:
    return [each.size_vector.to(out_type) for each in tensors]


def _slices(d: Draw) -> Arguments:
    count, shape = d.between(1, 4), d.between(1, 5, d.between(0, 3))
    return {"values": [d.values([1, *shape]) for _ in range(count)], "shape": [count, *shape]}


def _in_a_graph(tf: Any, values: Any, shape: Any) -> Any:
    """Eager TensorFlow has no kernel, since a pass over the graph replaces the op."""
    return tf.function(lambda: tf.raw_ops.ParallelConcat(values=values, shape=shape))()


@composite(
    "ParallelConcat",
    "joins tensors whose first axis has one element",
    draw=_slices,
    ranks={"values": at_least(1)},
    reference=_in_a_graph,
)
def parallel_concat(values: Sequence[Term], *, shape: Sequence[int] | None) -> Term:
    if not shape or shape[0] != len(values):
        raise CannotLower("its shape does not start with the number of its inputs")
    fit = b.all_of(b.same_sizes(each.sizes, [1, *shape[1:]]) for each in values)
    joined = b.stack([each.reshape(*shape[1:]) for each in values], 0)
    return b.checked(joined, fit, "an input is not one slice of its shape")


def _two_shapes(d: Draw) -> Arguments:
    shape = d.shape(0, 4)
    pair = [[d.one_of(n, n, 1) for n in shape[d.one_of(0, 0, 1, 4) :]] for _ in range(2)]
    return {"s0": pair[0], "s1": pair[1]}


@composite(
    "BroadcastGradientArgs",
    "the axes over which the gradients of two operands that broadcast are summed",
    draw=_two_shapes,
    ranks={"s0": 1, "s1": 1},
    whole=False,
)
def broadcast_gradient_args(first: Term, second: Term) -> list[Term]:
    """Those of size 1, unless the shapes are the same."""
    ranks = first.sizes[0], second.sizes[0]
    # One more axis keeps the shapes of scalars from being empty.
    length = b.maximum(*ranks) + 1
    x, y = (
        b.concatenate([b.full([length - rank], 1, each.dtype), each], 0)
        for each, rank in zip((first, second), ranks, strict=True)
    )
    agree = b.equal(x, y)
    fit = (agree | b.equal(x, 1) | b.equal(y, 1)) & (b.minimum(x, y) >= 0)
    is_same = b.all_of([b.equal(*ranks), b.reduce("REDUCE_ALL", agree, [0])])
    is_wanted = (b.arange(length) > 0) & ~b.term(is_same, "bool")
    is_wanted = b.checked(is_wanted, fit, "its shapes do not broadcast")
    places = (b.op("WHERE", [b.equal(each, 1) & is_wanted], [-1, 1], "int64") for each in (x, y))
    return [(each.reshape(-1) - 1).to(first.dtype) for each in places]


def _slice_gradient(d: Draw) -> Arguments:
    """One mask is set for the first index, and the second is a plain slice."""
    shape, step = d.between(2, 6, 3), d.one_of(1, 2)
    first = {
        "begin_mask": slice(None, 2),
        "end_mask": slice(1, None),
        "ellipsis_mask": ...,
        "new_axis_mask": None,
        "shrink_axis_mask": 1,
    }
    mask = d.one_of(*first)
    dy = d.values(d.np.empty(shape)[first[mask], 1:5:step].shape)
    return {"shape": shape, "begin": [1, 1], "end": [2, 5], "strides": [1, step], "dy": dy, mask: 1}


@composite(
    "StridedSliceGrad",
    "zeros of a given shape, with a slice filled in",
    draw=_slice_gradient,
    timed=lambda d, n: {
        "shape": [n // 100, 100],
        "begin": [0, 25],
        "end": [n, 75],
        "strides": [1, 1],
        "dy": d.values([n // 100, 50]),
    },
    ranks=dict.fromkeys(("shape", "begin", "end", "strides"), 1),
)
def strided_slice_grad(
    shape: Term,
    begin: Term,
    end: Term,
    strides: Term,
    dy: Term,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Term:
    masks = {
        "begin_mask": begin_mask,
        "end_mask": end_mask,
        "ellipsis_mask": ellipsis_mask,
        "new_axis_mask": new_axis_mask,
        "shrink_axis_mask": shrink_axis_mask,
    }
    sizes = None if shape.shape[0] < 0 else [-1] * shape.shape[0]
    zeros = b.op("Fill", [shape, b.constant(0, dy.dtype)], sizes, dy.dtype)
    operands = [zeros, begin, end, strides]
    # The assignment would broadcast a gradient that is too small.
    wanted = b.op("StridedSlice", operands, None, **masks).size_vector
    fits = b.all_of([b.equal(wanted.sizes[0], dy.rank), b.equal(wanted, dy.size_vector)])
    operands[1] = b.checked(begin, fits, "its gradient does not have the shape of the slice")
    return b.op("TensorStridedSliceUpdate", [*operands, dy], sizes, **masks)
