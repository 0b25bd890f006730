"""Rewrites builtins whose stock kernels take less than the stock converter gives them."""

from __future__ import annotations

import dataclasses

import numpy as np

from ..model_file import Model, Operator, Subgraph, Tensor, constant, operator, schema
from .errors import ConversionError


def avoid_kernel_limits(model: Model) -> None:
    for subgraph in model.subgraphs:
        subgraph.rewrite(_reverse_by_axis)
        subgraph.rewrite(_segment_sum_with_gaps)


def _reverse_by_axis(old: Operator) -> list[Operator] | None:
    """Of several axes 2.14 reverses only the first, and LiteRT only neighbours. None is a crash."""
    if old.is_custom or old.name != "REVERSE_V2" or old.inputs[1].shape == (1,):
        return None
    (x, axes), (result,) = old.inputs, old.outputs
    if not axes.shape or axes.shape[0] < 0:
        raise ConversionError(
            f"REVERSE_V2 at {result.name!r} must have a fixed number of axes, since stock runtimes "
            "reverse only one at a time"
        )
    if axes.shape == (0,):
        shape = axes.like(f"{result.name}/shape", dtype="int32", shape=(len(x.shape or ()),))
        options = schema.ShapeOptionsT(outType=schema.TensorType.INT32)
        return [operator("SHAPE", [x], [shape], options), operator("RESHAPE", [x, shape], [result])]
    steps: list[Operator] = []

    def axis(position: int) -> Tensor:
        if axes.is_constant:
            return constant(axes.array()[[position]], "int32")
        picked = axes.like(f"{result.name}/axis_{position}", shape=(1,))
        steps.append(operator("GATHER", [axes, constant([position], "int32")], [picked]))
        return picked

    for position in range(axes.shape[0]):
        y = x.like(f"{result.name}/step_{position}", quantization=x.quantization)
        steps.append(dataclasses.replace(old, inputs=[x, axis(position)], outputs=[y]))
        x = y
    steps[-1].outputs = [result]
    return steps


def _segment_sum_with_gaps(old: Operator) -> list[Operator] | None:
    """SEGMENT_SUM fails where a segment is empty, and the unsorted one gives TensorFlow's zeros."""
    if old.is_custom or old.name != "SEGMENT_SUM":
        return None
    data, ids = old.inputs
    if ids.is_constant and (np.diff(ids.array(), prepend=-1) <= 1).all():
        return None
    steps, zero = Subgraph(), constant([0], "int32")
    ends = steps.add("ADD", constant(1, "int32"), ids)
    ends = steps.add(
        "CONCATENATION", zero, ends, options=schema.ConcatenationOptionsT(), shape=(-1,)
    )
    count = steps.add("REDUCE_MAX", ends, zero, options=schema.ReducerOptionsT(), shape=())
    return [*steps.operators, operator("UNSORTED_SEGMENT_SUM", [data, ids, count], old.outputs)]
