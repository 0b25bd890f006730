"""How often each integer occurs in each row, as a sparse tensor."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..drawing import Arguments, Draw
from ..native import native
from .draws import UNCHECKED_SPLITS, SparseOperand, are_broken_splits, row_splits, unchecked

_SPARSE = SparseOperand(shape="dense_shape")
_counter = partial(native, source="sparse/counts.cc")


def _counted(d: Draw, shape: Any) -> Arguments:
    """Whole weights keep the sums exact in any order."""
    return {
        "values": d.integers(0, 8, shape),
        "weights": d.integers(-3, 9, d.one_of(shape, [0])),
        "minlength": d.one_of(-1, 4, 12),
        "maxlength": d.one_of(-1, -1, 0, 5, 12),
    }


def _timed(d: Draw, shape: list[int]) -> Arguments:
    return {"values": d.integers(0, 9999, shape), "weights": []}


@_counter(
    "DenseCountSparseOutput",
    "how often each integer occurs in each row, as a sparse tensor",
    ranks={"values": (1, 2)},
    timed=lambda d, n: _timed(d, [n // 50, 50]),
)
def _dense(d: Draw) -> Arguments:
    return _counted(d, d.between(1, 9, d.between(1, 2)))


@_counter(
    "RaggedCountSparseOutput",
    "the same, of a ragged tensor",
    ranks={"values": 1},
    differs=lambda call: (
        UNCHECKED_SPLITS if are_broken_splits([call["splits"].ravel()], call["values"]) else None
    ),
    timed=lambda d, n: _timed(d, [n]) | {"splits": d.np.arange(0, n + 1, 50)},
)
def _ragged(d: Draw) -> Arguments:
    splits = row_splits(d, d.between(1, 6), 9)
    return _counted(d, [splits[-1]]) | {"splits": splits}


def _timed_sparse(d: Draw, n: int) -> Arguments:
    call = _SPARSE.draw(d, [n // 50, 150])
    return call | _timed(d, call["values"].shape)


@_counter(
    "SparseCountSparseOutput",
    "the same, of a sparse tensor",
    ranks=_SPARSE.ranks,
    differs=unchecked(_SPARSE),
    timed=_timed_sparse,
)
def _sparse(d: Draw) -> Arguments:
    call = _SPARSE.draw(d, d.between(1, 9, d.between(1, 3)), is_sorted=d.flag())
    return call | _counted(d, call["values"].shape)
