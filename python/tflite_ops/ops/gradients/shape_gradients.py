"""The gradients of ops that broadcast, join, slice and pad."""

from __future__ import annotations

from functools import partial

from ...language import builder as b
from ...language.builder import CannotLower, Term
from ..composite import builtin_form, composite
from ..drawing import Arguments, Draw
from ..native import at_least, native
from ..record import PLAIN_TYPES
from ..reductions import INEXACT

_on_shapes = partial(native, source="gradients/shapes.cc")


@_on_shapes(
    "BroadcastGradientArgs",
    "the axes over which the gradients of two operands that broadcast are summed",
    ranks={"s0": 1, "s1": 1},
)
def _two_shapes(d: Draw) -> Arguments:
    shape = d.shape(0, 4)
    pair = [[d.one_of(n, n, 1) for n in shape[d.one_of(0, 0, 1, 4) :]] for _ in range(2)]
    return {"s0": pair[0], "s1": pair[1]}


@builtin_form("BroadcastGradientArgs")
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


@_on_shapes(
    "ConcatOffset",
    "where each piece of a concatenation starts",
    ranks={"concat_dim": 0, "shape": 1},
)
def _pieces(d: Draw) -> Arguments:
    shapes = d.np.tile(d.shape(), [d.between(2, 4), 1])
    axis = d.axis(shapes.shape[1])
    shapes[:, axis] = d.integers(0, 9, len(shapes))
    return {"concat_dim": axis, "shape": list(shapes)}


def _tensors(d: Draw) -> Arguments:
    return {"input": [d.values(d.shape(0, 4)) for _ in range(d.between(1, 3))]}


_SHAPES = "ShapeN", "the shapes of several tensors"
_ANY = {"T": (*PLAIN_TYPES, "string")}
# The kernel is for Flex files, which run as they are.
_on_shapes(*_SHAPES, types=_ANY)(_tensors)


@composite(*_SHAPES, draw=_tensors, types=_ANY, whole=False)
def shape_n(tensors: list[Term], *, out_type: str) -> list[Term]:
    return [each.size_vector.to(out_type) for each in tensors]


@_on_shapes(
    "StridedSliceGrad",
    "zeros of a given shape, with a slice filled in",
    ranks=dict.fromkeys(("shape", "begin", "end", "strides"), 1),
    timed=lambda d, n: {
        "shape": [n // 100, 100],
        "begin": [0, 25],
        "end": [n, 75],
        "strides": [1, 1],
        "dy": d.values([n // 100, 50]),
    },
)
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
    "BiasAddGrad",
    "the sum over all axes but the channels",
    draw=lambda d: {"out_backprop": d.values(d.shape(2, 5), around=1, spread=0.1)},
    types={"T": INEXACT},
    ranks={"out_backprop": at_least(2)},
    roundings=16,
    whole=False,
)
def bias_add_grad(dy: Term, *, data_format: str) -> Term:
    channels = 1 if data_format == "NCHW" else dy.rank - 1
    return b.reduce("SUM", dy, {*range(dy.rank)} - {channels})


def _padded(d: Draw) -> Arguments:
    shape, edge = d.between(1, 5, d.between(1, 4)), d["mode"] == "REFLECT"
    paddings = d.np.array([d.between(0, size - edge, 2) for size in shape])
    return {"input": d.values(shape + paddings.sum(1), around=2), "paddings": paddings}


@composite(
    "MirrorPadGrad",
    "folds a reflected border back onto the inside",
    draw=_padded,
    types={"T": INEXACT},
    ranks={"input": (0, 5), "paddings": 2},
    roundings=8,
)
def mirror_pad_grad(dy: Term, paddings: Term, *, mode: str) -> Term:
    if dy.known_shape is None and paddings.shape[0] >= 0:  # As it is in a branch's gradient.
        dy = dy.reshape(*b.unstack(dy.size_vector, paddings.shape[0], 0))
    if any(n not in (-1, wanted) for n, wanted in zip(paddings.shape, (dy.rank, 2), strict=True)):
        raise CannotLower("it does not have two paddings for each axis")
    amounts: list[b.Size] = (
        [*b.unstack(paddings.to("int32").reshape(2 * dy.rank), 2 * dy.rank, 0)]
        if paddings.value is None
        else [*paddings.integers("paddings")]
    )
    for axis in range(dy.rank):
        before, after = amounts[2 * axis : 2 * axis + 2]
        if b.same_sizes([before, after], [0, 0]) is not True:
            dy = _folded(dy, axis, before, after, int(mode == "REFLECT"))
    return dy


def _folded(dy: Term, axis: int, before: b.Size, after: b.Size, edge: int) -> Term:
    """Each slice is added to the one that it was a copy of."""
    size = dy.sizes[axis] - before - after
    fits = b.all_of([b.minimum(before, after) >= 0, b.maximum(before, after) <= size - edge])
    dy = b.checked(dy, fits, "a padding is negative or larger than what it reflects")
    at = b.arange(dy.sizes[axis]) - before
    sources = b.minimum(b.maximum(at, edge - 1 - at), 2 * size - 1 - edge - at)
    others = [k for k in range(dy.rank) if k != axis]
    rows = b.transpose(dy, [axis, *others])
    operands = [rows, sources, b.term(size, "int32")]
    sums = b.op("UnsortedSegmentSum", operands, [size, *rows.shape[1:]])
    return b.transpose(sums, [*range(1, axis + 1), 0, *range(axis + 1, dy.rank)])
