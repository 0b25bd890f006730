"""The native ops that select or rearrange a tensor's elements."""

from __future__ import annotations

from functools import partial

from .drawing import Arguments, Draw
from .native import at_least, native

_mover = partial(native, per_isa=True, keeps_quantization=True, moves_strings=True)
_view = partial(_mover, source="array/views.cc")
_MASKS = ("begin_mask", "end_mask", "new_axis_mask", "shrink_axis_mask")


@_view(
    "StridedSlice",
    "Python's indexing with slices",
    builtin="STRIDED_SLICE",
    # The stock kernel takes an ellipsis for one axis at least. The converter leaves one only where
    # the rank is unknown.
    claiming_option="ellipsisMask",
    ranks={"begin": 1, "end": 1, "strides": 1},
    timed=lambda d, n: {
        "input": d.values([n // 50, 100]),
        "begin": [0, 1],
        "end": [n, 100],
        "strides": [1, 2],
    },
)
def _strided_slice(d: Draw) -> Arguments:
    x = d.values(d.shape(0, 5))
    count = d.between(0, x.ndim + 1)
    return {
        "input": x,
        "begin": d.between(-7, 7, count),
        "end": d.between(-7, 7, count),
        "strides": [d.one_of(1, 1, 2, 3, -1, -2) for _ in range(count)],
        "ellipsis_mask": 1 << d.between(0, 6) >> 3,
        **{name: d.between(0, 63) & d.between(0, 63) for name in _MASKS},
    }


@_view(
    "TensorStridedSliceUpdate",
    "assigns to such a slice, in a copy",
    ranks={"begin": 1, "end": 1, "strides": 1},
    timed=lambda d, n: {
        "input": d.values([n // 100, 100]),
        "begin": [0, 25],
        "end": [n, 75],
        "strides": [1, 1],
        "value": d.values([n // 100, 50]),
    },
)
def slice_update(d: Draw) -> Arguments:
    """The slice is read in Python to learn its shape, which the value broadcasts to."""
    x = d.values(d.shape(0))
    count, slices = d.between(0, x.ndim), []
    masks = dict.fromkeys((*_MASKS, "ellipsis_mask"), 0)
    begin, end = d.between(-7, 7, count), d.between(-7, 7, count)
    strides = [d.one_of(1, 1, 2, -1, -2) for _ in range(count)]
    for k in range(count):
        kind = d.one_of("", "", *masks)
        if kind == "shrink_axis_mask" and all(x.shape):
            begin[k], strides[k] = d.one_of(0, -1), 1
        elif kind == "shrink_axis_mask" or (kind == "ellipsis_mask" and masks[kind]):
            kind = ""
        ends = None if kind == "begin_mask" else begin[k], None if kind == "end_mask" else end[k]
        special = {"shrink_axis_mask": begin[k], "new_axis_mask": None, "ellipsis_mask": ...}
        slices.append(special.get(kind, slice(*ends, strides[k])))
        if kind:
            masks[kind] |= 1 << k
    shape = [d.one_of(size, size, 1) for size in d.np.shape(d.np.empty(x.shape)[tuple(slices)])]
    value = d.values(shape[d.one_of(0, 0, 1) :])
    return {"input": x, "begin": begin, "end": end, "strides": strides, "value": value, **masks}


@_view(
    "Slice",
    "a block, by its corner and size",
    ranks={"begin": 1, "size": 1},
    timed=lambda d, n: {"input": d.values([n // 50, 100]), "begin": [0, 25], "size": [-1, 50]},
)
def _slice(d: Draw) -> Arguments:
    x = d.values(d.shape(0, 5))
    corner = [d.between(0, size // 2) for size in x.shape]
    sizes = [d.one_of(-1, d.between(0, n - at)) for at, n in zip(corner, x.shape, strict=True)]
    return {"input": x, "begin": corner, "size": sizes}


@_view(
    "ReverseV2",
    "reverses some axes",
    ranks={"axis": 1},
    timed=lambda d, n: {"tensor": d.values([n // 100, 100]), "axis": [1]},
)
def _reverse(d: Draw) -> Arguments:
    x = d.values(d.shape(0, 5))
    axes = d.random.permutation(x.ndim)[: d.between(0, x.ndim)]
    return {"tensor": x, "axis": axes - d.one_of(0, x.ndim)}


_permuter = partial(
    _view, ranks={"perm": 1}, timed=lambda d, n: {"x": d.values([n // 100, 100]), "perm": [1, 0]}
)


@_permuter("Transpose", "permutes the axes")
@_permuter("ConjugateTranspose", "permutes the axes, and conjugates", moves_strings=False)
def _transpose(d: Draw) -> Arguments:
    x = d.values(d.shape(0, 5))
    return {"x": x, "perm": d.random.permutation(x.ndim)}


@_view(
    "BroadcastTo",
    "broadcasts to a shape",
    ranks={"shape": 1},
    timed=lambda d, n: {"input": d.values([100]), "shape": [n // 100, 100]},
)
def _broadcast(d: Draw) -> Arguments:
    x = d.values(d.shape(0, 4))
    wider = [d.one_of(3, 40) if size == 1 and x.size < 99 else size for size in x.shape]
    return {"input": x, "shape": d.between(0, 2, d.between(0, 1)) + wider}


@_view(
    "Tile",
    "repeats a tensor along each axis",
    ranks={"multiples": 1},
    timed=lambda d, n: {"input": d.values([n // 200, 50]), "multiples": [2, 2]},
)
def _tile(d: Draw) -> Arguments:
    x = d.values(d.shape(0, 5))
    return {"input": x, "multiples": [d.one_of(1, 1, 2, 3) for _ in x.shape]}


@_mover(
    "Roll",
    "rotates along some axes",
    source="array/roll.cc",
    ranks={"input": at_least(1), "shift": (0, 1), "axis": (0, 1)},
    timed=lambda d, n: {"input": d.values([n // 100, 100]), "shift": [-3], "axis": [1]},
)
def _roll(d: Draw) -> Arguments:
    if d.between(0, 3) == 0:
        tall = d.values([d.between(1, 3000), d.between(2, 9)])
        return {"input": tall, "shift": d.between(-9, 9), "axis": -1}
    x, count = d.values(d.shape()), d.between(1, 3)
    axes = [d.axis(x.ndim) for _ in range(count)]
    return {"input": x, "shift": d.between(-200, 200, count), "axis": axes}


@_mover(
    "GatherV2",
    "picks slices along an axis",
    source="array/gather.cc",
    ranks={"params": at_least(1), "axis": 0},
    timed=lambda d, n: {
        "params": d.values([n // 20, 20]),
        "indices": d.integers(0, n // 20 - 1, n // 20),
        "axis": 0,
    },
)
def _gather(d: Draw) -> Arguments:
    x = d.values([size or 1 for size in d.shape()])
    axis = d.between(0, x.ndim - 1)
    batch = d.between(0, axis)
    shape = (*x.shape[:batch], *d.between(1, 3, d.between(0, 2)))
    return {
        "params": x,
        "indices": d.integers(0, x.shape[axis] - 1, shape),
        "axis": axis - d.one_of(0, x.ndim),
        "batch_dims": batch,
    }


@native(
    "GatherNd",
    "picks slices by tuples of indices",
    source="array/gather.cc",
    moves_strings=True,
    ranks={"params": at_least(1), "indices": at_least(1)},
    choices={"bad_indices_policy": ("", "DEFAULT", "ERROR", "IGNORE")},
    timed=lambda d, n: {"params": d.values([100, 100]), "indices": d.integers(0, 99, [n, 2])},
)
def _gather_nd(d: Draw) -> Arguments:
    x = d.values([size or 1 for size in d.shape()])
    beyond = d["bad_indices_policy"] == "IGNORE"
    sizes = x.shape[: d.between(1, x.ndim)]
    picks = [d.integers(-beyond, size - 1 + beyond, [2, 3]) for size in sizes]
    return {"params": x, "indices": d.np.stack(picks, -1)}
