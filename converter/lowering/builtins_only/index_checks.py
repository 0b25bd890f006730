"""Makes a bad index or size an error, where a stock kernel would read or write past its tensor."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from ....model_file import Operator, schema
from ..structural.builder import Builder, CannotLower, Term


def with_index_checks(old: Operator) -> list[Operator] | None:
    """GATHER is the builtin that every runtime refuses to run on an index out of range."""
    find_faults = None if old.is_custom else _FAULTS.get(old.name)
    if find_faults is None:
        return None
    b = Builder(old)
    try:
        checks = [b.term([0], "int32").take(each.to("int32")) for each in find_faults(b)]
    except CannotLower:
        return None
    return [*b.needed_operators(*checks), old] if checks else None


def _outside(indices: Term, sizes: Term) -> Term:
    return (indices < 0) | (indices >= sizes)


def _widened(b: Builder, *terms: Term | int) -> list[Term]:
    """In one type, which holds them all."""
    tensors = [b.term(each, "int32") for each in terms]
    is_wide = any(each.tensor.dtype == "int64" for each in tensors)
    return [each.to("int64" if is_wide else "int32") for each in tensors]


def _single_indices(b: Builder) -> Iterator[Term]:
    """Of STRIDED_SLICE, which clips a range to the axis but not an index."""
    options, (x, begins) = b.old.options, b.inputs[:2]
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
        if begins.tensor.is_constant and -x.shape[axis] <= begins.tensor.array()[k] < x.shape[axis]:
            continue
        index, size = _widened(b, begins.take(k), x.sizes[axis])
        yield (index < 0 - size) | (index >= size)


def _slice(b: Builder) -> Iterator[Term]:
    x, *bounds = b.inputs
    if -1 not in x.shape and all(each.tensor.is_constant for each in bounds):
        return
    sizes, begins, lengths = _widened(b, b.vector(x.sizes), *bounds)
    yield (begins < 0) | (begins > sizes) | (lengths < -1) | (lengths > sizes - begins)


def _batched_gather(b: Builder) -> Iterator[Term]:
    if b.old.options and b.old.options.batchDims:
        x, indices = b.inputs
        yield _outside(*_widened(b, indices.reshape(-1), x.sizes[b.old.options.axis]))


def _tuples(b: Builder, indices: Term, sizes: Callable[[int], Term]) -> Iterator[Term]:
    depth = indices.shape[-1] if indices.shape else 0
    if depth > 0:
        yield _outside(*_widened(b, indices.reshape(-1, depth), sizes(depth)))


def _gather_nd(b: Builder) -> Iterator[Term]:
    x, indices = b.inputs
    return _tuples(b, indices, lambda depth: b.vector(x.sizes[:depth]))


def _scatter_nd(b: Builder) -> Iterator[Term]:
    indices, _, shape = b.inputs
    return _tuples(b, indices, lambda depth: shape.take(b.term(list(range(depth)), "int32")))


def _sparse_to_dense(b: Builder) -> Iterator[Term]:
    indices, shape = b.inputs[:2]
    if shape.shape[0] > 0:
        yield _outside(*_widened(b, indices.reshape(-1, shape.shape[0]), shape))


def _mirror_pad(b: Builder) -> Iterator[Term]:
    x, amounts = b.inputs
    if -1 in x.shape or not amounts.tensor.is_constant:
        sizes, amounts = _widened(b, b.vector(x.sizes).reshape(-1, 1), amounts)
        reflects = b.old.options.mode == schema.MirrorPadMode.REFLECT
        yield _outside(amounts, sizes if reflects else sizes + 1)


def _too_short(b: Builder, least_sizes: Mapping[int, int]) -> Iterator[Term]:
    x = b.inputs[0]
    for axis, least in least_sizes.items():
        if x.shape[axis] < 0:
            yield b.term(x.sizes[axis], "int32") < least


def _pool(b: Builder) -> Iterator[Term]:
    """XNNPACK gives one window even where none fits."""
    options = b.old.options
    if options.padding == schema.Padding.VALID:
        yield from _too_short(b, {1: options.filterHeight, 2: options.filterWidth})


_FAULTS: dict[str, Callable[[Builder], Iterator[Term]]] = {
    "STRIDED_SLICE": _single_indices,
    "SLICE": _slice,
    "GATHER": _batched_gather,
    "GATHER_ND": _gather_nd,
    "SCATTER_ND": _scatter_nd,
    "SPARSE_TO_DENSE": _sparse_to_dense,
    "MIRROR_PAD": _mirror_pad,
    "MAX_POOL_2D": _pool,
    "AVERAGE_POOL_2D": _pool,
    "ARG_MAX": lambda b: _too_short(b, {b.known(1, "axis")[0]: 1}),
    "ARG_MIN": lambda b: _too_short(b, {b.known(1, "axis")[0]: 1}),
    "RESIZE_BILINEAR": lambda b: _too_short(b, {1: 1, 2: 1}),
    "RESIZE_NEAREST_NEIGHBOR": lambda b: _too_short(b, {1: 1, 2: 1}),
}
