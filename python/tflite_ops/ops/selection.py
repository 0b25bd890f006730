"""TensorFlow 1's Select, in the types for which the stock converter has no builtin."""

from __future__ import annotations

from ..language import builder as b
from ..language.builder import Term
from .composite import composite
from .drawing import Arguments, Draw
from .strings.text_operators import select_strings


def _choices(d: Draw) -> Arguments:
    shape = d.shape(0, 4)
    condition = d.integers(0, 1, shape[: d.one_of(0, 1, 4)])
    return {"condition": condition, "t": d.values(shape), "e": d.values(shape)}


@composite(
    "Select",
    "chooses elements, rows or a whole tensor from one of two",
    draw=_choices,
    timed=lambda d, n: {"condition": d.integers(0, 1, [n]), "t": d.values([n]), "e": d.values([n])},
    types={"T": ("float64", "complex64", "complex128", "string")},
    whole=False,
)
def select(condition: Term, if_true: Term, if_false: Term) -> Term:
    sizes = if_true.sizes
    leading = sizes[: condition.rank] if condition.rank < 2 else sizes
    fit = b.all_of([b.same_sizes(sizes, if_false.sizes), b.same_sizes(condition.sizes, leading)])
    if_true = b.checked(if_true, fit, "its inputs' shapes do not fit each other")
    if condition.rank == 1 and if_true.rank > 1:
        condition = condition.reshape(*condition.sizes, *[1] * (if_true.rank - 1))
    choose = select_strings if if_true.dtype == "string" else b.where
    return choose(condition, if_true, if_false)
