"""The elementwise gradients on complex numbers, whose kernels are for real ones."""

from __future__ import annotations

from collections.abc import Callable

from ...language import builder as b
from ...language import dtypes as dt
from ...language.builder import Term
from ..composite import composite
from ..drawing import Arguments, Draw


def _pairs(d: Draw) -> Arguments:
    shape = d.shape(0, 3)
    return {"y": d.values(shape, around=3), "dy": d.values(shape)}


def _on_complex(name: str, slope: Callable[[Term], Term], *, has_pole: bool = False) -> None:
    @composite(
        name,
        "its kernel's formula, on complex numbers",
        draw=_pairs,
        types={"T": dt.COMPLEX},
        roundings=8,
    )
    def gradient(y: Term, dy: Term) -> Term:
        # Either may be empty, and then has nothing to check.
        fit = b.have_one_shape(y, dy)
        y, dy = (b.checked(x, fit, "its inputs differ in shape") for x in (y, dy))
        return b.where(b.equal(dy, 0), dy, slope(y) * dy) if has_pole else slope(y) * dy


def _conjugate(z: Term) -> Term:
    return b.elementwise("Conj", z)


# The callers of the first two have taken the conjugate already.
_on_complex("TanhGrad", lambda y: 1 - y * y)
_on_complex("SigmoidGrad", lambda y: y * (1 - y))
_on_complex("SqrtGrad", lambda y: 0.5 / _conjugate(y), has_pole=True)
_on_complex("RsqrtGrad", lambda y: _conjugate(y * y * y) * -0.5, has_pole=True)
_on_complex("ReciprocalGrad", lambda y: _conjugate(y * y) * -1, has_pole=True)
