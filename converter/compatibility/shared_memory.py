"""Keeps 2.14 and tf.lite from overwriting a value that is still needed.

A view shares its input's memory, and some ops write over an input that nothing else reads. Those
runtimes count the readers of that input and of the memory's first owner, but not of the tensors in
between. One more reader of the input, a SHAPE that costs nothing, makes them write elsewhere.
"""

from __future__ import annotations

from collections import Counter

from ...model_file import Model, Operator, Subgraph, Tensor
from ...model_file.terms import term_of
from ..lowering.writer import write_before

_VIEWS = {"RESHAPE", "SQUEEZE", "EXPAND_DIMS", "BITCAST"}
_OVERWRITERS = {"ADD", "SUB", "MUL", "DIV", "SOFTMAX", "DYNAMIC_UPDATE_SLICE"}


def protect_shared_values(model: Model) -> None:
    """After any pass that drops unused operators."""
    for subgraph in model.subgraphs:
        _protect(subgraph)


def _protect(subgraph: Subgraph) -> None:
    readers = Counter([*subgraph.outputs, *(x for each in subgraph.operators for x in each.inputs)])
    makers = subgraph.producers()

    def is_at_risk(x: Tensor) -> bool:
        owner = x
        while readers[owner] == 1 and owner in makers and makers[owner].name in _VIEWS:
            owner = makers[owner].inputs[0]
        is_between = owner in makers and makers[owner].name in _VIEWS | _OVERWRITERS
        return owner is not x and readers[owner] > 1 and is_between

    def protected(old: Operator) -> list[Operator] | None:
        at_risk = list(filter(is_at_risk, old.inputs[:2])) if old.name in _OVERWRITERS else []
        shapes = [term_of(x).read_sizes() for x in at_risk]
        return write_before(old, {}, also=shapes) if shapes else None

    subgraph.rewrite(protected)
