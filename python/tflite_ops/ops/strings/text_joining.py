"""The native ops that make one string of several."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from ..drawing import Arguments, Draw
from ..record import at_least
from .samples import SEPARATORS, row_splits, small_shape, string_op, texts, words

_join = partial(string_op, source="strings/joins.cc")
_INT32 = (-(2**31), 2**31 - 1)


@_join(
    "StringJoin",
    "joins the strings of several tensors",
    timed=lambda d, n: {"inputs": [words(d, n // 10), words(d, n // 10)], "separator": "_"},
)
def _tensors(d: Draw) -> Arguments:
    shape = small_shape(d)
    inputs = [texts(d, d.one_of(shape, shape, [])) for _ in range(d.between(1, 4))]
    return {"inputs": inputs, "separator": d.one_of(*SEPARATORS)}


@_join(
    "ReduceJoin",
    "joins along some axes",
    timed=lambda d, n: {"inputs": words(d, n // 50 * 10).reshape(-1, 10), "reduction_indices": 1},
)
def _axes(d: Draw) -> Arguments:
    shape = small_shape(d)
    axes = d.random.permutation(len(shape))[: d.between(0, len(shape))]
    return {
        "inputs": texts(d, shape),
        "reduction_indices": axes - len(shape) * d.integers(0, 1, len(axes)),
        "separator": d.one_of(*SEPARATORS),
    }


@_join(
    "UnsortedSegmentJoin",
    "joins the rows of each segment",
    ranks={"inputs": at_least(1), "segment_ids": at_least(1), "num_segments": 0},
    timed=lambda d, n: {
        "inputs": words(d, n // 5),
        "segment_ids": d.integers(0, 99, n // 5),
        "num_segments": 100,
    },
)
def _segments(d: Draw) -> Arguments:
    shape, count = small_shape(d, 1), d.between(1, 4)
    return {
        "inputs": texts(d, shape),
        "segment_ids": d.integers(0, count - 1, shape[: d.between(1, len(shape))]),
        "num_segments": count,
        "separator": d.one_of(*SEPARATORS),
    }


def _bad_widths(attributes: Mapping[str, Any]) -> str | None:
    is_good = all(1 <= each <= _INT32[1] for each in attributes["ngram_widths"])
    return None if is_good else f"not with ngram_widths outside 1 to {_INT32[1]}"


@_join(
    "StringNGrams",
    "the runs of neighbouring words in each row",
    name="string_ngrams",
    ranks={"data": 1, "data_splits": 1},
    limits={"pad_width": _INT32},
    objection=_bad_widths,
    timed=lambda d, n: {
        "data": words(d, n // 50 * 10),
        "data_splits": d.np.arange(n // 50 + 1) * 10,
        "ngram_widths": [1, 2],
        "pad_width": 0,
        **dict.fromkeys(("separator", "left_pad", "right_pad"), " "),
    },
)
def _rows_of_words(d: Draw) -> Arguments:
    count = d.between(0, 9)
    return {
        "data": texts(d, [count]),
        "data_splits": row_splits(d, count),
        "ngram_widths": d.between(1, 5, d.between(1, 3)),
        "pad_width": d.between(-1, 3),
        **{name: d.one_of(*SEPARATORS) for name in ("separator", "left_pad", "right_pad")},
    }
