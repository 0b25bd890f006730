"""The gradient of a sum or a mean repeats a small tensor, which arithmetic can do as it reads."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from ....model_file import Operator, Tensor
from ..sizes.formulas import Size
from ..sizes.subgraph import Sizes, broadcast, kind, require

_ARITHMETIC = ("ADD", "SUB", "MUL", "DIV", "NEG")
# Every runtime broadcasts this many.
_MOST_AXES = 4


class Delayer:
    """Moves each BROADCAST_TO past the arithmetic that reads it, until none is needed."""

    def __init__(self) -> None:
        self._repeats: dict[Tensor, Operator] = {}
        self._small: dict[Tensor, Sequence[Size]] = {}

    def __call__(self, op: Operator, sizes: Sizes) -> list[Operator] | None:
        (result,), whole = op.outputs, [*sizes.of(op.outputs[0])]
        require(len(whole) <= _MOST_AXES)
        if kind(op) == "BROADCAST_TO":
            require(broadcast([sizes.of(op.inputs[0]), whole]) == whole)
            self._repeats[result] = op
            return None
        full = [x for x in op.inputs if x in self._repeats and [*sizes.of(x)] == whole]
        require(kind(op) in _ARITHMETIC and full)
        inputs = [self._repeats[x].inputs[0] if x in self._repeats else x for x in op.inputs]
        least = broadcast([self._small[x] if x in self._small else sizes.of(x) for x in inputs])
        if least == whole:
            return [dataclasses.replace(op, inputs=inputs)]
        require(broadcast([least, whole]) == whole)
        shape = tuple(n if isinstance(n, int) else -1 for n in least)
        small, first = result.like(f"{result.name}/small", shape=shape), self._repeats[full[0]]
        repeat = dataclasses.replace(first, inputs=[small, first.inputs[1]], outputs=[result])
        self._small[small], self._repeats[result] = least, repeat
        return [dataclasses.replace(op, inputs=inputs, outputs=[small]), repeat]
