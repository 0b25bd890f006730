"""Writes the back end's nodes as operators, with shapes that every stock kernel takes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from ....model_file import Operator, Tensor, constant, operator, schema
from ....model_file.graph import Shape
from ...ordering import dependencies_first
from .backend import Node

# Past this rank, the comparisons of 2.14 abort when they broadcast.
_MOST_DIMENSIONS = 4
# XNNPACK leaves a tensor of this rank to the runtime's own kernels.
_RANK_BEYOND_XNNPACK = 7
_VERSIONS = {"BROADCAST_TO": 2}


def emit(result: Node, inputs: Sequence[Tensor], output: Tensor) -> list[Operator]:
    """Operators that compute `result` into `output`, in the shape that `inputs` broadcast to."""
    return _Emitter(inputs, output).operators_for(result)


def broadcast(shapes: Sequence[Shape]) -> Shape:
    if None in shapes:
        return None
    columns = itertools.zip_longest(*((shape or ())[::-1] for shape in shapes), fillvalue=1)
    return tuple(max(set(sizes) - {1}, default=1) for sizes in columns)[::-1]


class _Emitter:
    def __init__(self, inputs: Sequence[Tensor], output: Tensor) -> None:
        self.inputs = [each for each in dict.fromkeys(inputs) if each.shape != ()] or [inputs[0]]
        self.output = output
        self.operators: list[Operator] = []

    def operators_for(self, result: Node) -> list[Operator]:
        nodes = dependencies_first([result], lambda node: node.operands)
        shape = broadcast([each.shape for each in self.inputs])
        is_flat = shape is None or len(shape) > _MOST_DIMENSIONS
        tensors: dict[Node, Tensor] = {}
        for node in nodes:
            if node.tensor:
                flattens = is_flat and node.tensor in self.inputs
                tensors[node] = self.flattened(node.tensor) if flattens else node.tensor
            elif node.value is not None:
                tensors[node] = constant(node.value, name=f"{self.output.name}/constant")
            else:
                tensors[node] = self.computed(node, [tensors[each] for each in node.operands])
        read = {node.tensor for node in nodes}
        if is_flat and not read.isdisjoint(self.inputs):
            self.add("RESHAPE", [tensors[result], self.full_shape])
        elif not (result.builtin and read.issuperset(self.inputs)):
            self.add("BROADCAST_TO", [tensors[result], self.full_shape])
        self.operators[-1].outputs = [self.output]
        return self.operators

    def add(self, name: str, inputs: Sequence[Tensor], options: Any = None, **like: Any) -> Tensor:
        result = inputs[0].like(f"{self.output.name}/{name.lower()}_{len(self.operators)}", **like)
        version = _VERSIONS.get(name, 1)
        self.operators.append(operator(name, inputs, [result], options, version=version))
        return result

    def computed(self, node: Node, operands: Sequence[Tensor]) -> Tensor:
        assert node.builtin
        if node.needs_libm:
            (x,) = operands
            values = self.add(node.builtin, [self.reshaped(x, _RANK_BEYOND_XNNPACK)])
            return self.add("RESHAPE", [values, self.shape_of(x)], shape=x.shape)
        shaped_by = operands[1:] if node.builtin == "GATHER" else operands
        shape = broadcast([each.shape for each in shaped_by])
        return self.add(node.builtin, operands, dtype=node.dtype.name, shape=shape)

    def reshaped(self, tensor: Tensor, rank: int) -> Tensor:
        shape = (*[1] * (rank - 1), -1)
        sizes = constant(shape, "int32", f"{self.output.name}/sizes")
        return self.add("RESHAPE", [tensor, sizes], shape=shape)

    def flattened(self, tensor: Tensor) -> Tensor:
        if len(self.inputs) > 1:
            tensor = self.add("BROADCAST_TO", [tensor, self.full_shape], shape=self.output.shape)
        return self.reshaped(tensor, 1)

    def shape_of(self, tensor: Tensor) -> Tensor:
        """Read at run time even if static, since callers may resize any input."""
        options = schema.ShapeOptionsT(outType=schema.TensorType.INT32)
        rank = -1 if tensor.shape is None else len(tensor.shape)
        return self.add("SHAPE", [tensor], options, dtype="int32", shape=(rank,))

    @cached_property
    def full_shape(self) -> Tensor:
        shape, *others = map(self.shape_of, self.inputs)
        for other in others:
            shape = self.add("BROADCAST_ARGS", [shape, other], shape=(-1,))
        return shape
