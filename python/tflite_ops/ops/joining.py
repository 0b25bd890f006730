"""The native ops that join tensors along an axis, or cut one into pieces."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..language import dtypes as dt
from .drawing import Arguments, Draw
from .native import at_least, native

_pieces = partial(
    native, source="array/pieces.cc", per_isa=True, keeps_quantization=True, moves_strings=True
)


def _quarters(d: Draw, n: int) -> list[Any]:
    return [d.values([n // 200, 50]) for _ in range(4)]


@_pieces(
    "Pack",
    "stacks tensors along a new axis",
    builtin="PACK",
    timed=lambda d, n: {"values": _quarters(d, n), "axis": 1},
)
def _pack(d: Draw) -> Arguments:
    shape = d.shape(0)
    alike = [d.values(shape) for _ in range(d.between(1, 4))]
    return {"values": alike, "axis": d.axis(len(shape) + 1)}


@_pieces(
    "ConcatV2",
    "joins tensors along an axis",
    ranks={"values": at_least(1), "axis": (0, 1)},
    timed=lambda d, n: {"values": _quarters(d, n), "axis": 1},
)
def _concat(d: Draw) -> Arguments:
    x = d.values(d.shape())
    axis = d.axis(x.ndim)
    cuts = sorted(d.between(0, x.shape[axis], d.between(1, 4)))
    return {"values": d.np.split(x, cuts, axis), "axis": axis}


@_pieces(
    "Unpack",
    "unstacks an axis",
    ranks={"value": at_least(1)},
    timed=lambda d, n: {"value": d.values([n // 200, 4, 50]), "num": 4, "axis": 1},
)
def _unpack(d: Draw) -> Arguments:
    shape = d.shape()
    axis = d.axis(len(shape))
    shape[axis] = d.between(1, 9)
    return {"value": d.values(shape), "num": shape[axis], "axis": axis}


@_pieces(
    "Split",
    "cuts into equal pieces",
    ranks={"split_dim": 0, "value": at_least(1)},
    timed=lambda d, n: {"split_dim": 1, "value": d.values([n // 200, 200]), "num_split": 4},
)
def _split(d: Draw) -> Arguments:
    shape, count = d.shape(), d.between(1, 4)
    axis = d.axis(len(shape))
    shape[axis] *= count
    return {"split_dim": axis, "value": d.values(shape), "num_split": count}


@_pieces(
    "SplitV",
    "cuts into pieces of given sizes",
    types={"Tlen": dt.WIDE_INTEGERS},
    ranks={"value": at_least(1), "size_splits": 1},
    timed=lambda d, n: {
        "value": d.values([n // 200, 200]),
        "size_splits": [30, 70, 100],
        "split_dim": 1,
        "num_split": 3,
    },
)
def _split_by_sizes(d: Draw) -> Arguments:
    x, count = d.values(d.shape()), d.between(1, 4)
    axis = d.axis(x.ndim)
    sizes = d.np.diff([0, *sorted(d.between(0, x.shape[axis], count)), x.shape[axis]])
    sizes[d.between(0, count) :][: d.flag()] = -1
    return {"value": x, "size_splits": sizes, "split_dim": axis, "num_split": count + 1}
