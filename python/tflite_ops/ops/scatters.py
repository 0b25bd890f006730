"""The native ops that put slices where indices say."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ..language import dtypes as dt
from .drawing import Arguments, Draw
from .native import Drawer, at_least, native
from .nodes import Node

WRITTEN_IN_BUILTINS = {
    "TensorScatterUpdate": ("float32", "int32", "int64", "int16", "int8", "uint8", "bool"),
    "TensorScatterAdd": ("float32", "int32", "int64"),
    "TensorScatterSub": ("float32", "int32", "int64"),
    "ScatterNd": ("float32", "int32", "int64", "int8", "uint8", "bool"),
}
"""The types in which `convert` writes an op in builtins, so that the model needs no library."""

REALS = (*dt.FLOATS, *dt.INTEGERS)
NUMBERS = (*REALS, *dt.COMPLEX)
POLICIES = {"bad_indices_policy": ("", "DEFAULT", "ERROR", "IGNORE")}


def _scatter(
    name: str, summary: str, types: Any = dt.ALL, **facts: Any
) -> Callable[[Drawer], Drawer]:
    def lacks_builtins(node: Node) -> bool:
        return node.outputs[0].dtype not in WRITTEN_IN_BUILTINS.get(name, ())

    shared: dict[str, Any] = {
        "source": "array/scatter.cc",
        "needs": ("cast",),
        "types": {"T": types, "Tindices": dt.WIDE_INTEGERS},
        "ranks": {"tensor": at_least(1), "indices": at_least(1), "updates": at_least(1)},
        "choices": POLICIES,
        "whole": lacks_builtins,
        "timed": timed_updates,
    }
    return native(name, summary, **shared | facts)


def timed_updates(d: Draw, n: int) -> list[Arguments]:
    """Single values, rows, and points of a matrix."""
    cases = (([n], 1, n), ([n // 16, 16], 1, n // 64), ([n // 100, 100], 2, n // 4))
    return [
        {
            "tensor": d.values(shape),
            "indices": d.random.integers(0, shape[:depth], (count, depth)),
            "updates": d.values([count, *shape[depth:]]),
        }
        for shape, depth, count in cases
    ]


@_scatter("TensorScatterUpdate", "replaces slices, by tuples of indices", moves_strings=True)
@_scatter("TensorScatterAdd", "adds to slices", NUMBERS, roundings=16)
@_scatter("TensorScatterSub", "subtracts from slices", NUMBERS, roundings=16)
@_scatter("TensorScatterMin", "lowers slices to the updates", REALS)
@_scatter("TensorScatterMax", "raises slices to the updates", REALS)
def updates(d: Draw) -> Arguments:
    shape, outer = d.shape(), d.one_of([0], [1], [5], [2, 3], [40])
    depth = d.between(1, len(shape))
    margin = int(d["bad_indices_policy"] == "IGNORE")
    ends = [max(size, 1) + margin for size in shape[:depth]]
    return {
        "tensor": d.values(shape),
        "indices": d.random.integers(-margin, ends, (*outer, depth)),
        "updates": d.values([*outer, *shape[depth:]]),
    }


def _into_zeros(arguments: Arguments) -> Arguments:
    shape = arguments.pop("tensor").shape
    return {**arguments, "shape": shape}


@_scatter(
    "ScatterNd",
    "adds slices into zeros",
    builtin="SCATTER_ND",
    outdoes_builtin=True,
    ranks={"indices": at_least(1), "updates": at_least(1), "shape": 1},
    roundings=16,
    timed=lambda d, n: [_into_zeros(each) for each in timed_updates(d, n)],
)
def _sums(d: Draw) -> Arguments:
    return _into_zeros(updates(d))


def _timed_stitches(d: Draw, n: int) -> list[Arguments]:
    def case(count: int, *row: int) -> Arguments:
        indices = d.np.array_split(d.random.permutation(count), 3)
        return {"indices": indices, "data": [d.values([len(each), *row]) for each in indices]}

    return [case(n), case(n // 16, 16)]


_mover = partial(native, source="array/scatter.cc", moves_strings=True)


@_mover("DynamicStitch", "merges the slices of several tensors, by index", timed=_timed_stitches)
def _stitch(d: Draw) -> Arguments:
    row, shapes = d.shape(0, 2), [d.between(0, 4, d.between(0, 2)) for _ in range(d.between(1, 3))]
    return {
        "indices": [d.integers(0, 9, shape) for shape in shapes],
        "data": [d.values([*shape, *row]) for shape in shapes],
    }


@_mover("ParallelDynamicStitch", "the same, for indices that differ", timed=_timed_stitches)
def _stitch_without_repeats(d: Draw) -> Arguments:
    row, indices = d.shape(0, 2), d.np.array_split(d.random.permutation(9), d.between(1, 3))
    return {"indices": indices, "data": [d.values([len(each), *row]) for each in indices]}


@_mover(
    "DynamicPartition",
    "deals slices into several tensors",
    timed=lambda d, n: [
        {"data": d.values(shape), "partitions": d.integers(0, 3, shape[:1]), "num_partitions": 4}
        for shape in ([n], [n // 16, 16])
    ],
)
def _partition(d: Draw) -> Arguments:
    shape, count = d.shape(0), d.between(1, 4)
    partitions = d.integers(0, count - 1, shape[: d.between(0, len(shape))])
    return {"data": d.values(shape), "partitions": partitions, "num_partitions": count}
