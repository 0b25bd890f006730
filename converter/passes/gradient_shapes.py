"""Settles at conversion what a gradient works out about shapes at run time.

With a dynamic batch, TensorFlow cannot tell whether two operands broadcast. So it sums each
gradient over axes that BroadcastGradientArgs finds, which are mostly none, and reshapes it. That
costs two copies, and cuts both XNNPACK's graph and our fused groups.
"""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Sequence

from ...model_file import Model, Operator, Subgraph, Tensor, constant
from .loop_values import drop_unused_loop_values
from .sizes.formulas import Size
from .sizes.loops import sizes_by_subgraph
from .sizes.subgraph import MISMATCHES, Sizes, require

_AXES = "BroadcastGradientArgs"


def settle_gradient_shapes(model: Model) -> None:
    # A sum that is settled shows the sizes of what follows it.
    while any(each.name.endswith(_AXES) for each in model.operators()):
        found = sizes_by_subgraph(model).items()
        if not sum(_Settler(subgraph, sizes).run() for subgraph, sizes in found):
            break
        drop_unused_loop_values(model)


def _summed_axes(own: Sequence[Size], other: Sequence[Size]) -> list[int]:
    """Of the gradient of `own` in an op that broadcasts it with `other`."""
    rank = max(len(own), len(other))
    padded: list[list[Size]] = [[*[1] * (rank - len(x)), *x] for x in (own, other)]
    pairs = list(zip(*padded, strict=True))
    require(all(isinstance(x, int) or y in (x, 1) for x, y in pairs))
    return [axis for axis, (x, y) in enumerate(pairs) if x == 1 and y != 1]


class _Settler:
    def __init__(self, subgraph: Subgraph, sizes: Sizes) -> None:
        self._subgraph, self._sizes = subgraph, sizes
        self._same: dict[Tensor, Tensor] = {}
        self._sums: dict[Tensor, tuple[Size, ...]] = {}
        """The sizes of the sums that were settled."""

    def run(self) -> bool:
        """Whether it changed anything."""
        before = list(self._subgraph.operators)
        self._subgraph.rewrite(self._settled)
        self._subgraph.redirect(self._same)
        return self._subgraph.operators != before

    def _settled(self, old: Operator) -> list[Operator] | None:
        with contextlib.suppress(*MISMATCHES):
            if old.name == "SUM":
                return self._sum(old)
            if old.name in ("RESHAPE", "BROADCAST_TO"):
                return self._reshape(old)
            return self._fold(old)
        return None

    def _sum(self, old: Operator) -> list[Operator]:
        (x, given), (result,) = old.inputs, old.outputs
        finder = self._sizes.maker(given, _AXES)
        side = finder.outputs.index(given)
        own, other = (tuple(self._sizes.value(finder.inputs[k]).flat) for k in (side, 1 - side))
        axes, rank = _summed_axes(own, other), max(len(own), len(other))
        require(old.options.keepDims and (x.shape is None or len(x.shape) == rank))
        self._sums[result] = (1,) * (rank - len(own)) + own
        if not axes:
            return self._leave_out(old)
        return [
            dataclasses.replace(old, inputs=[x, constant(axes, "int32", f"{result.name}/axes")])
        ]

    def _reshape(self, old: Operator) -> list[Operator]:
        (x, given), (result,) = old.inputs, old.outputs
        have, wanted = self._sums.get(x) or self._sizes.of(x), self._sizes.of(result)
        if have == wanted and result not in self._subgraph.outputs:
            return self._leave_out(old)
        # XNNPACK takes only a constant shape.
        shape = [size if isinstance(size, int) else -1 for size in wanted]
        require(old.name == "RESHAPE" and not given.is_constant and 0 not in shape)
        require(shape.count(-1) < 2 and math.prod(have) == math.prod(wanted) and shape)
        return [dataclasses.replace(old, inputs=[x, constant(shape, "int32", given.name)])]

    def _fold(self, old: Operator) -> list[Operator]:
        """Such as the count that the gradient of a mean divides by."""
        (result,) = old.outputs
        values = self._sizes.integers(result)
        require(values and not old.may_have_effects and result not in self._subgraph.outputs)
        folded = constant(self._sizes.value(result).tolist(), result.dtype)
        result.data, result.shape = folded.data, folded.shape
        return []

    def _leave_out(self, old: Operator) -> list[Operator]:
        x, result = self._same.get(old.inputs[0], old.inputs[0]), old.outputs[0]
        require(result not in self._subgraph.outputs)
        self._same[result] = x
        return []
