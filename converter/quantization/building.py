"""Makes the quantized model of a plan, and leaves the float model as it is for the next plan."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...model_file import Model, Operator, Signature, Subgraph, Tensor
from .activations import integer_operators, quantize_operators, round_ends, without_islands
from .calibration import Ranges
from .running import Watched
from .weights import Weights, large_weights
from .widths import Plan

ACTIVATION_TYPES = {"int8": "int8", "int16x8": "int16"}


def entry_subgraphs(model: Model) -> list[Subgraph]:
    return list(dict.fromkeys(each.subgraph for each in model.signatures.values()))


def copied(model: Model) -> tuple[Model, dict[Any, Any]]:
    """It shares the tensors. Also gives the twin of each operator and subgraph."""
    twins: dict[Any, Any] = {}
    for graph in model.subgraphs:
        parts: list[Any] = [*graph.operators, graph]
        for old in parts:
            twins[old] = replace(old, inputs=list(old.inputs), outputs=list(old.outputs))
        twins[graph].operators = [twins[each] for each in graph.operators]
    graphs, named = [twins[each] for each in model.subgraphs], model.signatures.items()
    signatures = {k: Signature(twins[s.subgraph], {**s.inputs}, {**s.outputs}) for k, s in named}
    return replace(model, subgraphs=graphs, signatures=signatures), twins


@dataclass
class Builder:
    model: Model
    mode: str
    runtimes: Sequence[str]
    integer_only: bool
    integer_ends: Collection[Tensor]
    avoids_islands: bool = False
    weights: Weights = field(default_factory=Weights)

    @property
    def dtype(self) -> str:
        return ACTIVATION_TYPES[self.mode]

    def integer_operators(self, plan: Plan, ranges: Ranges) -> list[Operator]:
        found = []
        for graph in entry_subgraphs(self.model) if ranges else ():
            able = integer_operators(graph, ranges, plan, self.dtype, self.runtimes)
            if self.dtype == "int16" and not self.integer_only:
                # The stock quantizer would store an embedding table as int16.
                able = [o for o in able if not (o.name == "GATHER" and large_weights(o))]
            found += without_islands(graph, able, ranges) if self.avoids_islands else able
        return found

    def build(self, plan: Plan, ranges: Ranges, watched: Watched) -> Model:
        """The watched tensors are still there in the result, as float."""
        new, twins = copied(self.model)
        integer = {twins[each] for each in self.integer_operators(plan, ranges)}
        plan = {twins.get(part, part): width for part, width in plan.items()}
        for graph in entry_subgraphs(new) if ranges else ():
            keys = [key for key in watched if new.signatures[key].subgraph is graph]
            outputs = graph.outputs
            graph.outputs = [*outputs, *(tensor for key in keys for tensor in watched[key])]
            chosen = [each for each in graph.operators if each in integer]
            quantize_operators(graph, chosen, ranges, self.dtype, self.runtimes)
            round_ends(graph, () if self.integer_only else self.integer_ends, ranges, self.dtype)
            graph.outputs = outputs
        for graph in new.subgraphs:
            if self.mode == "float16":
                self.weights.store_as_float16(graph, plan)
            else:
                # In the integer modes, this shrinks the weights of the layers that stayed float.
                self.weights.store_as_int8(graph, plan)
        return new
