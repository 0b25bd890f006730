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
    x = b.checked(x, b.equal(x.sizes[-1], 3), "its last axis does not have 3 elements")
    # With the components first, each step works on long rows.
    u, v = (b.transpose(each, range(-1, x.rank - 1)) for each in (x, y))
    turn = [1, 2, 0]
    return b.transpose((u * v.take(turn) - u.take(turn) * v).take(turn), [*range(1, x.rank), 0])
