"""Ops on the vectors along a tensor's last axis."""

from __future__ import annotations

from ..language import builder as b
from ..language.builder import Term
from .composite import at_least, composite
from .drawing import Arguments, Draw


def _triples(d: Draw) -> Arguments:
    shape = [*d.shape(0, 3), 3]
    return {"a": d.values(shape), "b": d.values(shape)}


@composite(
    "Cross",
    "the cross products of vectors of three",
    draw=_triples,
    timed=lambda d, n: {"a": d.values([n // 3, 3]), "b": d.values([n // 3, 3])},
    ranks={"a": at_least(1), "b": at_least(1)},
    roundings=4,
)
def cross(x: Term, y: Term) -> Term:
    y = b.checked(y, b.have_one_shape(x, y), "its inputs differ in shape")
    (x0, x1, x2), (y0, y1, y2) = b.unstack(x, 3, -1), b.unstack(y, 3, -1)
    return b.stack([x1 * y2 - x2 * y1, x2 * y0 - x0 * y2, x0 * y1 - x1 * y0], -1)
