"""The gradients of sparse tensors' values, and of sums of picked rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ...language import builder as b
from ...language import dtypes as dt
from ...language.builder import Term
from ..composite import Body, composite
from ..drawing import Arguments, Draw
from ..native import native
from ..ragged import filled_gradients
from ..record import at_least
from ..reductions import INEXACT


@composite(
    "SparseFillEmptyRowsGrad",
    "parts the gradients of the given values from that of the default",
    draw=filled_gradients,
    types={"T": INEXACT},
    ranks={"reverse_index_map": 1, "grad_values": 1},
    roundings=8,
)
def sparse_fill_empty_rows_grad(places: Term, dy: Term) -> list[Term]:
    kinds = [(dy.dtype, places.shape), (dy.dtype, ())]
    return b.ops("RaggedFillEmptyRowsGrad", [places, dy], kinds)


def _shares(kind: str, dy: Term, indices: Term, ids: Term, rows: Term) -> Term:
    """Each pick's share of the gradient of its segment."""
    ids = b.checked(ids, b.have_one_shape(indices, ids), "it does not have one id for each index")
    ids = b.checked(ids, (ids >= 0) & (indices >= 0) & (indices < rows.to(indices.dtype)), "")
    shares = dy.take(ids)
    if kind == "Sum":
        return shares
    ones, segments = b.full(ids.sizes, 1, dy.dtype), b.term(dy.sizes[0], "int32")
    counts = b.op("UnsortedSegmentSum", [ones, ids, segments], dy.shape[:1]).take(ids)
    divisors = counts if kind == "Mean" else b.elementwise("SQRT", counts)
    return shares / divisors.reshape(*ids.sizes, *[1] * (dy.rank - 1))


def _picked(count: str, d: Draw) -> Arguments:
    picks, rows, segments = d.between(1, 20), d.between(1, 9), d.between(1, 6)
    return {
        "grad": d.values([segments, *d.between(1, 5, d.between(0, 2))], around=3),
        "indices": d.integers(0, rows - 1, picks),
        "segment_ids": d.np.sort(d.integers(0, segments - 1, picks)),
        count: rows,
    }


def _of_picked_rows(kind: str) -> None:
    def define(version: str, summary: str, count: str) -> Callable[[Body], Body]:
        return composite(
            f"SparseSegment{kind}Grad{version}",
            summary,
            draw=partial(_picked, count),
            types={"T": dt.FLOATS},
            ranks={"grad": at_least(1), "indices": 1, "segment_ids": 1, count: 0},
            roundings=16,
        )

    @define("", "the gradient of that reduction", "output_dim0")
    def dense(dy: Term, indices: Term, ids: Term, rows: Term) -> Term:
        shares = _shares(kind, dy, indices, ids, rows)
        return b.op("UnsortedSegmentSum", [shares, indices, rows], [-1, *dy.shape[1:]])

    @define("V2", "the same, for only the rows that were picked", "dense_output_dim0")
    def sparse(dy: Term, indices: Term, ids: Term, rows: Term) -> list[Term]:
        shares = _shares(kind, dy, indices, ids, rows)
        kinds = [(indices.dtype, [-1]), ("int32", [-1])]
        distinct, places = b.ops("Unique", [indices], kinds)
        count = b.term(distinct.sizes[0], "int32")
        sums = b.op("UnsortedSegmentSum", [shares, places, count], [-1, *dy.shape[1:]])
        _, order = b.ops("TopKV2", [-distinct, count], kinds)
        return [sums.take(order), distinct.take(order)]


for _kind in ("Sum", "Mean", "SqrtN"):
    _of_picked_rows(_kind)


def _some_of(d: Draw, shape: list[int]) -> Any:
    return d.np.argwhere(d.integers(0, 1, shape))


def _added(d: Draw, shape: list[int]) -> Arguments:
    """A threshold may have dropped some of the sums."""
    first, second = _some_of(d, shape), _some_of(d, shape)
    both = d.np.unique(d.np.concatenate([first, second]), axis=0)
    kept = both[d.integers(0, 5, len(both)) > 0]
    indices = {"a_indices": first, "b_indices": second, "sum_indices": kept}
    return {"backprop_val_grad": d.values([len(kept)]), **indices}


def _sliced(d: Draw, shape: list[int]) -> Arguments:
    indices, start = _some_of(d, shape), d.integers(0, 1, len(shape))
    kept = indices[((indices >= start) & (indices[:, -1:] < shape[-1] - 1)).all(1)] - start
    call = {"input_indices": indices, "input_start": start, "output_indices": kept}
    return {"backprop_val_grad": d.values([len(kept)]), **call}


_by_index = partial(native, source="gradients/sparse_values.cc")


@_by_index(
    "SparseAddGrad",
    "gives each term of a sparse sum the gradients at its indices",
    ranks={"backprop_val_grad": 1, **dict.fromkeys(("a_indices", "b_indices", "sum_indices"), 2)},
    timed=lambda d, n: _added(d, [n // 100, 100]),
)
def _of_sum(d: Draw) -> Arguments:
    return _added(d, d.between(1, 5, d.between(1, 3)))


@_by_index(
    "SparseSliceGrad",
    "gives a sparse tensor the gradients of a slice, and zeros elsewhere",
    ranks={"backprop_val_grad": 1, "input_indices": 2, "input_start": 1, "output_indices": 2},
    timed=lambda d, n: _sliced(d, [n // 100, 100]),
)
def _of_slice(d: Draw) -> Arguments:
    return _sliced(d, d.between(2, 6, d.between(1, 3)))
