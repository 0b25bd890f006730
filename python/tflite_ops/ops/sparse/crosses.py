"""Feature crosses: in each row, every way to take one feature from each input."""

from __future__ import annotations

from functools import partial
from typing import Any

from ...language import dtypes as dt
from ..drawing import Arguments, Draw
from ..native import native
from .draws import UNCHECKED_SPLITS, SparseOperand, are_broken_splits, row_splits, unchecked

_FEATURES = (dt.int64, "string")
_SPARSE, _AMONG_RAGGED = SparseOperand(shape="shapes"), SparseOperand("sparse_")
_RANKS = _SPARSE.ranks | {"dense_inputs": 2}
_TYPES = dict.fromkeys(("sparse_types", "dense_types"), _FEATURES)
# The stock converter leaves lists of types out of a custom op, and they say which input is which.
_cross = partial(native, source="sparse/crosses.cc", whole=True, differs=unchecked(_SPARSE))


def _features(d: Draw, shape: Any, dtype: str | None = None) -> Any:
    if (dtype or d.one_of("int64", "string")) == "string":
        return d.values(shape, of="string")
    return d.random.choice([0, 1, -1, 7, 1234, 2**40 + 5, 2**63 - 1, -(2**63)], shape)


def _sparse(d: Draw, operand: SparseOperand, rows: int, count: int) -> Arguments:
    call = operand.draw_list(d, [[rows, d.between(1, 7)] for _ in range(count)])
    values = operand.names[1]
    return call | {values: [_features(d, each.shape) for each in call[values]]}


def _columns(d: Draw, dense_type: str | None = None) -> Arguments:
    rows, sparse = d.between(0, 4), d.between(0, 2)
    widths = d.between(1, 3, d.between(not sparse, 2))
    dense = [_features(d, [rows, width], dense_type) for width in widths]
    return _sparse(d, _SPARSE, rows, sparse) | {"dense_inputs": dense}


def _timed_columns(d: Draw, n: int) -> Arguments:
    dense = [d.values([n // 6, 2], of="string"), d.values([n // 6, 3], of="string")]
    return _SPARSE.draw_list(d, []) | {"dense_inputs": dense}


def _hashing(d: Draw, output_type: str) -> Arguments:
    return {
        "hashed_output": d[output_type] == "int64",
        "num_buckets": d.one_of(0, 7, 1000),
        "hash_key": d.one_of(0xDECAFCAFFE, -5),
    }


@_cross(
    "SparseCross",
    "the crosses of sparse and dense features, joined or hashed",
    types=_TYPES | dict.fromkeys(("out_type", "internal_type"), _FEATURES),
    ranks=_RANKS,
    timed=lambda d, n: _timed_columns(d, n) | _hashing(d, "out_type"),
)
def _joined_or_hashed(d: Draw) -> Arguments:
    call = _columns(d)
    has_numbers = any(x.dtype != object for x in (*call["values"], *call["dense_inputs"]))
    d.types["internal_type"] = "int64" if has_numbers else "string"
    return call | _hashing(d, "out_type")


@_cross(
    "SparseCrossV2",
    "the same, joined by any separator",
    name="sparse_cross_joined",
    types=_TYPES,
    ranks=_RANKS | {"sep": 0},
    timed=lambda d, n: _timed_columns(d, n) | {"sep": b"_"},
)
def _joined(d: Draw) -> Arguments:
    return _columns(d) | {"sep": d.one_of(b"", b"_X_", b"\0\xff")}


@_cross(
    "SparseCrossHashed",
    "the same, with the fast or the strong hash",
    types=_TYPES,
    ranks=_RANKS | {"salt": 1},
    timed=lambda d, n: (
        _timed_columns(d, n) | {"num_buckets": 1000, "strong_hash": False, "salt": [1, 2]}
    ),
)
def _hashed(d: Draw) -> Arguments:
    """For the strong hash, TensorFlow takes a dense integer for an address, and crashes."""
    is_strong = d.flag()
    return _columns(d, "string" if is_strong else None) | {
        "num_buckets": d.one_of(0, 7, 1000),
        "strong_hash": is_strong,
        "salt": d.between(-99, 99, 2),
    }


def _mixed(d: Draw, rows: int, order: str) -> Arguments:
    splits = [row_splits(d, rows).astype(d["out_row_splits_type"]) for _ in range(order.count("R"))]
    return {
        "ragged_values": [_features(d, [each[-1]]) for each in splits],
        "ragged_row_splits": splits,
        **_sparse(d, _AMONG_RAGGED, rows, order.count("S")),
        "dense_inputs": [_features(d, [rows, d.between(1, 3)]) for _ in range(order.count("D"))],
        "input_order": order,
        **_hashing(d, "out_values_type"),
    }


def _is_unchecked(call: Arguments) -> str | None:
    ragged = zip(call["ragged_row_splits"], call["ragged_values"], strict=True)
    if any(are_broken_splits([splits], values) for splits, values in ragged):
        return UNCHECKED_SPLITS
    return unchecked(_AMONG_RAGGED)(call)


@_cross(
    "RaggedCross",
    "the crosses of ragged, sparse and dense features, as a ragged tensor",
    types=dict.fromkeys(
        ("ragged_values_types", "sparse_values_types", "dense_types", "out_values_type"), _FEATURES
    ),
    ranks=_AMONG_RAGGED.ranks | {"ragged_values": 1, "ragged_row_splits": 1, "dense_inputs": 2},
    differs=_is_unchecked,
    timed=lambda d, n: _mixed(d, n // 4, "RR"),
)
def _of_any_kind(d: Draw) -> Arguments:
    order = "".join(d.one_of(*"RRSD") for _ in range(d.between(1, 3)))
    return _mixed(d, d.between(0, 5), order)
