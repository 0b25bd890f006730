"""A float model in which each tensor's rounding can be switched on.

Finding what a tensor costs then takes one run, and no call of the stock quantizer.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from ...model_file import Model, Operator, Subgraph, Tensor, constant, operator, schema
from .activations import WEIGHTED, rounding, steps_of
from .building import copied, entry_subgraphs
from .calibration import Range, Ranges
from .measuring import Judge, worst
from .weights import LAYERS, as_int8, is_dense_float, large_weights

_INPUT = "tflite_ops_switches"
# The integer kernels of these fix the scale of their output.
_FIXED_RANGES = {
    "SOFTMAX": Range(0, 1),
    "LOGISTIC": Range(0, 1),
    "TANH": Range(-1, 1),
    "L2_NORMALIZATION": Range(-1, 1),
    "LOG_SOFTMAX": Range(-16, 0),
}


def rounded_tensors(integer: Sequence[Operator], ranges: Ranges) -> list[Tensor]:
    """Those that would be float if their operators were. Large weights would be int8 even so."""
    found = []
    for each in integer:
        others = [
            *large_weights(each).values(),
            *(each.inputs[2:] if each.name in WEIGHTED else ()),
        ]
        found += [t for t in each.tensors if t in ranges or (is_dense_float(t) and t not in others)]
    return list(dict.fromkeys(found))


class Switches:
    def __init__(
        self, model: Model, integer: Sequence[Operator], ranges: Ranges, dtype: str, judge: Judge
    ) -> None:
        self._ranges, self._dtype, self._judge = ranges, dtype, judge
        self._tensors = rounded_tensors(integer, ranges)
        new = copied(model)
        twins = dict(zip(model.operators(), new.operators(), strict=True))
        for graph in entry_subgraphs(new):
            self._add_switches(graph, {twins[each] for each in integer})
        for signature in new.signatures.values():
            signature.inputs[_INPUT] = signature.subgraph.inputs[-1]
        self._runnable = judge.runnable(new)

    def error(self, rounded: Collection[Tensor], cases: Sequence[int]) -> float:
        is_on = np.array([each in rounded for each in self._tensors], np.float32)
        return worst(self._judge.errors(self._runnable, cases, **{_INPUT: is_on}))

    def _add_switches(self, graph: Subgraph, integer: Collection[Operator]) -> None:
        switches = {each: Tensor("switch", shape=()) for each in self._tensors}
        graph.inputs.append(Tensor(_INPUT, shape=(len(switches),)))
        options = schema.UnpackOptionsT(num=len(switches))
        steps = Subgraph(
            operators=[operator("UNPACK", graph.inputs[-1:], [*switches.values()], options)]
        )
        switched: dict[Tensor, Tensor] = {}

        def switch(x: Tensor, y: Tensor, error: Tensor, tensor: Tensor) -> None:
            switched[tensor] = y
            steps.operators.append(
                operator("ADD", [x, steps.add("MUL", switches[tensor], error)], [y])
            )

        for each in graph.operators:
            if each not in integer:
                steps.operators.append(each)
                continue
            for x in each.inputs:
                if x in switches and x not in switched:
                    switch(x, x.like(x.name), self._rounding_error(steps, x, x, each), x)
            each.inputs = [switched.get(x, x) for x in each.inputs]
            steps.operators.append(each)
            for position, y in enumerate(each.outputs):
                if y in switches:
                    x = each.outputs[position] = y.like(y.name)
                    switch(x, y, self._rounding_error(steps, x, y, each), y)
        graph.operators = steps.operators

    def _rounding_error(self, steps: Subgraph, x: Tensor, tensor: Tensor, user: Operator) -> Tensor:
        """Of `x`, which has the values of `tensor`."""
        if x.is_constant:
            values = x.array()
            if user.name in WEIGHTED and x is user.inputs[1]:
                stored = as_int8(x.name, values, LAYERS[user.name].scale_axis)
                assert stored.quantization
                return constant(stored.quantization.real(stored.array()) - values, "float32")
            scale = steps_of(Range.of(values), self._dtype).scale[0]
            return constant(np.rint(values / scale) * scale - values, "float32")
        seen = self._ranges[tensor]
        seen = seen if x is tensor else _FIXED_RANGES.get(user.name, seen)
        rounded = x.like(x.name)
        steps.operators += rounding(x, rounded, steps_of(seen, self._dtype), self._dtype)
        return steps.add("SUB", rounded, x)
