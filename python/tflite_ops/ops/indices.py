"""The native ops that compute on indices and other integers."""

from __future__ import annotations

import math
from functools import partial

from .drawing import Arguments, Draw
from .native import native

_on_indices = partial(native, source="array/indices.cc", per_isa=True)


@_on_indices(
    "OneHot",
    "one value at each index, and another elsewhere",
    builtin="ONE_HOT",
    outdoes_builtin=True,
    moves_strings=True,
    ranks={"depth": 0, "on_value": 0, "off_value": 0},
    timed=lambda d, n: [
        {"indices": d.integers(0, k - 1, n // k), "depth": k, "on_value": 1, "off_value": 0}
        for k in (4, 100)
    ],
)
def _one_hot(d: Draw) -> Arguments:
    indices = d.integers(-1, 6, d.shape(0, 3))
    return {
        "indices": indices,
        "depth": d.between(0, 6),
        "on_value": d.values([]),
        "off_value": d.values([]),
        "axis": d.between(-1, indices.ndim),
    }


@_on_indices(
    "InvertPermutation",
    "the permutation that undoes another",
    ranks={"x": 1},
    timed=lambda d, n: {"x": d.random.permutation(n)},
)
def _permutation(d: Draw) -> Arguments:
    (count,) = d.shape(1, 1)
    return {"x": d.random.permutation(count) if d.between(0, 3) else d.integers(0, 2, 3)}


@_on_indices(
    "UnravelIndex",
    "the coordinates of flat indices",
    ranks={"indices": (0, 1), "dims": 1},
    timed=lambda d, n: {"indices": d.integers(0, 5999, n // 3), "dims": [10, 20, 30]},
)
def _unravel(d: Draw) -> Arguments:
    dims = d.between(1, 9, d.between(0, 4))
    return {"indices": d.integers(0, math.prod(dims) - 1, d.shape(0, 1)), "dims": dims}


@_on_indices(
    "PopulationCount",
    "the number of bits that are set",
    timed=lambda d, n: {"x": d.integers(0, 127, n)},
)
def _bits(d: Draw) -> Arguments:
    return {"x": d.random.integers(-(2**63), 2**63, d.shape(0))}
