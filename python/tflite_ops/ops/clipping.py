"""ClipByValue, where the stock converter has not made it a minimum and a maximum."""

from __future__ import annotations

from ..language import builder as b
from ..language import dtypes as dt
from ..language.builder import Term
from .composite import composite
from .drawing import Arguments, Draw


def _clamped(x: Term, low: Term, high: Term) -> Term:
    """The lower bound wins where they cross. Each part of a complex number has its own bounds."""
    if "complex" in x.dtype:
        part = dt.BY_NAME[x.dtype].part
        parts = (
            _clamped(*(b.elementwise(name, each, dtype=part.name) for each in (x, low, high)))
            for name in ("REAL", "IMAG")
        )
        return b.elementwise("Complex", *parts, dtype=x.dtype)
    if x.dtype != "uint64":
        return b.maximum(b.minimum(x, high), low)
    # No runtime compares uint64, but adding 2^63 maps it to int64 in the same order.
    signed = (b.elementwise("BITCAST", each, dtype="int64") + -(2**63) for each in (x, low, high))
    return b.elementwise("BITCAST", _clamped(*signed) + -(2**63), dtype=x.dtype)


def _bounded(d: Draw) -> Arguments:
    shape = d.shape(0, 5)
    low, high = (d.values(d.one_of([], shape)) for _ in range(2))
    return {"t": d.values(shape), "clip_value_min": low, "clip_value_max": high}


@composite(
    "ClipByValue",
    "clamps between two scalars, or two tensors of its shape",
    draw=_bounded,
    timed=lambda d, n: {"t": d.values([n]), "clip_value_min": -1.0, "clip_value_max": 1.0},
    types={"T": (*dt.FLOATS, *dt.COMPLEX, *dt.INTEGERS)},
    whole=False,
)
def clip_by_value(x: Term, low: Term, high: Term) -> Term:
    bounds = [each for each in (low, high) if each.known_shape != ()]
    fit = b.all_of(b.same_sizes(each.sizes, x.sizes) for each in bounds)
    return b.checked(_clamped(x, low, high), fit, "a bound is neither a scalar nor of its shape")
