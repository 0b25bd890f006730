"""Uniform and normal numbers from Philox's words."""

from __future__ import annotations

import math

from ...language.dtypes import float32, float64, int32, uint32, uint64
from ...language.expr import Expr, constant, select, sqrt
from ...language.primitives import at_least, exact_fma, round_product
from ...language.routine import Routine
from ...language.trace import cold, loop, shared
from ..elementwise.angle_reduction import subtract_pi_times
from ..elementwise.exponential import exp_anywhere
from ..elementwise.logarithmic import log_anywhere, log_normal
from ..elementwise.trigonometric import sincos_reduced
from .philox import BLOCKS, STREAM, block

MOST_TRIES = 1000
"""Every rejection sampler here accepts a fifth of its tries or more, if it can accept any."""
_LEAST_UNIFORM = 1e-7
_TRUNCATION = 2
# More than our float32 normal numbers differ from TensorFlow's, at the truncation.
_DOUBT = 4e-6

shared_block = shared(block)
shared_exp = shared(exp_anywhere)
shared_log = shared(log_anywhere)


def unit_float(word: Expr) -> Expr:
    """In [0, 1), from the low 23 bits."""
    return ((word & 0x7FFFFF) | float32.bit_pattern(1)).view(float32) - 1


def unit_half(word: Expr, mask: Expr, step: Expr) -> Expr:
    """Likewise from fewer bits, as a float32 that a half type holds exactly."""
    return (word & mask).view(int32).to(float32) * step


def unit_of_pair(words: Expr) -> Expr:
    """Likewise a float64, from two words in a uint64. The first has the high 20 of its 52 bits."""
    fraction = ((words << 32) | (words >> 32)) & ((1 << float64.mantissa_bits) - 1)
    return (fraction | float64.bit_pattern(1)).view(float64) - 1


def unit_double(first: Expr, second: Expr) -> Expr:
    return unit_of_pair(first.to(uint64) | (second.to(uint64) << 32))


def _on_circle(radius: Expr, angle: Expr) -> tuple[Expr, Expr]:
    n, k = round_product(angle, 2 / math.pi)
    sine, cosine = sincos_reduced(subtract_pi_times(angle, n, unit=0.5), k)
    return sine * radius, cosine * radius


_shared_on_circle = shared(_on_circle)


def _angle(word: Expr) -> Expr:
    """Rounded once, as TensorFlow's is. Near a zero of the sine, another rounding would show."""
    turns, high = unit_float(word), float32.nearest(math.tau)
    return exact_fma(turns, high, turns * (math.tau - high))


def normal_floats(first: Expr, second: Expr) -> tuple[Expr, Expr]:
    """Box and Muller's pair."""
    radius = sqrt(-2 * log_normal(at_least(unit_float(first), _LEAST_UNIFORM)))
    return _on_circle(radius, _angle(second))


def normal_doubles(a: Expr, b: Expr, c: Expr, d: Expr) -> tuple[Expr, Expr]:
    radius = sqrt(-2 * shared_log(at_least(unit_double(a, b), _LEAST_UNIFORM)))
    return _shared_on_circle(radius, unit_double(c, d) * math.tau)


@shared
def rounded_at_each_step(first: Expr, second: Expr) -> tuple[Expr, Expr]:
    """`normal_floats` with each function rounded correctly, as TensorFlow's nearly always are."""
    logarithm = shared_log(at_least(unit_float(first), _LEAST_UNIFORM).to(float64))
    radius = sqrt(-2 * logarithm.to(float32))
    sine, cosine = _shared_on_circle(constant(1, float64), _angle(second).to(float64))
    return sine.to(float32) * radius, cosine.to(float32) * radius


@shared
def _pair_to_truncate(first: Expr, second: Expr) -> tuple[Expr, Expr]:
    """One number on the wrong side of the truncation would shift those that follow it."""
    pair = normal_floats(first, second)
    near = [abs(abs(x) - _TRUNCATION) < _DOUBT for x in pair]
    return cold(near[0] | near[1], rounded_at_each_step, first, second, otherwise=pair)


def _keep_small(kept: list[Expr], candidates: tuple[Expr, ...]) -> list[Expr]:
    """A queue that starts as NaN, and is full when its head is a number."""
    for x in candidates:
        is_taken = (abs(x) < _TRUNCATION) & (kept[0] != kept[0])
        kept = [select(is_taken, new, old) for old, new in zip(kept, [*kept[1:], x], strict=True)]
    return kept


def _truncating_step(offset: Expr, *rest: Expr) -> tuple[Expr, ...]:
    *kept, low, high, key = rest
    a, b, c, d = shared_block(offset, low, high, key)
    if kept[0].dtype is float32:
        kept = _keep_small(kept, (*_pair_to_truncate(a, b), *_pair_to_truncate(c, d)))
    else:
        kept = _keep_small(kept, normal_doubles(a, b, c, d))
    return kept[0] != kept[0], offset + 1, *kept


def truncated_floats(offset: Expr, *stream: Expr) -> tuple[Expr, ...]:
    """The first four normal numbers from `offset` on that are within two deviations."""
    empty = [constant(math.nan, float32)] * 4
    return loop(_truncating_step, (offset, *empty), *stream, limit=MOST_TRIES)[1:]


def truncated_doubles(offset: Expr, *stream: Expr) -> tuple[Expr, ...]:
    """Likewise, the first two."""
    empty = [constant(math.nan, float64)] * 2
    return loop(_truncating_step, (offset, *empty), *stream, limit=MOST_TRIES)[1:]


UNIFORM = (*BLOCKS, Routine(unit_float, (uint32,)), Routine(unit_of_pair, (uint64,)))
"""What `kernels/random/philox.h` calls."""
NORMAL = (Routine(normal_floats, (uint32,) * 2), Routine(normal_doubles, (uint32,) * 4))
FILLS = (
    *UNIFORM,
    *NORMAL,
    Routine(unit_half, (uint32, uint32, float32)),
    Routine(truncated_floats, (uint64, *STREAM)),
    Routine(truncated_doubles, (uint64, *STREAM)),
)
