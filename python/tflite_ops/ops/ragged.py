"""Rows of different lengths, given by the row that each value is in."""

from __future__ import annotations

from typing import Any

from ..language import dtypes as dt
from .drawing import Arguments, Draw
from .native import native


def _timed_rows(d: Draw, n: int) -> Arguments:
    rows = d.np.sort(d.integers(0, n // 2 - 1, [n]))
    return {"value_rowids": rows, "values": d.values([n]), "nrows": n // 2, "default_value": 0}


@native(
    "RaggedFillEmptyRows",
    "gives each empty row one default value",
    source="array/empty_rows.cc",
    ranks={"value_rowids": 1, "values": 1, "nrows": 0, "default_value": 0},
    moves_strings=True,
    timed=_timed_rows,
)
def _rows(d: Draw) -> Arguments:
    count, nrows = d.between(0, 12), d.between(1, 8)
    rows = d.integers(0, nrows - 1, [count])
    return {
        "value_rowids": d.np.sort(rows) if d.flag() else rows,
        "values": d.values([count]),
        "nrows": nrows,
        "default_value": d.values([]),
    }


def _sparse_rows(d: Draw, shape: list[int]) -> Arguments:
    indices = d.np.argwhere(d.integers(0, 2, shape) == 0)
    values, default = d.values([len(indices)]), d.values([])
    return {"indices": indices, "values": values, "dense_shape": shape, "default_value": default}


@native(
    "SparseFillEmptyRows",
    "the same, in a sparse tensor",
    source="array/empty_rows.cc",
    ranks={"indices": 2, "values": 1, "dense_shape": 1, "default_value": 0},
    moves_strings=True,
    timed=lambda d, n: _sparse_rows(d, [n // 2, 6]),
)
def _sparse(d: Draw) -> Arguments:
    call = _sparse_rows(d, d.between(1, 4, d.between(1, 3)))
    return call | {"indices": d.random.permutation(call["indices"])} if d.flag() else call


def _reshaped(d: Draw, shape: list[int], new_shape: list[int]) -> Arguments:
    indices = d.np.argwhere(d.integers(0, 1, shape))
    return {"input_indices": indices, "input_shape": shape, "new_shape": new_shape}


def _is_outside(call: Arguments) -> str | None:
    indices, shape = call["input_indices"], call["input_shape"]
    if indices.ndim != 2 or shape.ndim != 1:
        return None
    is_outside = indices.shape[1] != shape.size or ((indices < 0) | (indices >= shape)).any()
    return "TensorFlow does not look whether the indices fit the shape" if is_outside else None


@native(
    "SparseReshape",
    "the indices of a sparse tensor in another shape",
    source="array/sparse_reshape.cc",
    ranks={"input_indices": 2, "input_shape": 1, "new_shape": 1},
    differs=_is_outside,
    timed=lambda d, n: _reshaped(d, [n // 100, 10, 20], [-1, 20]),
)
def _sparse_reshape(d: Draw) -> Arguments:
    shape = d.between(1, 5, d.between(1, 4))
    new_shape = d.random.permutation(shape).tolist()
    return _reshaped(d, shape, d.one_of(new_shape, [*new_shape[1:], -1], [-1, *new_shape[2:]]))


def _gradients_of(d: Draw, count: int) -> Arguments:
    kept = d.np.flatnonzero(d.integers(0, 3, [count]))
    return {"reverse_index_map": kept, "grad_values": d.values([count], around=1, spread=0.1)}


@native(
    "RaggedFillEmptyRowsGrad",
    "parts the gradients of the given values from that of the default",
    source="array/empty_rows.cc",
    types={"T": (*dt.FLOATS, *dt.COMPLEX, *dt.INTEGERS)},
    ranks={"reverse_index_map": 1, "grad_values": 1},
    needs=("cast",),
    roundings=8,
    timed=_gradients_of,
)
def filled_gradients(d: Draw) -> Arguments:
    return _gradients_of(d, d.between(0, 12))


def _sequences(d: Draw, batch: list[int], longest: int) -> Arguments:
    def sparse(name: str) -> dict[str, Any]:
        is_present = d.np.arange(longest) < d.integers(0, longest, [*batch, 1])
        indices = d.np.argwhere(is_present)
        letters = d.values([4])[d.integers(0, 3, [len(indices)])]
        parts = {"indices": indices, "values": letters, "shape": [*batch, longest]}
        return {f"{name}_{part}": value for part, value in parts.items()}

    return sparse("hypothesis") | sparse("truth")


@native(
    "EditDistance",
    "the Levenshtein distances between the rows of two sparse tensors",
    source="array/edit_distance.cc",
    ranks={
        f"{name}_{part}": rank
        for name in ("hypothesis", "truth")
        for part, rank in (("indices", 2), ("values", 1), ("shape", 1))
    },
    compares_strings=True,
    needs=("cast",),
    timed=lambda d, n: _sequences(d, [n // 100], 20),
)
def _two_sequences(d: Draw) -> Arguments:
    return _sequences(d, d.between(1, 4, d.between(1, 2)), d.between(1, 9))
