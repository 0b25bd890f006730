"""Puts in each composite op's place the operators that its function builds."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...inspection.operands import node_of
from ...language.terms import CannotLower, Term
from ...model_file import Model, ModelError, Operator, Tensor
from ...model_file.terms import inputs_of
from ...ops import composite, registry
from ...ops.composite import Composite
from ..compatibility.apply import runnable
from .writer import write


def expand_composites(model: Model, runtimes: Sequence[str]) -> None:
    """One that refuses its operands stays, for the final check to explain."""
    expand(model, runtimes, composite.find, is_resizable=False)


def expand(
    model: Model,
    runtimes: Sequence[str],
    find: Callable[[str], Composite | None],
    *,
    is_resizable: bool,
) -> dict[Operator, str]:
    """Returns the operators that were refused, each with the reason."""
    refused = {}

    def expanded(old: Operator, callers: tuple[Composite, ...] = ()) -> list[Operator]:
        record = find(old.name) if old.is_custom and not registry.is_own(old.name) else None
        if record is None or record in callers:
            return [old]
        try:
            results = record.build(node_of(old), inputs_of(old, is_resizable=is_resizable))
        except (CannotLower, ModelError) as reason:
            refused[old] = str(reason)
            return [old]
        for result, output in zip(results, old.outputs, strict=True):
            _learn_shape(output, result)
        fitted = (new for each in write(results, old.outputs) for new in _fitted(each, runtimes))
        return [new for each in fitted for new in expanded(each, (*callers, record))]

    for subgraph in model.subgraphs:
        before = list(subgraph.operators)
        subgraph.rewrite(expanded)
        if subgraph.operators != before:
            subgraph.drop_unused()
    return refused


def _learn_shape(output: Tensor, result: Term) -> None:
    """The stock converter knows little of what a custom op gives, and later ones may ask."""
    built = result.known_shape
    if output.shape is None:
        output.shape = built
    elif built is not None and len(built) == len(output.shape) and not result.is_resizable:
        output.shape = tuple(map(max, output.shape, built))


def _fitted(new: Operator, runtimes: Sequence[str]) -> list[Operator]:
    """Now, since the stock quantizer refuses a builtin of a type that it lacks.

    bfloat16 waits for the pass that may widen it throughout the model.
    """
    return [new] if any(x.dtype == "bfloat16" for x in new.tensors) else runnable(new, runtimes)
