"""Builtins that our delegate puts right at run time, written so that they need no help."""

from __future__ import annotations

import copy
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from ....language.expr import Expr, select
from ....language.primitives import is_finite
from ....model_file import Operator, constant, schema
from ..structural.builder import Builder, CannotLower, Size, Term
from .elementwise import lower_function
from .emit import broadcast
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
    b = Builder(old)
    try:
        result = form(b)
    except CannotLower:
        return None
    return None if result is None else b.finish(result)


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


def _elementwise(b: Builder, body: Callable[..., Expr], x: Term, *others: Term) -> Term:
    shape = broadcast([each.tensor.shape for each in (x, *others)])
    result = x.tensor.like(f"{b.old.outputs[0].name}/step_{len(b.operators)}", shape=shape)
    b.operators += lower_function(body, x.tensor, result, *(each.tensor for each in others))
    return Term(b, result)


def _like_the_old(b: Builder, name: str, x: Term) -> Term:
    """A reduction of `x` over the same axes."""
    old = b.old
    result = old.outputs[0].like(f"{old.outputs[0].name}/{name.lower()}_{len(b.operators)}")
    inputs, options = [x.tensor, *old.inputs[1:]], copy.copy(old.options)
    b.operators.append(Operator(name, False, inputs, [result], options))
    return Term(b, result)


def _extreme(b: Builder) -> Term:
    """The stock kernels pass over a NaN, and give the largest finite number for no elements."""
    x, sign = b.inputs[0], 1 if b.old.name == "REDUCE_MAX" else -1

    def mended(extreme: Expr, magnitude: Expr) -> Expr:
        is_of_nothing = (magnitude == 0) & (abs(extreme) > 1)
        extreme = select(is_of_nothing, -sign * math.inf, extreme)
        # XNNPACK may give -inf for a sum with a NaN.
        return select(magnitude >= 0, extreme, math.nan)

    magnitude = _like_the_old(b, "SUM", _elementwise(b, abs, x))
    return _elementwise(b, mended, _like_the_old(b, b.old.name, x), magnitude)


def _place_of_extreme(b: Builder) -> Term:
    """TensorFlow never picks a NaN over a number."""
    worst = -math.inf if b.old.name == "ARG_MAX" else math.inf
    numbers = _elementwise(b, lambda x: select(x == x, x, worst), b.inputs[0])
    return _like_the_old(b, b.old.name, numbers)


def _clamp(b: Builder) -> Term:
    """The builtin, and then any NaN. Our ops' definitions would take several slow SELECTs."""
    may_be_nan = [not x.is_constant or np.isnan(x.array()).any() for x in b.old.inputs]

    def with_nan(*operands: Expr) -> Expr:
        y = builtin(*operands, name=b.old.name)
        for x in itertools.compress(operands, may_be_nan):
            y = select(x == x, y, x)
        return y

    return _elementwise(b, with_nan, *b.inputs)


def _long_sum(b: Builder) -> Term | None:
    x = b.inputs[0]
    if not x.shape:
        return None
    axes = {axis % len(x.shape) for axis in b.known(1, "axis")}
    lengths = [x.shape[axis] for axis in axes]
    if -1 not in lengths and math.prod(lengths) <= _LONGEST_SUM:
        return None
    sizes, total = list(x.sizes), x
    for is_summed, group in itertools.groupby(range(len(sizes)), axes.__contains__):
        if is_summed:
            run = list(group)
            start, end = run[0], run[-1] + 1
            parts = (sizes[:start], sizes[start:end], sizes[end:])
            total = _sum_in_blocks(b, total, *map(b.product, parts))
            sizes[start:end] = [1] * len(run)
    if b.old.name == "MEAN":
        count = b.term(b.product([x.sizes[axis] for axis in axes]), "int32").to("float32")
        total = _elementwise(b, _mean, total, count)
    kept = [size for axis, size in enumerate(sizes) if b.old.options.keepDims or axis not in axes]
    return total.reshape(*kept)


def _mean(total: Expr, count: Expr) -> Expr:
    """DIV may clamp an infinity or a NaN."""
    return select(count == 0, math.nan, select(is_finite(total), total / count, total))


def _sum_in_blocks(b: Builder, x: Term, before: Size, length: Size, after: Size) -> Term:
    """Pads the axis to equal blocks, with one zero or more. A RANGE's length is a quotient."""
    blocks = b.range(length, -1, _BLOCK).sizes[0]
    block = b.range(length, -1, blocks).sizes[0]
    extra = b.range(blocks * block, length).sizes[0]
    amounts = b.vector([0, 0, 0, extra, 0, 0]).reshape(3, 2)
    x = b.add("PAD", [x.reshape(before, length, after), amounts], [-1] * 3)
    # At rank 4, the XNNPACK of 2.14 would take these sums and lose a NaN.
    for groups, count in ((before * blocks, block), (before, blocks)):
        operands = [x.reshape(groups, count, after), b.term([1], "int32")]
        x = b.add("SUM", operands, [-1, -1], schema.ReducerOptionsT())
    return x


def _add_in_pairs(b: Builder) -> Term:
    """ADD_N clamps an infinity, and XNNPACK's ADD does not."""
    return functools.reduce(lambda total, x: total + x, b.inputs)


_FLOAT_FORMS: dict[str, Callable[[Builder], Term | None]] = {
    "REDUCE_MAX": _extreme,
    "REDUCE_MIN": _extreme,
    "ARG_MAX": _place_of_extreme,
    "ARG_MIN": _place_of_extreme,
    **dict.fromkeys(("RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "MAXIMUM", "MINIMUM"), _clamp),
    "ADD_N": _add_in_pairs,
    "SUM": _long_sum,
    "MEAN": _long_sum,
}
