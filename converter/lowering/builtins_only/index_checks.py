"""Makes a bad index or size an error, where a stock kernel would read or write past its tensor."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ....language import builder as b
from ....language.builder import CannotLower, Size, Term
from ....model_file import Operator, schema
from ....model_file.terms import inputs_of
from ..writer import write_before


def with_index_checks(old: Operator) -> list[Operator] | None:
    """GATHER is the builtin that every runtime refuses to run on an index out of range."""
    find_faults = None if old.is_custom else _FAULTS.get(old.name)
    if find_faults is None:
        return None
    try:
        faults = list(find_faults(old.options, *inputs_of(old)))
    except CannotLower:
        return None
    checks = [b.constant([0], "int32").take(each.to("int32")) for each in faults]
    return write_before(old, {}, also=checks) if checks else None


def _outside(indices: Term, sizes: Term) -> Term:
    return (indices < 0) | (indices >= sizes)


def _widened(*terms: Size) -> list[Term]:
    """In one type, which holds them all."""
    tensors = [b.term(each, "int32") for each in terms]
    is_wide = any(each.dtype == "int64" for each in tensors)
    return [each.to("int64" if is_wide else "int32") for each in tensors]


def _single_indices(options: Any, x: Term, begins: Term, *others: Term) -> Iterator[Term]:
    """Of STRIDED_SLICE, which clips a range to the axis but not an index."""
    if not options.shrinkAxisMask or begins.shape[0] < 0:
        return
    named = [
        k
        for k in range(begins.shape[0])
        if not (options.ellipsisMask | options.newAxisMask) >> k & 1
    ]
    for place, k in enumerate(named):
        if not (options.shrinkAxisMask & ~options.beginMask) >> k & 1:
            continue
        follows_ellipsis = options.ellipsisMask % (1 << k)
        axis = place - len(named) if follows_ellipsis else place
        if begins.value is not None and -x.shape[axis] <= begins.value[k] < x.shape[axis]:
            continue
        index, size = _widened(begins.take(k), x.sizes[axis])
        yield (index < 0 - size) | (index >= size)


def _slice(options: Any, x: Term, *bounds: Term) -> Iterator[Term]:
    if -1 not in x.shape and all(each.value is not None for each in bounds):
        return
    sizes, begins, lengths = _widened(b.vector(x.sizes), *bounds)
    yield (begins < 0) | (begins > sizes) | (lengths < -1) | (lengths > sizes - begins)


def _batched_gather(options: Any, x: Term, indices: Term) -> Iterator[Term]:
    if options and options.batchDims:
        yield _outside(*_widened(indices.reshape(-1), x.sizes[options.axis]))


def _tuples(indices: Term, sizes: Callable[[int], Term]) -> Iterator[Term]:
    depth = indices.shape[-1] if indices.shape else 0
    if depth > 0:
        yield _outside(*_widened(indices.reshape(-1, depth), sizes(depth)))


def _gather_nd(options: Any, x: Term, indices: Term) -> Iterator[Term]:
    return _tuples(indices, lambda depth: b.vector(x.sizes[:depth]))


def _scatter_nd(options: Any, indices: Term, updates: Term, shape: Term) -> Iterator[Term]:
    return _tuples(indices, lambda depth: shape.take(range(depth)))


def _sparse_to_dense(options: Any, indices: Term, shape: Term, *values: Term) -> Iterator[Term]:
    if shape.shape[0] > 0:
        yield _outside(*_widened(indices.reshape(-1, shape.shape[0]), shape))


def _mirror_pad(options: Any, x: Term, amounts: Term) -> Iterator[Term]:
    if -1 in x.shape or amounts.value is None:
        sizes, amounts = _widened(b.vector(x.sizes).reshape(-1, 1), amounts)
        reflects = options.mode == schema.MirrorPadMode.REFLECT
        yield _outside(amounts, sizes if reflects else sizes + 1)


def _too_short(x: Term, least_sizes: Mapping[int, int]) -> Iterator[Term]:
    for axis, least in least_sizes.items():
        if x.shape[axis] < 0:
            yield b.term(x.sizes[axis], "int32") < least


def _pool(options: Any, x: Term) -> Iterator[Term]:
    """XNNPACK gives one window even where none fits."""
    if options.padding == schema.Padding.VALID:
        yield from _too_short(x, {1: options.filterHeight, 2: options.filterWidth})


# Each takes the builtin's options, and then its inputs.
_FAULTS: dict[str, Callable[..., Iterator[Term]]] = {
    "STRIDED_SLICE": _single_indices,
    "SLICE": _slice,
    "GATHER": _batched_gather,
    "GATHER_ND": _gather_nd,
    "SCATTER_ND": _scatter_nd,
    "SPARSE_TO_DENSE": _sparse_to_dense,
    "MIRROR_PAD": _mirror_pad,
    "MAX_POOL_2D": _pool,
    "AVERAGE_POOL_2D": _pool,
    "ARG_MAX": lambda _, x, axis: _too_short(x, {axis.integers("axis")[0]: 1}),
    "ARG_MIN": lambda _, x, axis: _too_short(x, {axis.integers("axis")[0]: 1}),
    "RESIZE_BILINEAR": lambda _, x, size: _too_short(x, {1: 1, 2: 1}),
    "RESIZE_NEAREST_NEIGHBOR": lambda _, x, size: _too_short(x, {1: 1, 2: 1}),
}
