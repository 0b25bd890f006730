"""Sums, products and extremes of sparse tensors."""

from __future__ import annotations

from functools import partial

from ...language import dtypes as dt
from ..drawing import Arguments, Draw
from ..native import native
from ..scatters import REALS
from .draws import SparseOperand, unchecked

_INPUT, _SP, _A, _B = map(SparseOperand, ("input_", "sp_", "a_", "b_"))
_PART_OF = {"complex64": "float32", "complex128": "float64"}
_SIGNED = (dt.float32, dt.float64, dt.int8, dt.int16, dt.int32, dt.int64)

_reducer = partial(
    native,
    source="sparse/groups.cc",
    needs=("cast",),
    ranks=_INPUT.ranks | {"reduction_axes": (0, 1)},
    differs=unchecked(_INPUT),
    timed=lambda d, n: [_INPUT.draw(d, [n // 100, 300]) | {"reduction_axes": k} for k in (0, 1)],
)


@_reducer("SparseReduceSum", "the sums of a sparse tensor along axes", roundings=16)
@_reducer("SparseReduceSumSparse", "the same, as a sparse tensor", roundings=16)
@_reducer("SparseReduceMax", "the largest of the values that a sparse tensor has along axes")
@_reducer("SparseReduceMaxSparse", "the same, as a sparse tensor")
def _along_axes(d: Draw) -> Arguments:
    shape = d.shape()
    axes = d.one_of(d.axis(len(shape)), [d.axis(len(shape)) for _ in range(d.between(0, 3))])
    return _INPUT.draw(d, shape, is_sorted=d.flag()) | {"reduction_axes": axes}


@native(
    "SparseSoftmax",
    "the softmax of the values in each row of a sparse tensor",
    source="sparse/groups.cc",
    needs=("cast", "exp"),
    ranks=_SP.ranks,
    roundings=4,
    differs=unchecked(_SP),
    timed=lambda d, n: _SP.draw(d, [n // 100, 300]),
)
def _softmax(d: Draw) -> Arguments:
    return _SP.draw(d, d.shape(2), is_sorted=d.flag())


def _pair(d: Draw, shape: list[int]) -> Arguments:
    return _A.draw(d, shape) | _B.draw(d, shape)


_merger = partial(
    native,
    source="sparse/merging.cc",
    needs=("cast",),
    ranks=_A.ranks | _B.ranks,
    differs=unchecked(_A, _B),
    timed=lambda d, n: _pair(d, [n // 100, 150]),
)


@_merger("SparseSparseMaximum", "the larger of two sparse tensors", types={"T": REALS})
@_merger("SparseSparseMinimum", "the smaller of two sparse tensors", types={"T": REALS})
def _extremes(d: Draw) -> Arguments:
    return _pair(d, d.shape())


@_merger(
    "SparseAdd",
    "the sum of two sparse tensors",
    types={"T": (*_SIGNED, *dt.COMPLEX), "Treal": _SIGNED},
    ranks=_A.ranks | _B.ranks | {"thresh": 0},
    timed=lambda d, n: _pair(d, [n // 100, 150]) | {"thresh": 0},
)
def _sum(d: Draw) -> Arguments:
    d.types["Treal"] = _PART_OF.get(d["T"], d["T"])
    return _pair(d, d.shape()) | {"thresh": d.one_of(0, 80 if "int" in d["T"] else 1)}


def _factors(d: Draw, rows: int, inner: int, columns: int) -> Arguments:
    turn_a, turn_b = (-1 if d[f"adjoint_{each}"] else 1 for each in "ab")
    sparse = _A.draw(d, [rows, inner][::turn_a], is_sorted=rows > 9 or d.flag())
    return sparse | {"b": d.values([inner, columns][::turn_b])}


@native(
    "SparseTensorDenseMatMul",
    "the product of a sparse matrix and a dense one",
    source="sparse/product.cc",
    needs=("cast",),
    types={"T": (*dt.FLOATS, *dt.COMPLEX, *dt.WIDE_INTEGERS)},
    ranks=_A.ranks | {"b": 2},
    roundings=16,
    differs=unchecked(_A),
    timed=lambda d, n: [_factors(d, 10 + n // (100 * width), 300, width) for width in (1, 8, 64)],
)
def _product(d: Draw) -> Arguments:
    return _factors(d, d.between(0, 9), d.between(0, 20), d.one_of(0, 1, 3, 8, 37))


_with_dense = partial(
    native,
    source="sparse/with_dense.cc",
    needs=("cast",),
    types={"T": (*dt.FLOATS, *dt.WIDE_INTEGERS)},
    ranks=_SP.ranks,
    roundings=1,
    differs=unchecked(_SP),
    timed=lambda d, n: _SP.draw(d, [n // 100, 300]) | {"dense": d.values([n // 100, 1])},
)


@_with_dense("SparseDenseCwiseAdd", "adds a dense tensor to the values of a sparse one")
@_with_dense("SparseDenseCwiseMul", "multiplies the values of a sparse tensor by a dense one")
@_with_dense(
    "SparseDenseCwiseDiv",
    "divides the values of a sparse tensor by a dense one",
    types={"T": dt.FLOATS},
    roundings=2,
)
def _broadcast(d: Draw) -> Arguments:
    shape = d.between(1, 5, d.between(1, 4))
    sizes = [d.one_of(n, n, 1) for n in shape[d.one_of(0, 0, 1, 4) :]]
    return _SP.draw(d, shape, is_sorted=d.flag()) | {"dense": d.values(sizes, 3, 0.5)}


def _onto_dense(d: Draw, shape: list[int]) -> Arguments:
    return _A.draw(d, shape, is_sorted=len(shape) == 2) | {"b": d.values(shape)}


@_with_dense(
    "SparseTensorDenseAdd",
    "the sum of a sparse tensor and a dense one",
    types={"T": (*dt.FLOATS, *dt.WIDE_INTEGERS), "Tindices": (dt.int64,)},
    ranks=_A.ranks,
    differs=unchecked(_A),
    timed=lambda d, n: _onto_dense(d, [n // 100, 100]),
)
def _of_one_shape(d: Draw) -> Arguments:
    return _onto_dense(d, d.shape())
