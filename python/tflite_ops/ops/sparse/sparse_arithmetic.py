"""Sums, products and extremes of sparse tensors."""

from __future__ import annotations

from functools import partial

from ...language import builder as b
from ...language import dtypes as dt
from ...language.builder import Term
from ..composite import composite
from ..drawing import Arguments, Draw
from ..native import native
from ..record import at_least
from ..scatters import NUMBERS, REALS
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


def _ranked(x: Term, rank: int) -> Term:
    """TensorFlow infers no rank for the results of some sparse ops."""
    return b.op("RESHAPE", [x, x.size_vector], [-1] * rank) if x.known_shape is None else x


def _at_indices(indices: Term, values: Term, shape: Term, dense: Term) -> Term:
    """The elements of `dense`, which broadcasts to `shape`."""
    indices, values, shape = _ranked(indices, 2), _ranked(values, 1), _ranked(shape, 1)
    (rank,) = shape.sizes
    fits = b.same_sizes(indices.sizes, [values.sizes[0], rank])
    shape = b.checked(shape, fits, "its indices do not fit its values and its shape")
    given = dense.size_vector
    shape = b.checked(shape, given.sizes[0] <= rank, "its dense input has too many axes")
    sizes = b.concatenate([b.full([rank], 1, "int32"), given], 0)[-rank:]
    dense = b.op("RESHAPE", [dense, sizes], None if shape.shape[0] < 0 else [-1] * shape.shape[0])
    sizes = sizes.to("int64")
    last = b.checked(sizes - 1, b.equal(sizes, shape) | b.equal(sizes, 1), "")
    last = b.checked(last, (indices >= 0) & (indices < shape), "")
    # Along an axis of size 1, every index is 0.
    return b.op("GATHER_ND", [dense, b.minimum(indices, last)], values.shape)


def _with_dense(d: Draw, shape: list[int] | None = None) -> Arguments:
    shape = shape or d.between(1, 5, d.between(1, 4))
    sizes = [d.one_of(n, n, 1) for n in shape[d.one_of(0, 0, 1, 4) :]]
    return _SP.draw(d, shape) | {"dense": d.values(sizes, around=3, spread=0.5)}


_elementwise = partial(
    composite,
    draw=_with_dense,
    types={"T": (*dt.FLOATS, *dt.WIDE_INTEGERS)},
    ranks=_SP.ranks,
    roundings=1,
    differs=unchecked(_SP),
    timed=lambda d, n: _SP.draw(d, [n // 100, 300]) | {"dense": d.values([n // 100, 1])},
)


@_elementwise("SparseDenseCwiseAdd", "adds a dense tensor to the values of a sparse one")
def add_dense(indices: Term, values: Term, shape: Term, dense: Term) -> Term:
    return values + _at_indices(indices, values, shape, dense)


@_elementwise("SparseDenseCwiseMul", "multiplies them by it")
def multiply_by_dense(indices: Term, values: Term, shape: Term, dense: Term) -> Term:
    return values * _at_indices(indices, values, shape, dense)


@_elementwise("SparseDenseCwiseDiv", "divides them by it", types={"T": dt.FLOATS}, roundings=2)
def divide_by_dense(indices: Term, values: Term, shape: Term, dense: Term) -> Term:
    return values / _at_indices(indices, values, shape, dense)


def _onto_dense(d: Draw, shape: list[int] | None = None) -> Arguments:
    shape = shape or d.between(1, 5, d.between(1, 4))
    return _A.draw(d, shape, is_sorted=d.flag()) | {"b": d.values(shape)}


@composite(
    "SparseTensorDenseAdd",
    "the sum of a sparse tensor and a dense one",
    draw=_onto_dense,
    types={"T": NUMBERS},
    ranks=_A.ranks | {"b": at_least(1)},
    roundings=1,
    differs=unchecked(_A),
    timed=lambda d, n: _onto_dense(d, [n // 100, 100]),
)
def add_to_dense(indices: Term, values: Term, shape: Term, dense: Term) -> Term:
    shape, sizes = _ranked(shape, 1), dense.size_vector
    has_rank = b.same_sizes([shape.sizes[0], _ranked(indices, 2).sizes[1]], [sizes.sizes[0]] * 2)
    shape = b.checked(shape, has_rank, "its sparse and dense inputs differ in rank")
    indices = b.checked(indices, b.equal(shape, sizes.to(shape.dtype)), "")
    return b.op("TensorScatterAdd", [dense, indices, values], dense.known_shape)
