"""A float model in which each tensor's rounding can be switched on.

Finding what a tensor costs then takes one run, and no call of the stock quantizer.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...model_file import Model, Operator, Subgraph, Tensor, constant, operator, schema
from .activations import WEIGHTED, rounding, steps_of
from .building import Builder, copied, entry_subgraphs
from .calibration import Range, Ranges
from .weights import LAYERS, as_int8, is_dense_float, large_weights

SWITCHES = "tflite_ops_switches"
"""The input that has a 0 or 1 for each of the rounded tensors."""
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
        biases = each.inputs[2:] if each.name in WEIGHTED else []
        others = [*large_weights(each).values(), *biases]
        found += [t for t in each.tensors if t in ranges or (is_dense_float(t) and t not in others)]
    return list(dict.fromkeys(found))


def with_switches(builder: Builder, integer: Sequence[Operator], ranges: Ranges) -> Model:
    model, twins = copied(builder.model)
    chosen, tensors = {twins[each] for each in integer}, rounded_tensors(integer, ranges)
    for graph in entry_subgraphs(model):
        _add_switches(graph, chosen, tensors, ranges, builder.dtype)
    for signature in model.signatures.values():
        signature.inputs[SWITCHES] = signature.subgraph.inputs[-1]
    return model


def _add_switches(
    graph: Subgraph, integer: set[Operator], tensors: Sequence[Tensor], ranges: Ranges, dtype: str
) -> None:
    switches = {each: Tensor("switch", shape=()) for each in tensors}
    graph.inputs.append(Tensor(SWITCHES, shape=(len(switches),)))
    operators, options = graph.operators, schema.UnpackOptionsT(num=len(switches))
    graph.operators = [operator("UNPACK", graph.inputs[-1:], [*switches.values()], options)]
    switched: dict[Tensor, Tensor] = {}

    def switch(tensor: Tensor, x: Tensor, y: Tensor, user: Operator) -> None:
        """From `x`, which has the values of `tensor`, to `y`."""
        if x.is_constant:
            error = constant(_rounded(x, user, dtype) - x.array(), "float32")
        else:
            seen = ranges[tensor] if x is tensor else _FIXED_RANGES.get(user.name, ranges[tensor])
            graph.operators += rounding(x, rounded := x.like(x.name), steps_of(seen, dtype), dtype)
            error = graph.add("SUB", rounded, x)
        share = graph.add("MUL", switches[tensor], error)
        graph.operators.append(operator("ADD", [x, share], [switched.setdefault(tensor, y)]))

    for each in operators:
        for position, x in enumerate(each.inputs if each in integer else ()):
            if x in switches and x not in switched:
                switch(x, x, x.like(x.name), each)
            each.inputs[position] = switched.get(x, x)
        graph.operators.append(each)
        for position, y in enumerate(each.outputs if each in integer else ()):
            if y in switches:
                each.outputs[position] = y.like(y.name)
                switch(y, each.outputs[position], y, each)


def _rounded(x: Tensor, user: Operator, dtype: str) -> Any:
    if user.name in WEIGHTED and x is user.inputs[1]:
        stored = as_int8(x.name, x.array(), LAYERS[user.name].scale_axis)
        return stored.quantization and stored.quantization.real(stored.array())
    (scale,) = steps_of(Range.of(x.array()), dtype).scale
    return np.rint(x.array() / scale) * scale
