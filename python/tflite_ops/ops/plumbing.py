"""Ops that only pass values on, as graph builders leave them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..language import builder as b
from ..language.builder import CannotLower, Term
from .composite import composite
from .drawing import Arguments, Draw
from .record import at_least


@composite("GuaranteeConst", "its input", draw=lambda d: {"input": d.values(d.shape(0, 4))})
def guarantee_const(x: Term) -> Term:
    return x


def _slices(d: Draw) -> Arguments:
    count, shape = d.between(1, 4), d.between(1, 5, d.between(0, 3))
    return {"values": [d.values([1, *shape]) for _ in range(count)], "shape": [count, *shape]}


def _in_a_graph(tf: Any, values: Any, shape: Any) -> Any:
    """Eager TensorFlow has no kernel, since a pass over the graph replaces the op."""
    return tf.function(lambda: tf.raw_ops.ParallelConcat(values=values, shape=shape))()


@composite(
    "ParallelConcat",
    "joins tensors whose first axis has one element",
    draw=_slices,
    ranks={"values": at_least(1)},
    reference=_in_a_graph,
)
def parallel_concat(values: Sequence[Term], *, shape: Sequence[int] | None) -> Term:
    if not shape or shape[0] != len(values):
        raise CannotLower("its shape does not start with the number of its inputs")
    fit = b.all_of(b.same_sizes(each.sizes, [1, *shape[1:]]) for each in values)
    joined = b.stack([each.reshape(*shape[1:]) for each in values], 0)
    return b.checked(joined, fit, "an input is not one slice of its shape")
