"""Makes each REVERSE_V2 take exactly one axis, the only case that every stock kernel gets right.

With several, tflite-runtime 2.14 silently reverses only the first, and LiteRT fails unless they are
neighbours. With none, both crash.
"""

from __future__ import annotations

import dataclasses

from ..model_file import Model, Operator, Tensor, constant, operator, schema
from .errors import ConversionError


def split_by_axis(model: Model) -> None:
    for subgraph in model.subgraphs:
        subgraph.rewrite(_by_axis)


def _by_axis(old: Operator) -> list[Operator] | None:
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
