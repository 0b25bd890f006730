"""`+` and `where` on strings, which the elementwise kernels do not take."""

from __future__ import annotations

from functools import partial

from ...language import builder as b
from ...language.builder import Term
from ..composite import composite
from ..drawing import Arguments, Draw

_on_strings = partial(composite, types={"T": ("string",)}, whole=False)


def _shapes(d: Draw, count: int) -> list[list[int]]:
    shape = d.between(1, 3, d.between(0, 4)) + d.shape(0, 1)
    return [[d.one_of(n, n, 1) for n in shape[d.one_of(0, 0, 1, 5) :]] for _ in range(count)]


def _pair(d: Draw) -> Arguments:
    return dict(zip("xy", map(d.values, _shapes(d, 2)), strict=True))


def _choices(d: Draw) -> Arguments:
    condition, *values = _shapes(d, 3)
    return {
        "condition": d.integers(0, 1, condition),
        "t": d.values(values[0]),
        "e": d.values(values[1]),
    }


@_on_strings("Add", "joins the strings of two tensors, which broadcast", draw=_pair)
def add_strings(x: Term, y: Term) -> Term:
    both = b.Broadcast([x, y])
    # StringJoin itself spreads a scalar.
    parts = [both.full(each) if both.terms[1:] else each for each in (x, y)]
    return b.op("StringJoin", parts, both.shape)


@_on_strings("SelectV2", "chooses each string from one of two tensors", draw=_choices)
def select_strings(condition: Term, if_true: Term, if_false: Term) -> Term:
    """It chooses among their places in one vector of them all."""
    flat = [each.reshape(-1) for each in (if_true, if_false)]
    first, second = (each.sizes[0] for each in flat)
    places = b.where(
        condition,
        b.arange(first).reshape_like(if_true),
        b.arange(first + second, first).reshape_like(if_false),
    )
    return b.concatenate(flat, 0).take(places)
