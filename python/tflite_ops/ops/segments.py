"""The native ops that reduce or count by id."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ..language import dtypes as dt
from .drawing import Arguments, Draw
from .native import Drawer, at_least, native
from .scatters import REALS

_segment = partial(native, source="reduce/segments.cc", per_isa=True, needs=("cast",))


def _timed_segments(d: Draw, n: int) -> list[Arguments]:
    """Short and long segments of single values, and segments of rows."""
    return [
        {
            "data": d.values(shape, around=1, spread=1e-3),
            "segment_ids": d.integers(0, count - 1, shape[:1]),
            "num_segments": count,
        }
        for shape, count in (([n], n // 8), ([n], 10), ([n // 32, 32], n // 200))
    ]


def _unsorted(kind: str, result: str, **facts: Any) -> Callable[[Drawer], Drawer]:
    return _segment(
        f"UnsortedSegment{kind}",
        f"the {result} of the rows that share an id",
        builtin=f"UNSORTED_SEGMENT_{kind.upper()}",
        outdoes_builtin=True,
        ranks={"num_segments": 0},
        timed=_timed_segments,
        **facts,
    )


@_unsorted("Sum", "sum", roundings=64)
@_unsorted("Prod", "product", roundings=64)
@_unsorted("Max", "largest", types={"T": REALS})
@_unsorted("Min", "smallest", types={"T": REALS})
def _by_id(d: Draw) -> Arguments:
    shape, count = d.shape(0), d.between(0, 6)
    ids = d.integers(-1, count - 1, shape[: d.between(0, len(shape))])
    return {"data": d.values(shape, 1, 0.02), "segment_ids": ids, "num_segments": count}


_sorted = partial(
    _segment,
    ranks={"data": at_least(1), "segment_ids": 1},
    timed=lambda d, n: [
        {"data": each["data"], "segment_ids": d.np.sort(each["segment_ids"])}
        for each in _timed_segments(d, n)
    ],
)


@_sorted("SegmentSum", "the sum of each run of rows with one id", roundings=64)
@_sorted("SegmentMean", "the mean of each run of rows with one id", roundings=64)
@_sorted("SegmentProd", "the product of each run of rows with one id", roundings=64)
@_sorted("SegmentMax", "the largest of each run of rows with one id")
@_sorted("SegmentMin", "the smallest of each run of rows with one id")
def _by_run(d: Draw) -> Arguments:
    shape = d.shape()
    return {"data": d.values(shape, 1, 0.02), "segment_ids": d.np.sort(d.integers(0, 6, shape[0]))}


def _picks(d: Draw, shape: list[int], count: int, segments: int) -> Arguments:
    return {
        "data": d.values(shape, 1, 0.02),
        "indices": d.integers(0, shape[0] - 1, count),
        "segment_ids": d.np.sort(d.integers(0, segments - 1, count)),
    }


def _picked(kind: str, result: str, **facts: Any) -> None:
    ranks = {"data": at_least(1), "indices": 1, "segment_ids": 1}
    define = partial(_segment, source="reduce/sparse_segments.cc", roundings=64, **facts)

    def timed(d: Draw, n: int) -> list[Arguments]:
        return [_picks(d, [1000, width], n // width, n // width // 8 + 1) for width in (8, 64)]

    @define(f"SparseSegment{kind}", f"{result} of runs of picked rows", ranks=ranks, timed=timed)
    def draw(d: Draw) -> Arguments:
        return _picks(d, [d.between(1, 9), *d.shape(0, 2)], d.between(0, 20), 6)

    @define(
        f"SparseSegment{kind}WithNumSegments",
        "the same, with a given number of runs",
        ranks=ranks | {"num_segments": 0},
        timed=lambda d, n: [each | {"num_segments": n // 64 + 1} for each in timed(d, n)[:1]],
    )
    def with_count(d: Draw) -> Arguments:
        return draw(d) | {"num_segments": d.between(6, 8)}


_picked("Sum", "the sum", types={"T": (*dt.FLOATS, dt.int32, dt.int64)})
_picked("Mean", "the mean")
_picked("SqrtN", "the sum over the root of the count")

_counter = partial(native, source="reduce/counts.cc", per_isa=True)


def _bins(d: Draw, name: str, shape: Any, size: int | None = None) -> Arguments:
    """Whole weights keep the sums exact in any order. A timed call gives `size`."""
    values = d.integers(0, size or 8, shape)
    has_weights = values.ndim == 2 if size else d.flag()
    weights = d.integers(-3, 9, shape if has_weights else 0)
    return {name: values, "size": size or d.between(0, 9), "weights": weights}


@_counter(
    "Bincount",
    "how often each integer occurs",
    ranks={"size": 0},
    timed=lambda d, n: [_bins(d, "arr", shape, 256) for shape in ([n], [n, 1])],
)
def _bincount(d: Draw) -> Arguments:
    return _bins(d, "arr", d.shape(0))


@_counter(
    "DenseBincount",
    "the same, in each row of a matrix",
    ranks={"input": (0, 2), "size": 0},
    timed=lambda d, n: [_bins(d, "input", shape, 64) for shape in ([n], [n // 50, 50])],
)
def _dense_bincount(d: Draw) -> Arguments:
    return _bins(d, "input", d.shape(0, 2))


def _is_unchecked(call: Arguments) -> str | None:
    if 0 < call["weights"].size < call["values"].size:
        return "TensorFlow reads past the end of the weights"
    is_negative = "dense_shape" in call and (call["dense_shape"] < 0).any()
    return "TensorFlow does not look at a size that no index meets" if is_negative else None


def _ragged_bins(d: Draw, count: int, rows: int, size: int | None = None) -> Arguments:
    splits = [0, *sorted(d.between(0, count, rows - 1)), count]
    return {"splits": splits, **_bins(d, "values", [count], size)}


@_counter(
    "RaggedBincount",
    "the same, in each row of a ragged tensor",
    ranks={"size": 0},
    differs=_is_unchecked,
    timed=lambda d, n: _ragged_bins(d, n, n // 50, 64),
)
def _ragged_bincount(d: Draw) -> Arguments:
    return _ragged_bins(d, d.between(0, 40), d.between(1, 5))


def _sparse_bins(d: Draw, shape: list[int], size: int | None = None) -> Arguments:
    indices = d.np.argwhere(d.integers(0, 1, shape))
    return {"indices": indices, "dense_shape": shape, **_bins(d, "values", [len(indices)], size)}


@_counter(
    "SparseBincount",
    "the same, in each row of a sparse tensor",
    ranks={"indices": 2, "values": 1, "dense_shape": 1, "size": 0},
    differs=_is_unchecked,
    timed=lambda d, n: _sparse_bins(d, [n // 50, 100], 64),
)
def _sparse_bincount(d: Draw) -> Arguments:
    return _sparse_bins(d, d.shape(1, 3))


@_counter(
    "HistogramFixedWidth",
    "how many values fall in each of some equal ranges",
    ranks={"value_range": 1, "nbins": 0},
    timed=lambda d, n: {"values": d.values([n]), "value_range": [-3, 3], "nbins": 100},
)
def _histogram(d: Draw) -> Arguments:
    """Tenths lie on the edges of bins, where the order of the arithmetic shows."""
    unit = 0.1 if "float" in d["T"] else 1
    low, width = d.between(-30, 10), d.one_of(1, 7, 10, 30, 60)
    return {
        "values": d.integers(-40, 80, d.shape(0)) * unit,
        "value_range": [low * unit, (low + width) * unit],
        "nbins": d.one_of(1, 3, 5, 7, 10, 30),
    }


@native(
    "CumulativeLogsumexp",
    "the running logarithm of a sum of exponentials",
    source="reduce/log_scan.cc",
    needs=("cast", "exp", "log1p"),
    types={"T": dt.FLOATS},
    ranks={"x": at_least(1), "axis": 0},
    roundings=8,
    timed=lambda d, n: [{"x": d.values([n // 100, 100]), "axis": axis} for axis in (0, 1)],
)
def _log_scan(d: Draw) -> Arguments:
    x = d.values(d.shape(), spread=d.one_of(1, 10, 1000))
    return {"x": x, "axis": d.axis(x.ndim)}


@native(
    "IsotonicRegression",
    "the closest rows that never rise",
    source="reduce/isotonic.cc",
    needs=("cast",),
    types={"T": (*dt.FLOATS, dt.int8, dt.int16, dt.int32, dt.int64)},
    roundings=8,
    timed=lambda d, n: {"input": d.values([n // 100, 100])},
)
def _isotonic(d: Draw) -> Arguments:
    """TensorFlow has one type of result for each type of input."""
    widened = "float32" if d["T"] in ("int8", "int16") else "float64"
    d.types["output_dtype"] = widened if "int" in d["T"] else d["T"]
    return {"input": d.values(d.shape(0))}
