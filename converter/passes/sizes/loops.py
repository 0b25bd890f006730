"""Follows sizes into loops, and through the lists in which a loop keeps values for its gradient."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....model_file import Model, Operator, Subgraph, Tensor
from .formulas import Size
from .layers import LayerSizes
from .subgraph import MISMATCHES, fixed, name_of


class Facts(NamedTuple):
    """What is known of a tensor, or of every element of a list. None stands for nothing."""

    sizes: tuple[Size, ...] | None = None
    values: tuple[Size, ...] | None = None
    is_empty_list: bool = False

    def shared_with(self, other: Facts) -> Facts:
        if self.is_empty_list or other.is_empty_list:
            return other if self.is_empty_list else self
        if self.sizes is None or self.sizes != other.sizes:
            return Facts()
        return Facts(self.sizes, self.values if self.values == other.values else None)


def sizes_by_subgraph(model: Model) -> dict[Subgraph, LoopSizes]:
    calls = Counter(index for each in model.operators() for index in each.called_subgraphs)
    called_once = {index: model.subgraphs[index] for index, n in calls.items() if n == 1}
    loops = (each for each in model.operators() if each.name == "WHILE")
    bodies = {called_once.get(each.options.bodySubgraphIndex) for each in loops}
    found: dict[Subgraph, LoopSizes] = {}
    for subgraph in model.subgraphs:
        if subgraph not in bodies:
            LoopSizes(subgraph, called_once, found)
    return found


class LoopSizes(LayerSizes):
    """It puts itself in `found`, and there too the sizes that hold at every step of its loops."""

    def __init__(
        self,
        subgraph: Subgraph,
        bodies: dict[int, Subgraph],
        found: dict[Subgraph, LoopSizes],
        given: Sequence[Facts] = (),
    ) -> None:
        self._bodies, self._found, self._given = bodies, found, given
        self._lists: dict[Tensor, Facts] = {}
        super().__init__(subgraph)
        found[subgraph] = self

    def _start(self, subgraph: Subgraph) -> None:
        for tensor, facts in zip(subgraph.inputs, self._given, strict=False):
            self._learn(tensor, facts)

    def _facts(self, tensor: Tensor) -> Facts:
        if tensor.dtype == "variant":
            return self._lists.get(tensor, Facts())
        sizes = values = None
        with contextlib.suppress(*MISMATCHES):
            sizes = self.of(tensor)
            values = tuple(self.value(tensor).flat)
        return Facts(sizes, values)

    def _learn(self, tensor: Tensor, facts: Facts) -> None:
        if tensor.dtype == "variant":
            self._lists[tensor] = facts
        elif facts.sizes is not None:
            with contextlib.suppress(*MISMATCHES):
                self._learn_sizes(tensor, facts.sizes)
                if facts.values is not None:
                    shape = fixed(facts.sizes)
                    self._values[tensor] = np.array(facts.values, object).reshape(shape)

    def _follow(self, op: Operator) -> None:
        name = name_of(op)
        if name == "WHILE" and op.options.bodySubgraphIndex in self._bodies:
            results = self._after_loop(op)
        elif name == "EmptyTensorList":
            results = [Facts(is_empty_list=True)]
        elif name == "TensorListFromTensor":
            sizes = self._facts(op.inputs[0]).sizes
            results = [Facts(sizes and sizes[1:])]
        elif name == "TensorListPushBack" and op.inputs[1].dtype != "variant":
            results = [self._facts(op.inputs[0]).shared_with(self._facts(op.inputs[1]))]
        elif name in ("TensorListPopBack", "TensorListGetItem"):
            elements = self._facts(op.inputs[0])
            results = [elements] * len(op.outputs)
        else:
            return super()._follow(op)
        for tensor, facts in zip(op.outputs, results, strict=False):
            self._learn(tensor, facts)

    def _after_loop(self, loop: Operator) -> list[Facts]:
        """Assumes that each step keeps what holds at the start, and drops what it does not keep."""
        body = self._bodies[loop.options.bodySubgraphIndex]
        assumed, kept = None, list(map(self._facts, loop.inputs))
        while kept != assumed:
            assumed = kept
            step = LoopSizes(body, self._bodies, self._found, assumed)
            ends = zip(assumed, map(step._facts, body.outputs), strict=True)
            kept = [before.shared_with(after) for before, after in ends]
        return kept
