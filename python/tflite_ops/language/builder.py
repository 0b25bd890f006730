"""The one way to write ops into a file: functions on terms, named as in NumPy.

Wherever a size is asked for, it may be a Python number or an int32 scalar from `Term.sizes`.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import overload

from .terms import (
    Broadcast,
    CannotLower,
    Operand,
    Size,
    Term,
    broadcast_shape,
    constant,
    elementwise,
    op,
    ops,
    term,
    vector,
)

__all__ = [
    "Broadcast",
    "CannotLower",
    "Operand",
    "Size",
    "Term",
    "all_of",
    "any_of",
    "arange",
    "broadcast_to",
    "checked",
    "concatenate",
    "constant",
    "elementwise",
    "equal",
    "expand_dims",
    "full",
    "have_one_shape",
    "matmul",
    "maximum",
    "minimum",
    "not_equal",
    "op",
    "ops",
    "pad",
    "product",
    "reduce",
    "same_sizes",
    "size_in",
    "size_where",
    "stack",
    "term",
    "transpose",
    "unstack",
    "vector",
    "where",
]


def product(sizes: Iterable[Size]) -> Size:
    factors = list(sizes)
    return functools.reduce(operator.mul, factors) if factors else 1


def arange(end: Size, start: Size = 0, step: Size = 1) -> Term:
    """In int32. A step that leads away from the end is an error."""
    length = -1
    if isinstance(end, int) and isinstance(start, int) and isinstance(step, int):
        length = len(range(start, end, step))
    return op("RANGE", [term(each, "int32") for each in (start, end, step)], [length])


def full(sizes: Sequence[Size], value: Operand, dtype: str) -> Term:
    return op("FILL", [vector(sizes), term(value, dtype)], sizes, dtype)


def broadcast_to(x: Term, sizes: Sequence[Size]) -> Term:
    return op("BROADCAST_TO", [x, vector(sizes)], sizes)


def expand_dims(x: Term, axis: int) -> Term:
    shape = None
    if x.known_shape is not None:
        at = axis % (x.rank + 1)
        shape = (*x.shape[:at], 1, *x.shape[at:])
    return op("EXPAND_DIMS", [x, constant(axis, "int32")], shape)


def transpose(x: Term, order: Sequence[int]) -> Term:
    axes = list(map(x.axis, order))
    if axes == sorted(axes):
        return x
    # Past 6 axes, the builtin fails on 2.14.
    name = "TRANSPOSE" if x.rank <= 6 else "Transpose"
    return op(name, [x, vector(axes)], [x.shape[axis] for axis in axes])


def concatenate(pieces: Sequence[Term], axis: int) -> Term:
    axis = pieces[0].axis(axis)
    shape = [max(sizes) for sizes in zip(*(each.shape for each in pieces), strict=True)]
    lengths = [each.shape[axis] for each in pieces]
    shape[axis] = -1 if -1 in lengths else sum(lengths)
    return op("CONCATENATION", pieces, shape, axis=axis)


def stack(pieces: Sequence[Term], axis: int) -> Term:
    axis %= pieces[0].rank + 1
    shape = [max(sizes) for sizes in zip(*(each.shape for each in pieces), strict=True)]
    shape.insert(axis, len(pieces))
    return op("PACK", pieces, shape, valuesCount=len(pieces), axis=axis)


def unstack(x: Term, count: int, axis: int) -> list[Term]:
    """Another length than `count` is an error."""
    axis = x.axis(axis)
    if x.shape[axis] not in (count, -1):
        raise CannotLower(
            f"axis {axis} of an input must have {count} elements, not {x.shape[axis]}"
        )
    if x.shape[axis] < 0:  # Runtimes prepare a file with 1 for each dynamic size.
        x = checked(x, equal(x.sizes[axis], count), "")
        return [x.take(index, axis) for index in range(count)]
    shape = (*x.shape[:axis], *x.shape[axis + 1 :])
    return ops("UNPACK", [x], [(x.dtype, shape)] * count, num=count, axis=axis)


def pad(x: Term, amounts: Sequence[tuple[Size, Size]], value: Operand | None = None) -> Term:
    """With zeros unless told, before and after each axis."""
    flat = [each for pair in amounts for each in pair]
    is_fixed = all(isinstance(each, int) for each in flat)
    table = constant(amounts, "int32") if is_fixed else vector(flat).reshape(x.rank, 2)
    shape = [-1 if n < 0 else n + sum(pair) for n, pair in zip(x.shape, amounts, strict=True)]
    if value is None:
        return op("PAD", [x, table], shape)
    return op("PADV2", [x, table, term(value, x.dtype)], shape)


def where(condition: Term, if_true: Operand, if_false: Operand) -> Term:
    """One of the two values must be a term."""
    return elementwise("SELECT_V2", condition, if_true, if_false)


def _are_numbers(*operands: Operand) -> bool:
    return not any(isinstance(each, Term) for each in operands)


@overload
def minimum(x: Term, y: Operand) -> Term: ...
@overload
def minimum(x: Size, y: Size) -> Size: ...
def minimum(x: Operand, y: Operand) -> Operand:
    return min(x, y) if _are_numbers(x, y) else elementwise("MINIMUM", x, y)


@overload
def maximum(x: Term, y: Operand) -> Term: ...
@overload
def maximum(x: Size, y: Size) -> Size: ...
def maximum(x: Operand, y: Operand) -> Operand:
    return max(x, y) if _are_numbers(x, y) else elementwise("MAXIMUM", x, y)


@overload
def equal(x: Term, y: Operand) -> Term: ...
@overload
def equal(x: Size, y: Size) -> Term | bool: ...
def equal(x: Operand, y: Operand) -> Term | bool:
    return x == y if _are_numbers(x, y) else elementwise("EQUAL", x, y)


def not_equal(x: Term, y: Operand) -> Term:
    return elementwise("NOT_EQUAL", x, y)


def reduce(name: str, x: Term, axes: Iterable[int], *, keep_dims: bool = False) -> Term:
    """By SUM, MEAN, REDUCE_PROD, REDUCE_MAX, REDUCE_MIN, REDUCE_ANY or REDUCE_ALL."""
    chosen = sorted(set(map(x.axis, axes)))
    if not chosen:
        return x
    kept = [(i, n) for i, n in enumerate(x.shape) if keep_dims or i not in chosen]
    shape = [1 if axis in chosen else size for axis, size in kept]
    return op(name, [x, vector(chosen)], shape, keepDims=keep_dims)


def matmul(x: Term, y: Term) -> Term:
    """Over the last two axes. The others broadcast."""
    batch = broadcast_shape([x.shape[:-2], y.shape[:-2]]) or ()
    return op("BATCH_MATMUL", [x, y], (*batch, x.shape[-2], y.shape[-1]), adjX=False, adjY=False)


def have_one_shape(x: Term, y: Term) -> Term | bool:
    """A condition for `checked`."""
    if x.rank != y.rank or any(-1 != m != n != -1 for m, n in zip(x.shape, y.shape, strict=True)):
        return False
    are_fixed = x.size_vector.value is not None and y.size_vector.value is not None
    return are_fixed or equal(x.size_vector, y.size_vector)


def checked(x: Term, holds: Term | bool, otherwise: str) -> Term:
    """`x`, if the condition holds everywhere.

    One that is known now refuses the op with `otherwise`. Any other fails the run, in a GATHER,
    which is the builtin that every runtime refuses to run on an index out of range.
    """
    if not isinstance(holds, Term):
        if not holds:
            raise CannotLower(otherwise)
        return x
    fails = reduce("REDUCE_ANY", ~holds, range(holds.rank))
    return expand_dims(x, 0).take(fails.to("int32"))


def all_of(conditions: Iterable[Term | bool]) -> Term | bool:
    """A plain bool wherever the plain ones settle it."""
    given = list(conditions)
    terms = [each for each in given if isinstance(each, Term)]
    if any(each is False for each in given):
        return False
    return functools.reduce(operator.and_, terms) if terms else True


def any_of(conditions: Iterable[Term | bool]) -> Term | bool:
    """Likewise."""
    given = list(conditions)
    terms = [each for each in given if isinstance(each, Term)]
    if any(each is True for each in given):
        return True
    return functools.reduce(operator.or_, terms) if terms else False


def same_sizes(these: Sequence[Size], those: Sequence[Size]) -> Term | bool:
    return len(these) == len(those) and all_of(
        x is y or equal(x, y) for x, y in zip(these, those, strict=True)
    )


def size_where(condition: Term | bool, if_true: Size, if_false: Size) -> Size:
    if isinstance(condition, Term):
        return where(condition, term(if_true, "int32"), if_false)
    return if_true if condition else if_false


def size_in(x: Term) -> Size:
    """The one integer that `x` holds, as a Python number if it is a constant."""
    if x.known_shape not in (None, (), (1,), (-1,)):
        raise CannotLower(f"an input of shape {x.shape} must be one number")
    return x.reshape().to("int32") if x.value is None else x.integers("size")[0]
