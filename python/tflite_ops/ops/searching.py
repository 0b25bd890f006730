"""The native ops that rank, search or match values."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..language import dtypes as dt
from .drawing import Arguments, Draw
from .native import at_least, native
from .scatters import REALS

_ordering = partial(native, source="array/ordering.cc", per_isa=True)


def _repeating(d: Draw, shape: Any) -> Any:
    """Values of both signs, of which some are equal."""
    if "float" in d["T"]:
        return d.integers(-20, 20, shape) / 4
    return d.integers(-20, 20, shape) if "int" in d["T"] else d.values(shape)


def _has_any_order(call: Arguments) -> str | None:
    takes_some = call["input"].shape[-1:] > (call["k"].max(initial=0),) > (1,)
    return "TensorFlow's order is its own" if takes_some and not call["sorted"] else None


@_ordering(
    "TopKV2",
    "the largest values along the last axis, and their indices",
    builtin="TOPK_V2",
    outdoes_builtin=True,
    differs=_has_any_order,
    ranks={"input": at_least(1), "k": 0},
    timed=lambda d, n: [
        {"input": d.values([n // length, length]), "k": k}
        for length, k in ((100, 1), (100, 5), (n, 50), (100, 100), (n, n))
    ],
)
def _top(d: Draw) -> Arguments:
    length = d.one_of(0, 1, 2, 5, 17, 300, 700)
    k = d.one_of(d.between(0, length), min(length, 3), length) if d["sorted"] else length
    return {"input": _repeating(d, [*d.between(0, 3, d.between(0, 2)), length]), "k": k}


def _targets(d: Draw, rows: int, classes: int, k: int) -> Arguments:
    scores = d.random.normal(0, 9, (rows, classes)).round()
    return {"predictions": scores, "targets": d.integers(-1, classes, rows), "k": k}


_in_top = partial(_ordering, timed=lambda d, n: _targets(d, n // 100, 100, 5))
_SCORES = {"predictions": 2, "targets": 1}


@_in_top("InTopK", "whether targets are in their rows' top", ranks=_SCORES, name="in_top_k_v1")
@_in_top("InTopKV2", "the same, with k as an input", ranks={**_SCORES, "k": 0}, name="in_top_k")
def _among_top(d: Draw) -> Arguments:
    classes = d.one_of(0, 1, 5, 70, 150)
    return _targets(d, d.between(0, 9), classes, d.between(0, classes))


_bound = partial(
    _ordering,
    needs=("cast",),
    types={"T": REALS},
    ranks={"sorted_inputs": 2, "values": 2},
    timed=lambda d, n: [
        {"sorted_inputs": d.np.sort(d.values(edges)), "values": d.values(sought)}
        for edges, sought in (([1, 1000], [1, n]), ([n // 50, 50], [n // 50, 10]))
    ],
)


@_bound("LowerBound", "where values go in sorted rows, before their equals")
@_bound("UpperBound", "where values go in sorted rows, after their equals")
def _search(d: Draw) -> Arguments:
    rows, length = d.between(0, 3), d.one_of(0, 1, 2, 3, 8, 50)
    edges = _repeating(d, [rows, length])
    return {
        "sorted_inputs": d.np.sort(edges) if d.between(0, 3) else edges,
        "values": _repeating(d, [rows, d.between(0, 13)]),
    }


_matching = partial(native, source="array/unique.cc", compares_strings=True)
_unique = partial(_matching, types={"T": (*REALS, dt.bool_)})
_of_vector = partial(
    _unique,
    ranks={"x": 1},
    timed=lambda d, n: [{"x": d.integers(0, most, n)} for most in (100, n)],
)
_along_axis = partial(
    _unique,
    ranks={"axis": 1},
    timed=lambda d, n: {"x": d.integers(0, 5, [n // 4, 4]), "axis": [0]},
)


@_of_vector(
    "Unique",
    "the distinct values, and which of them each value is",
    builtin="UNIQUE",
    outdoes_builtin=True,
)
@_of_vector("UniqueWithCounts", "the same, and how often each occurs")
def _distinct(d: Draw) -> Arguments:
    return {"x": _repeating(d, d.shape(1, 1))}


@_along_axis("UniqueV2", "the distinct slices along an axis", name="unique_slices")
@_along_axis("UniqueWithCountsV2", "the same, with counts", name="unique_slices_with_counts")
def _distinct_slices(d: Draw) -> Arguments:
    x = _repeating(d, d.between(1, 4, d.between(1, 3)))
    axis = d.axis(x.ndim)
    x = x.take(d.integers(0, x.shape[axis] - 1, d.between(0, 9)), axis)
    return {"x": x, "axis": [] if x.ndim == 1 and d.flag() else [axis]}


@_matching(
    "ListDiff",
    "the values of one vector that are not in another",
    types={"T": REALS},
    ranks={"x": 1, "y": 1},
    timed=lambda d, n: {"x": d.integers(0, n, n), "y": d.integers(0, n, n // 2)},
)
def _difference(d: Draw) -> Arguments:
    return {"x": _repeating(d, d.shape(1, 1)), "y": _repeating(d, [d.between(0, 30)])}


def _sets(d: Draw, name: str, shape: list[int], *, is_sparse: bool) -> Arguments:
    if not is_sparse:
        return {name: _repeating(d, shape)}
    indices = d.np.argwhere(d.integers(0, 1, shape))
    parts = {"indices": indices, "values": _repeating(d, [len(indices)]), "shape": shape}
    return {f"{name}_{part}": value for part, value in parts.items()}


def _set_ranks(name: str, *, is_sparse: bool) -> dict[str, Any]:
    sparse = {f"{name}_indices": 2, f"{name}_values": 1, f"{name}_shape": 1}
    return sparse if is_sparse else {name: at_least(2)}


def _has_unchecked_index(call: Arguments) -> str | None:
    for name in ("set", "set1", "set2"):
        indices, shape = call.get(f"{name}_indices"), call.get(f"{name}_shape")
        if indices is None or shape is None or call["validate_indices"]:
            continue
        if indices.shape[1:] == shape.shape and ((indices < 0) | (indices >= shape)).any():
            return "told not to validate, TensorFlow passes over some indices outside the shape"
    return None


_on_sets = partial(
    native, source="array/sets.cc", compares_strings=True, differs=_has_unchecked_index
)


def _set_operation(first: str, second: str) -> None:
    kinds = {"set1": first == "Sparse", "set2": second == "Sparse"}

    def operands(d: Draw, rows: list[int], widths: list[int]) -> Arguments:
        a, b = (
            _sets(d, name, [*rows, width], is_sparse=is_sparse)
            for (name, is_sparse), width in zip(kinds.items(), widths, strict=True)
        )
        return a | b

    a, b = (_set_ranks(name, is_sparse=is_sparse) for name, is_sparse in kinds.items())
    _on_sets(
        f"{first}To{second}SetOperation",
        f"the union, intersection or difference of {first.lower()} and {second.lower()} sets",
        ranks=a | b,
        choices={"set_operation": ("union", "intersection", "a-b", "b-a")},
        timed=lambda d, n: {**operands(d, [n // 50], [25, 25]), "set_operation": "union"},
    )(lambda d: operands(d, d.between(0, 3, d.between(1, 2)), d.between(0, 20, 2)))


_set_operation("Dense", "Dense")
_set_operation("Dense", "Sparse")
_set_operation("Sparse", "Sparse")


@_on_sets(
    "SetSize",
    "the number of distinct values in each row of a sparse tensor",
    ranks=_set_ranks("set", is_sparse=True),
    timed=lambda d, n: _sets(d, "set", [n // 25, 50], is_sparse=True),
)
def _set_size(d: Draw) -> Arguments:
    return _sets(d, "set", d.shape(2, 3), is_sparse=True)
