"""Builtins that our delegate puts right at run time, written so that they need no help."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from ....language import builder as b
from ....language.builder import CannotLower, Size, Term
from ....language.expr import Expr, select
from ....language.primitives import is_finite
from ....model_file import Operator, constant
from ....model_file.terms import inputs_of, term_of
from ..writer import write
from .elementwise import in_builtins
from .stock_calls import builtin

# Stock kernels add in order. Up to here, that leaves four digits or more.
_LONGEST_SUM = 16384
_BLOCK = 4096


def repaired(old: Operator) -> list[Operator] | None:
    if old.is_custom:
        return None
    if old.name == "STRIDED_SLICE":
        return _slice_to_zero(old)
    form = _FLOAT_FORMS.get(old.name)
    if form is None or old.inputs[0].dtype != "float32":
        return None
    try:
        result = form(old, *inputs_of(old))
    except CannotLower:
        return None
    return None if result is None else write(result, old.outputs)


def _slice_to_zero(old: Operator) -> list[Operator] | None:
    """XNNPACK reads an end of 0 as the end of the axis. It leaves other strides than 1 alone."""
    x, begins, ends, strides = old.inputs
    options = old.options
    if not (ends.is_constant and strides.is_constant) or options.offset:
        return None
    special = options.endMask | options.ellipsisMask | options.newAxisMask | options.shrinkAxisMask
    steps = strides.array().copy()
    empty = [k for k, end in enumerate(ends.array()) if end == 0 and not special >> k & 1]
    if not empty or (steps != 1).any():
        return None
    steps[empty] = 2
    return [dataclasses.replace(old, inputs=[x, begins, ends, constant(steps, name=strides.name)])]


def _like_the_old(old: Operator, name: str, x: Term) -> Term:
    """A reduction of `x` over the same axes."""
    (result,) = old.outputs
    return b.op(name, [x, term_of(old.inputs[1])], result.shape, result.dtype, table=old.options)


def _extreme(old: Operator, x: Term, axes: Term) -> Term:
    """The stock kernels pass over a NaN, and give the largest finite number for no elements."""
    sign = 1 if old.name == "REDUCE_MAX" else -1

    def mended(extreme: Expr, magnitude: Expr) -> Expr:
        is_of_nothing = (magnitude == 0) & (abs(extreme) > 1)
        extreme = select(is_of_nothing, -sign * math.inf, extreme)
        # XNNPACK may give -inf for a sum with a NaN.
        return select(magnitude >= 0, extreme, math.nan)

    magnitude = _like_the_old(old, "SUM", in_builtins(abs, x))
    return in_builtins(mended, _like_the_old(old, old.name, x), magnitude)


def _place_of_extreme(old: Operator, x: Term, axes: Term) -> Term:
    """TensorFlow never picks a NaN over a number."""
    worst = -math.inf if old.name == "ARG_MAX" else math.inf
    numbers = in_builtins(lambda x: select(x == x, x, worst), x)
    return _like_the_old(old, old.name, numbers)


def _clamp(old: Operator, *inputs: Term) -> Term:
    """The builtin, and then any NaN. Our ops' definitions would take several slow SELECTs."""
    may_be_nan = [not x.is_constant or np.isnan(x.array()).any() for x in old.inputs]

    def with_nan(*operands: Expr) -> Expr:
        y = builtin(*operands, name=old.name)
        for x in itertools.compress(operands, may_be_nan):
            y = select(x == x, y, x)
        return y

    return in_builtins(with_nan, *inputs)


def _long_sum(old: Operator, x: Term, given_axes: Term) -> Term | None:
    if not x.shape:
        return None
    axes = {axis % len(x.shape) for axis in given_axes.integers("axis")}
    lengths = [x.shape[axis] for axis in axes]
    if -1 not in lengths and math.prod(lengths) <= _LONGEST_SUM:
        return None
    sizes, total = list(x.sizes), x
    for is_summed, group in itertools.groupby(range(len(sizes)), axes.__contains__):
        if is_summed:
            run = list(group)
            start, end = run[0], run[-1] + 1
            parts = (sizes[:start], sizes[start:end], sizes[end:])
            total = _sum_in_blocks(total, *map(b.product, parts))
            sizes[start:end] = [1] * len(run)
    if old.name == "MEAN":
        count = b.term(b.product([x.sizes[axis] for axis in axes]), "int32").to("float32")
        total = in_builtins(_mean, total, count)
    kept = [size for axis, size in enumerate(sizes) if old.options.keepDims or axis not in axes]
    return total.reshape(*kept)


def _mean(total: Expr, count: Expr) -> Expr:
    """DIV may clamp an infinity or a NaN."""
    return select(count == 0, math.nan, select(is_finite(total), total / count, total))


def _sum_in_blocks(x: Term, before: Size, length: Size, after: Size) -> Term:
    """Pads the axis to equal blocks, with one zero or more. A RANGE's length is a quotient."""
    blocks = b.arange(length, -1, _BLOCK).sizes[0]
    block = b.arange(length, -1, blocks).sizes[0]
    extra = b.arange(blocks * block, length).sizes[0]
    x = b.pad(x.reshape(before, length, after), [(0, 0), (0, extra), (0, 0)])
    # At rank 4, the XNNPACK of 2.14 would take these sums and lose a NaN.
    for groups, count in ((before * blocks, block), (before, blocks)):
        x = b.reduce("SUM", x.reshape(groups, count, after), [1])
    return x


def _add_in_pairs(old: Operator, *inputs: Term) -> Term:
    """ADD_N clamps an infinity, and XNNPACK's ADD does not."""
    return functools.reduce(lambda total, x: total + x, inputs)


# Each takes the operator, and then its inputs.
_FLOAT_FORMS: dict[str, Callable[..., Term | None]] = {
    "REDUCE_MAX": _extreme,
    "REDUCE_MIN": _extreme,
    "ARG_MAX": _place_of_extreme,
    "ARG_MIN": _place_of_extreme,
    "RELU": _clamp,
    "RELU6": _clamp,
    "RELU_0_TO_1": _clamp,
    "RELU_N1_TO_1": _clamp,
    "MAXIMUM": _clamp,
    "MINIMUM": _clamp,
    "ADD_N": _add_in_pairs,
    "SUM": _long_sum,
    "MEAN": _long_sum,
}
