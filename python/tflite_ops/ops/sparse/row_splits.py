"""The ops that read or make the row splits of a ragged tensor."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ...language import dtypes as dt
from ..drawing import Arguments, Draw
from ..native import at_least, native
from ..record import MOST_RANK
from .draws import UNCHECKED_SPLITS, are_broken_splits, nested_splits, row_splits

_SPLITS, _IDS, _ROW_COUNT = "ROW_SPLITS", "VALUE_ROWIDS", "FIRST_DIM_SIZE"


def _unchecked(prefix: str) -> Callable[[Arguments], str | None]:
    def reason(call: Arguments) -> str | None:
        parts = call[f"{prefix}_nested_splits"], call[f"{prefix}_dense_values"]
        return UNCHECKED_SPLITS if are_broken_splits(*parts) else None

    return reason


def _ragged(d: Draw, prefix: str, splits: list[Any], inner: list[int]) -> Arguments:
    values = d.values([splits[-1][-1], *inner])
    return {f"{prefix}_nested_splits": splits, f"{prefix}_dense_values": values}


def _unknown_partitions(attributes: Mapping[str, Any]) -> str | None:
    given = attributes["row_partition_types"]
    kinds = [each if isinstance(each, str) else each.decode("latin-1") for each in given]
    levels = kinds[kinds[:1] == [_ROW_COUNT] :]
    if levels and {*levels} <= {_SPLITS, _IDS} and kinds[0] != _IDS:
        return None
    return f"not with row_partition_types={kinds}"


def _has_broken_partitions(call: Arguments) -> str | None:
    parts = list(zip(call["row_partition_types"], call["row_partition_tensors"], strict=True))
    if not call["values"].ndim:
        return None
    if any(x.ndim != (kind != _ROW_COUNT) for kind, x in parts):
        return "TensorFlow reads a row partition of any rank"
    rows = int(parts.pop(0)[1]) if parts[0][0] == _ROW_COUNT else len(parts[0][1]) - 1
    for kind, x in parts:
        if rows < 0 or (x[1:] < x[:-1]).any() or (x < 0).any():
            return UNCHECKED_SPLITS
        if (x >= rows).any() if kind == _IDS else len(x) != rows + 1 or x[0]:
            return UNCHECKED_SPLITS
        rows = len(x) if kind == _IDS else x[-1]
    return UNCHECKED_SPLITS if rows != len(call["values"]) else None


def _timed_padding(d: Draw, n: int) -> Arguments:
    splits = row_splits(d, n // 20, 20)
    return {
        "shape": [-1, 20],
        "values": d.values([splits[-1]]),
        "default_value": 0,
        "row_partition_tensors": [splits],
        "row_partition_types": [_SPLITS],
    }


@native(
    "RaggedTensorToTensor",
    "pads or cuts the rows of a ragged tensor",
    source="sparse/padding.cc",
    ranks={"shape": (0, 1), "values": at_least(1), "row_partition_tensors": (0, 1)},
    objection=_unknown_partitions,
    moves_strings=True,
    differs=_has_broken_partitions,
    timed=_timed_padding,
)
def _padding(d: Draw) -> Arguments:
    splits, inner = nested_splits(d, d.between(1, 3)), d.between(1, 3, d.between(0, 2))
    kinds = [d.one_of(_SPLITS, _IDS) for _ in splits]
    partitions = [
        d.np.repeat(d.np.arange(len(x) - 1), d.np.diff(x)) if kind == _IDS else x
        for kind, x in zip(kinds, splits, strict=True)
    ]
    if kinds[0] == _IDS:
        kinds, partitions = [_ROW_COUNT, *kinds], [len(splits[0]) - 1, *partitions]
    sizes = [d.one_of(-1, d.between(0, 7)) for _ in range(len(splits) + 1)]
    default_shape = [d.one_of(n, 1) for n in inner[d.between(0, 2) :]]
    return {
        "shape": d.one_of(-1, *[[*sizes, *(d.one_of(n, -1) for n in inner)]] * 2),
        "values": d.values([splits[-1][-1], *inner]),
        "default_value": d.values(default_shape),
        "row_partition_tensors": partitions,
        "row_partition_types": kinds,
    }


@native(
    "RaggedTensorToSparse",
    "the indices of the values of a ragged tensor",
    source="sparse/ragged.cc",
    ranks={"rt_nested_splits": 1, "rt_dense_values": at_least(1)},
    limits={"RAGGED_RANK": (1, MOST_RANK - 1)},
    moves_strings=True,
    differs=_unchecked("rt"),
    timed=lambda d, n: _ragged(d, "rt", [row_splits(d, n // 10, 20)], []),
)
def _to_sparse(d: Draw) -> Arguments:
    return _ragged(d, "rt", nested_splits(d, d.between(1, 3)), d.between(1, 3, d.between(0, 2)))


def _picks(d: Draw, splits: list[Any], inner: list[int], shape: list[int]) -> Arguments:
    return _ragged(d, "params", splits, inner) | {
        "indices": d.integers(0, max(len(splits[0]) - 2, 0), shape),
        "OUTPUT_RAGGED_RANK": len(splits) + len(shape) - 1,
    }


def _unchecked_picks(call: Arguments) -> str | None:
    if call["OUTPUT_RAGGED_RANK"] != len(call["params_nested_splits"]) + call["indices"].ndim - 1:
        return "TensorFlow does not look whether OUTPUT_RAGGED_RANK fits the indices"
    return _unchecked("params")(call)


@native(
    "RaggedGather",
    "picks rows of a ragged tensor",
    source="sparse/ragged.cc",
    ranks={"params_nested_splits": 1, "params_dense_values": at_least(1)},
    limits={"PARAMS_RAGGED_RANK": (1, MOST_RANK - 1)},
    moves_strings=True,
    differs=_unchecked_picks,
    timed=lambda d, n: _picks(d, [row_splits(d, 1000, 20)], [], [n // 10]),
)
def _gather(d: Draw) -> Arguments:
    inner, shape = (d.between(0, 4, d.between(0, most)) for most in (1, 3))
    return _picks(d, nested_splits(d, d.between(1, 3)), inner, shape)


@native(
    "RaggedRange",
    "a range in each row",
    source="sparse/ragged.cc",
    types={"T": (dt.float32, dt.float64, *dt.WIDE_INTEGERS)},
    ranks=dict.fromkeys(("starts", "limits", "deltas"), (0, 1)),
    timed=lambda d, n: {"starts": 0, "limits": d.integers(0, 20, [n // 10]), "deltas": 1},
)
def _ranges(d: Draw) -> Arguments:
    rows, unit = d.between(0, 6), 0.1 if "float" in d["T"] else 1
    starts, limits = (d.integers(-20, 20, d.one_of([], [rows])) * unit for _ in range(2))
    deltas = d.random.choice([-3, -1, 1, 2, 7], d.one_of([], [rows])) * unit
    return {"starts": starts, "limits": limits, "deltas": deltas}
