"""The gradients of fake quantization, which pass straight through inside the range."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ...language import builder as b
from ...language.builder import CannotLower, Term
from ..composite import composite
from ..drawing import Arguments, Draw
from ..fake_quantization import (
    BITS,
    nudged,
    one_for_each,
    symmetric_call,
    with_fixed_range,
    with_range,
)
from ..record import at_least


def _with_gradient(forwards: Callable[[Draw], Arguments]) -> Callable[[Draw], Arguments]:
    def draw(d: Draw) -> Arguments:
        call = forwards(d)
        return call | {"gradients": d.values(call["inputs"].shape, around=3)}

    return draw


def _parts(dy: Term, x: Term, low: Term, high: Term) -> list[Term]:
    """The gradient where x is inside the range, below it and above it."""
    low = b.checked(low, b.have_one_shape(dy, x), "its gradient and its input differ in shape")
    return [dy * each.to(dy.dtype) for each in ((x >= low) & (x <= high), x < low, x > high)]


def _on_grid(dy: Term, x: Term, low: Term, high: Term, bits: int, is_narrow: bool) -> list[Term]:
    first, last, step = nudged(low, high, bits, is_narrow)
    return _parts(dy, x, first * step, last * step)


_gradient = partial(composite, summary="the gradient of that rounding", limits=BITS, roundings=16)


@_gradient("FakeQuantWithMinMaxArgsGradient", draw=_with_gradient(with_fixed_range))
def of_fixed_range(
    dy: Term, x: Term, *, min: float, max: float, num_bits: int, narrow_range: bool
) -> Term:
    if min >= max:
        raise CannotLower("its min is not below its max")
    low, high = b.constant(min, x.dtype), b.constant(max, x.dtype)
    return _on_grid(dy, x, low, high, num_bits, narrow_range)[0]


@_gradient(
    "FakeQuantWithMinMaxVarsGradient",
    draw=_with_gradient(with_range(is_per_channel=False)),
    ranks={"min": 0, "max": 0},
)
@_gradient(
    "FakeQuantWithMinMaxVarsPerChannelGradient",
    draw=_with_gradient(with_range(is_per_channel=True)),
    ranks={"inputs": at_least(1), "min": 1, "max": 1},
)
def of_given_range(
    dy: Term, x: Term, low: Term, high: Term, *, num_bits: int, narrow_range: bool
) -> list[Term]:
    """A range from 0 to 0 is not set yet, and passes the whole gradient on."""
    if low.rank:
        low, high = one_for_each(x, -1, low), one_for_each(x, -1, high)
    inside, *outside = _on_grid(dy, x, low, high, num_bits, narrow_range)
    is_set = b.not_equal(low, 0) | b.not_equal(high, 0)
    sums = (b.reduce("SUM", each, range(x.rank - low.rank)) for each in outside)
    return [b.where(is_set, inside, dy), *(b.where(is_set, each, 0) for each in sums)]


def _symmetric(d: Draw) -> Arguments:
    d.attributes |= {"signed_input": True}
    call = symmetric_call(d)
    del call["num_bits"], d.attributes["signed_input"]
    return call | {"gradients": d.values(call["input"].shape)}


@_gradient("QuantizeAndDequantizeV4Grad", draw=_symmetric, limits={})
def of_symmetric_range(dy: Term, x: Term, low: Term, high: Term, *, axis: int) -> list[Term]:
    """TensorFlow gives the ends no gradient."""
    if axis == -1 and (low.known_shape or high.known_shape):
        raise CannotLower("the ends of its one range are not scalars")
    ends = (each if axis == -1 else one_for_each(x, axis, each) for each in (low, high))
    zeros = b.full(low.sizes, 0, x.dtype)
    return [_parts(dy, x, *ends)[0], zeros, zeros]
