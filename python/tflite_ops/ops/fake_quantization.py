"""Fake quantization in plain arithmetic, on TensorFlow's grid, with ranges that may be computed.

The stock converter makes it a QUANTIZE and a DEQUANTIZE, whose grid it works out in its own way,
and adds more of them after a mean or a concatenation.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from ..language import builder as b
from ..language import dtypes as dt
from ..language.builder import CannotLower, Term
from .composite import composite
from .drawing import Arguments, Draw
from .record import at_least

BITS = {"num_bits": (2, 16)}
_MOST_BITS = 61


def _nearest(x: Term) -> Term:
    return b.elementwise("FLOOR", x + 0.5)


def nudged(low: Term, high: Term, num_bits: int, narrow_range: bool) -> tuple[Term, Term, Term]:
    """The ends in steps, moved so that zero is on one, and the step."""
    first, last = float(narrow_range), 2.0**num_bits - 1
    step = (high - low) / (last - first)
    zero = _nearest(b.minimum(b.maximum(first - low / _divisor(step), first), last))
    return first - zero, last - zero, step


def _divisor(step: Term) -> Term:
    """A range from 0 to 0 gives zeros."""
    return b.where(step > 0, step, 1)


def _on_grid(x: Term, low: Term, high: Term, num_bits: int, narrow_range: bool) -> Term:
    first, last, step = nudged(low, high, num_bits, narrow_range)
    low, high = first * step, last * step
    steps = (b.maximum(b.minimum(x, high), low) - low) * (1 / _divisor(step))
    # Adding whole steps, and not `low`, keeps zero exact.
    return (_nearest(steps) + first) * step


def _ranges(d: Draw, shape: list[int]) -> tuple[object, object]:
    low = d.random.uniform(-2, 0.5, shape)
    return low, low + d.random.uniform(0.5, 3, shape)


def with_range(is_per_channel: bool) -> Callable[[Draw], Arguments]:
    def draw(d: Draw) -> Arguments:
        shape = d.shape(1, 4)
        low, high = _ranges(d, shape[-1:] * is_per_channel)
        return {"inputs": d.values(shape), "min": low, "max": high, "num_bits": d.between(2, 8)}

    return draw


def with_fixed_range(d: Draw) -> Arguments:
    call = with_range(is_per_channel=False)(d)
    return call | {"min": float(call["min"]), "max": float(call["max"])}


@composite(
    "FakeQuantWithMinMaxArgs",
    "rounds to a grid with a fixed range",
    draw=with_fixed_range,
    limits=BITS,
    roundings=4,
)
def with_min_max_args(
    x: Term, *, min: float, max: float, num_bits: int, narrow_range: bool
) -> Term:
    if min >= max:
        raise CannotLower("its min is not below its max")
    return _on_grid(x, b.constant(min, x.dtype), b.constant(max, x.dtype), num_bits, narrow_range)


@composite(
    "FakeQuantWithMinMaxVars",
    "rounds to a grid with a given range",
    draw=with_range(is_per_channel=False),
    timed=lambda d, n: {"inputs": d.values([n]), "min": -1.0, "max": 2.0},
    ranks={"min": 0, "max": 0},
    limits=BITS,
    roundings=4,
)
def with_min_max(x: Term, low: Term, high: Term, *, num_bits: int, narrow_range: bool) -> Term:
    return _on_grid(x, low, high, num_bits, narrow_range)


@composite(
    "FakeQuantWithMinMaxVarsPerChannel",
    "rounds to a grid with a range for each channel",
    draw=with_range(is_per_channel=True),
    timed=lambda d, n: {"inputs": d.values([n // 32, 32]), "min": [-1.0] * 32, "max": [2.0] * 32},
    ranks={"inputs": at_least(1), "min": 1, "max": 1},
    limits=BITS,
    roundings=4,
)
def per_channel(x: Term, low: Term, high: Term, *, num_bits: int, narrow_range: bool) -> Term:
    return _on_grid(x, one_for_each(x, -1, low), one_for_each(x, -1, high), num_bits, narrow_range)


def one_for_each(x: Term, axis: int, ends: Term) -> Term:
    """Those of the ranges along that axis of `x`, shaped to broadcast."""
    fits = b.same_sizes(ends.sizes, [x.sizes[x.axis(axis)]])
    ends = b.checked(ends, fits, "it does not have one range for each channel")
    return ends.reshape(*ends.sizes, *[1] * (x.rank - 1 - x.axis(axis)))


def symmetric_call(d: Draw) -> Arguments:
    shape = [size or 1 for size in d.shape(1, 4)]
    axis = d.one_of(-1, d.between(0, len(shape) - 1))

    def odd(low: int, high: int, shape: list[int]) -> object:
        """No ratio of odd numbers falls halfway between two steps, where precision would decide."""
        return (2 * d.integers(low, high, shape) + 1) / 32

    channels = [] if axis == -1 else [shape[axis]]
    ends = {"input_min": odd(-40, 3, channels), "input_max": odd(4, 40, channels)}
    x = odd(-60 if d["signed_input"] or d["range_given"] else 0, 60, shape)
    return {"input": x, **ends, "num_bits": d.between(2, 8), "axis": axis}


def _has_given_channel_ranges(call: Arguments) -> str | None:
    is_refused = call["range_given"] and call["axis"] != -1
    return "TensorFlow's CPU kernel takes those only in version 3" if is_refused else None


_symmetric_grid = functools.partial(composite, draw=symmetric_call, roundings=4)
_with_bits_as_attribute = functools.partial(
    _symmetric_grid, limits={"num_bits": (1, _MOST_BITS)}, differs=_has_given_channel_ranges
)


@_with_bits_as_attribute("QuantizeAndDequantizeV2", "rounds to a symmetric grid")
@_with_bits_as_attribute("QuantizeAndDequantizeV4", "rounds to a symmetric grid")
def quantize_and_dequantize(
    x: Term,
    low: Term,
    high: Term,
    *,
    signed_input: bool,
    num_bits: int,
    range_given: bool,
    round_mode: str,
    narrow_range: bool,
    axis: int,
) -> Term:
    last = 2.0 ** (num_bits - signed_input) - 1
    first = -last - (not narrow_range) if signed_input else 0.0
    if not range_given:
        channels = x.reshape(1, -1) if axis == -1 else x
        others = {*range(channels.rank)} - {0 if axis == -1 else x.axis(axis)}
        low, high = (b.reduce(name, channels, others) for name in ("REDUCE_MIN", "REDUCE_MAX"))
    if axis != -1:
        low, high = one_for_each(x, axis, low), one_for_each(x, axis, high)
    elif range_given and (low.known_shape or high.known_shape):
        raise CannotLower("the ends of its one range are not scalars")
    else:
        low, high = low.reshape(), high.reshape()
    largest = dt.BY_NAME[x.dtype].largest
    by_low = b.where(first * low > 0, first / low, largest)
    by_high = b.where(last * high > 0, last / high, largest)
    is_by_low = by_low < by_high
    step = b.where(is_by_low, low / (first or 1), high / last)
    if range_given:
        low, high = b.where(is_by_low, low, first * step), b.where(is_by_low, last * step, high)
        x = b.maximum(b.minimum(x, high), low)
    steps = x * b.minimum(by_low, by_high)
    return (_nearest(steps) if round_mode == "HALF_UP" else b.elementwise("ROUND", steps)) * step


@_symmetric_grid(
    "QuantizeAndDequantizeV3",
    "rounds to a symmetric grid, whose bits are an input",
    ranks={"input": at_least(1), "num_bits": 0},
)
def with_bits_as_input(
    x: Term,
    low: Term,
    high: Term,
    num_bits: Term,
    *,
    signed_input: bool,
    range_given: bool,
    narrow_range: bool,
    axis: int,
) -> Term:
    (bits,) = num_bits.integers("num_bits")
    if not 0 < bits <= _MOST_BITS:
        raise CannotLower(f"its num_bits is not from 1 to {_MOST_BITS}")
    return quantize_and_dequantize(
        x,
        low,
        high,
        signed_input=signed_input,
        num_bits=bits,
        range_given=range_given,
        round_mode="HALF_TO_EVEN",
        narrow_range=narrow_range,
        axis=axis,
    )
