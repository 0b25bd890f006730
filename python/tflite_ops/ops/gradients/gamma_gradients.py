"""Derivatives by the shape of a gamma distribution, for float32, from differences in float64."""

from __future__ import annotations

import math
from functools import partial

from ...language import builder as b
from ...language import dtypes as dt
from ...language.builder import Term
from ..composite import composite
from ..drawing import Arguments, Draw

# Of the distribution's width. Truncation and rounding then both stay under float32's epsilon.
_STEP = 2.0**-18
_LEAST_LOG_DENSITY = -650

_by_shape = partial(composite, types={"T": (dt.float32,)}, roundings=4, is_relative=True)


def _samples(d: Draw, *names: str) -> Arguments:
    shape = 2 ** d.random.uniform(-3, 6, d.shape(0, 3))
    return dict(zip(names, (shape, d.random.gamma(shape) + 1e-20), strict=True))


def _slope(a: Term, x: Term) -> Term:
    """Of P(a, x) in a, from whichever tail is smaller, since the other has lost its digits."""
    step = b.maximum(b.minimum(a, b.elementwise("SQRT", a)) * _STEP, a * 2.0**-50)
    ends = a - step, a + step
    p, q = ([b.elementwise(name, end, x) for end in ends] for name in ("Igamma", "Igammac"))
    return b.where(p[0] < 0.5, p[1] - p[0], q[0] - q[1]) / (ends[1] - ends[0])


@_by_shape("IgammaGradA", "the derivative of Igamma by a", draw=lambda d: _samples(d, "a", "x"))
def igamma_grad_a(a: Term, x: Term) -> Term:
    return b.where(b.equal(x, 0), 0, _slope(a.to("float64"), x.to("float64")).to(a.dtype))


def _is_no_sample(call: Arguments) -> str | None:
    shapes, samples = (call[name].astype(float) for name in ("alpha", "sample"))
    if shapes.shape == samples.shape:
        return None
    is_such = any(
        (a - 1) * math.log(x) - x - math.lgamma(a) < _LEAST_LOG_DENSITY
        for a in shapes.flat
        for x in samples.flat
    )
    return "a value that no sampler gives is an error" if is_such else None


@_by_shape(
    "RandomGammaGrad",
    "how a sample moves with its distribution's shape",
    draw=lambda d: _samples(d, "alpha", "sample"),
    differs=_is_no_sample,
)
def random_gamma_grad(alpha: Term, sample: Term) -> Term:
    """The sample keeps its quantile. A value whose density underflows is an error."""
    a, x = alpha.to("float64"), sample.to("float64")
    log_density = (a - 1) * b.elementwise("LOG", x) - x - b.elementwise("Lgamma", a)
    log_density = b.checked(log_density, ~((log_density < _LEAST_LOG_DENSITY) & (x > 0)), "")
    slope = _slope(a, x) / -b.elementwise("EXP", log_density)
    return b.where(b.equal(sample, 0), 0, slope.to(alpha.dtype))
