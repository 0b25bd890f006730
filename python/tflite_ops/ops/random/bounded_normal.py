"""Normal numbers between any bounds, by Robert's "Simulation of truncated normal variables", 1995.

All numbers come from one stream in turn. So each lane is one try, which gives up to four numbers,
or NaN for those that it rejects. Each step rounds as TensorFlow's does, since one other verdict
would shift every later number.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from ...language.dtypes import DType, float32, float64, uint64
from ...language.expr import Expr, constant, select, sqrt
from ...language.routine import Routine
from ...language.trace import branch
from .philox import STREAM
from .variates import (
    normal_doubles,
    rounded_at_each_step,
    shared_block,
    shared_exp,
    shared_log,
    unit_double,
    unit_float,
)

# With this many deviations on one side of the mean, a plain normal number passes often enough.
_WIDE = 1.3


def _rounded(function: Callable[[Expr], Expr], x: Expr) -> Expr:
    return function(x.to(float64)).to(x.dtype)


def _uniforms(dtype: DType, offset: Expr, *stream: Expr) -> list[Expr]:
    a, b, c, d = words = shared_block(offset, *stream)
    if dtype is float32:
        return list(map(unit_float, words))
    return [unit_double(a, b), unit_double(c, d)]


def _none(dtype: DType) -> tuple[Expr, ...]:
    return (constant(math.nan, dtype),) * (128 // dtype.bits)


def _from_normal(low: Expr, high: Expr, offset: Expr, *stream: Expr) -> tuple[Expr, ...]:
    a, b, c, d = shared_block(offset, *stream)
    tries: tuple[Expr, ...]
    if low.dtype is float32:
        tries = (*rounded_at_each_step(a, b), *rounded_at_each_step(c, d))
    else:
        tries = normal_doubles(a, b, c, d)
    return tuple(select((z >= low) & (z <= high), z, math.nan) for z in tries)


def _from_flat(low: Expr, high: Expr, offset: Expr, *stream: Expr) -> tuple[Expr, ...]:
    peak = select(low < 0, 0, low * low)
    tries = [u * (high - low) + low for u in _uniforms(low.dtype, offset, *stream)]
    return tuple(
        select(u <= _rounded(shared_exp, (peak - z * z) * 0.5), z, math.nan)
        for z, u in zip(tries, _uniforms(low.dtype, offset + 1, *stream), strict=True)
    )


def _from_exponential(low: Expr, high: Expr, offset: Expr, *stream: Expr) -> tuple[Expr, ...]:
    rate = (low + sqrt(low * low + 4)) * 0.5
    uniforms, kept = _uniforms(low.dtype, offset, *stream), []
    for u, v in zip(uniforms[::2], uniforms[1::2], strict=True):
        z = low - _rounded(shared_log, u) / rate
        x = select(low < rate, rate - z, low - rate)
        kept.append(select((v <= _rounded(shared_exp, -x * x * 0.5)) & (z < high), z, math.nan))
    return (*kept, *_none(low.dtype)[len(kept) :])


def bounded_normals(
    lane: Expr, mean: Expr, deviation: Expr, least: Expr, most: Expr, *stream: Expr
) -> tuple[Expr, ...]:
    """How many blocks a try takes, and its numbers."""
    is_mirrored = (least == -math.inf) | (most < mean)
    scale = select(is_mirrored, -deviation, deviation)
    low = (select(is_mirrored, most, least) - mean) / scale
    high = (select(is_mirrored, least, most) - mean) / scale
    root = sqrt(low * low + 4)
    narrow = 2 * _rounded(shared_exp, 0.5 + low * (low - root) * 0.25) / (low + root)
    is_wide = ((low < -_WIDE) & (high >= 0)) | ((high > _WIDE) & (low <= 0))
    is_flat = ~is_wide & (high - low < narrow)
    operands = (low, high, select(is_flat, lane + lane, lane), *stream)
    numbers = branch(is_wide, _from_normal, *operands, otherwise=_none(mean.dtype))
    numbers = branch(is_flat, _from_flat, *operands, otherwise=numbers)
    numbers = branch(~is_wide & ~is_flat, _from_exponential, *operands, otherwise=numbers)
    results = [(z * scale + mean).to(float64) for z in numbers]
    padding = [constant(math.nan, float64)] * (4 - len(results))
    return select(is_flat, constant(2, uint64), 1), *results, *padding


BOUNDED_NORMAL = tuple(
    Routine(bounded_normals, (uint64, *[dtype] * 4, *STREAM)) for dtype in (float32, float64)
)
