"""The native reductions, scans and additions."""

from __future__ import annotations

from functools import partial

from ..language import dtypes as dt
from .drawing import Arguments, Draw
from .native import at_least, native

INEXACT = (*dt.FLOATS, *dt.COMPLEX)


def _timed_reductions(d: Draw, n: int) -> list[Arguments]:
    x = d.values([n // 100, 100], around=1, spread=1e-3)
    return [{"input": x, "reduction_indices": [axis]} for axis in (0, 1)]


_reduction = partial(
    native, source="reduce/reduce.cc", per_isa=True, needs=("cast",), replaces_builtin=True
)
_over_axes = partial(_reduction, timed=_timed_reductions)
_rounded = partial(_over_axes, roundings=16, is_relative=True)
_extremum = partial(_over_axes, types={"T": (*dt.FLOATS, *dt.INTEGERS)})


@_rounded("Sum", "the sum over some axes", name="reduce_sum", builtin="SUM")
@_rounded("Mean", "the mean over some axes", name="reduce_mean", builtin="MEAN")
@_rounded(
    "Prod",
    "the product over some axes",
    name="reduce_prod",
    builtin="REDUCE_PROD",
    replaces_builtin=False,
    roundings=64,
)
@_extremum("Max", "the largest over some axes", name="reduce_max", builtin="REDUCE_MAX")
@_extremum("Min", "the smallest over some axes", name="reduce_min", builtin="REDUCE_MIN")
def _reduce(d: Draw) -> Arguments:
    x = d.values(d.shape(0), around=1, spread=0.02)
    axes = d.random.permutation(x.ndim)[: d.between(0, x.ndim)]
    return {"input": x, "reduction_indices": axes - d.one_of(0, x.ndim)}


_position = partial(
    _reduction,
    # TensorFlow reads past an int16 axis.
    types={"T": (*dt.FLOATS, *dt.INTEGERS, dt.bool_), "Tidx": dt.WIDE_INTEGERS},
    ranks={"input": at_least(1), "dimension": 0},
    timed=lambda d, n: [{"input": d.values([n // 100, 100]), "dimension": k} for k in (0, 1)],
)


@_position("ArgMax", "the index of the largest along an axis", builtin="ARG_MAX")
@_position("ArgMin", "the index of the smallest along an axis", builtin="ARG_MIN")
def _find(d: Draw) -> Arguments:
    x = d.values(d.shape(), spread=3)
    x = x.round() if "float" in d["T"] else x
    return {"input": x, "dimension": d.axis(x.ndim)}


def _timed_scans(d: Draw, n: int) -> list[Arguments]:
    x = d.values([n // 100, 100], around=1, spread=1e-3)
    return [{"x": x, "axis": axis} for axis in (0, 1)]


_scan = partial(
    native,
    source="reduce/scan.cc",
    per_isa=True,
    needs=("cast",),
    ranks={"x": at_least(1), "axis": 0},
    roundings=16,
    is_relative=True,
    timed=_timed_scans,
)


@_scan("Cumsum", "the running sum along an axis")
@_scan("Cumprod", "the running product along an axis")
def _accumulate(d: Draw) -> Arguments:
    x = d.values(d.shape(), around=1, spread=0.05)
    return {"x": x, "axis": d.axis(x.ndim)}


_adder = partial(native, source="reduce/add.cc", needs=("add",), types={"T": INEXACT})


@_adder(
    "AddN",
    "the sum of several tensors",
    timed=lambda d, n: {"inputs": [d.values([n // 4]) for _ in range(4)]},
)
def _add_all(d: Draw) -> Arguments:
    """TensorFlow's order is its own, so three terms or more are whole numbers."""
    shape, count = d.shape(0), d.between(1, 4)
    terms = [d.values(shape, spread=3) for _ in range(count)]
    return {"inputs": [each.round() for each in terms] if count > 2 else terms}


@_adder(
    "BiasAdd",
    "adds a vector along the channels",
    ranks={"value": at_least(2), "bias": 1},
    timed=lambda d, n: {"value": d.values([n // 100, 100]), "bias": d.values([100])},
)
def _add_bias(d: Draw) -> Arguments:
    shape = d.shape(2)
    channels = shape[1 if d["data_format"] == "NCHW" else -1]
    return {"value": d.values(shape), "bias": d.values([channels])}
