"""Writes the builtins that stand in for one operator.

Sizes are read at run time even if static, since callers may resize any input. The stock kernels of
SHAPE, GATHER, MUL, RANGE, RESHAPE, STRIDED_SLICE and CONCATENATION run in Prepare when they can.
Shapes made with those alone leave no tensor dynamic, which would turn XNNPACK off on 2.14.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ....model_file import Operator, Subgraph, Tensor, constant, operator, schema

_VERSIONS = {"BROADCAST_TO": 2}


class CannotLower(Exception):
    """No builtins have this operator's meaning."""


@dataclass(frozen=True, eq=False)
class Term:
    """A tensor of known rank, with arithmetic that adds operators."""

    builder: Builder
    tensor: Tensor

    @property
    def shape(self) -> tuple[int, ...]:
        if self.tensor.shape is None:
            raise CannotLower("the rank of an input is unknown")
        return self.tensor.shape

    @functools.cached_property
    def sizes(self) -> list[Size]:
        if self.tensor.is_constant or not self.shape:
            return list(self.shape)
        options = schema.ShapeOptionsT(outType=schema.TensorType.INT32)
        rank = len(self.shape)
        sizes = self.builder.add("SHAPE", [self], (rank,), options, "int32")
        return [sizes.take(axis) for axis in range(rank)]

    def reshape(self, *sizes: Size) -> Term:
        return self.builder.add("RESHAPE", [self, self.builder.vector(sizes)], sizes)

    def take(self, indices: Size, axis: int = 0) -> Term:
        picks = self.builder.term(indices, "int32")
        shape = (*self.shape[:axis], *picks.shape, *self.shape[axis + 1 :])
        return self.builder.add("GATHER", [self, picks], shape, schema.GatherOptionsT(axis=axis))

    def to(self, dtype: str) -> Term:
        if self.tensor.dtype == dtype:
            return self
        return self.builder.add("CAST", [self], self.shape, dtype=dtype)

    def __add__(self, other: Operand) -> Term:
        return self.builder.elementwise("ADD", self, other)

    def __sub__(self, other: Operand) -> Term:
        return self.builder.elementwise("SUB", self, other)

    def __rsub__(self, other: Operand) -> Term:
        return self.builder.elementwise("SUB", other, self)

    def __mul__(self, other: Operand) -> Term:
        return self.builder.elementwise("MUL", self, other)

    def __truediv__(self, other: Operand) -> Term:
        return self.builder.elementwise("DIV", self, other)

    def __floordiv__(self, other: Operand) -> Term:
        return self.builder.elementwise("FLOOR_DIV", self, other)

    def __mod__(self, other: Operand) -> Term:
        return self.builder.elementwise("FLOOR_MOD", self, other)

    def __ge__(self, other: Operand) -> Term:
        return self.builder.elementwise("GREATER_EQUAL", self, other, dtype="bool")

    def __le__(self, other: Operand) -> Term:
        return self.builder.elementwise("LESS_EQUAL", self, other, dtype="bool")

    def __lt__(self, other: Operand) -> Term:
        return self.builder.elementwise("LESS", self, other, dtype="bool")

    def __gt__(self, other: Operand) -> Term:
        return self.builder.elementwise("GREATER", self, other, dtype="bool")

    def __or__(self, other: Term) -> Term:
        return self.builder.elementwise("LOGICAL_OR", self, other)

    def __and__(self, other: Term) -> Term:
        return self.builder.elementwise("LOGICAL_AND", self, other)

    __radd__ = __add__
    __rmul__ = __mul__


Size: TypeAlias = int | Term
Operand: TypeAlias = float | Term


class Builder:
    def __init__(self, old: Operator) -> None:
        self.old = old
        self.inputs = [Term(self, tensor) for tensor in old.inputs]
        self.operators: list[Operator] = []

    def finish(self, result: Term) -> list[Operator]:
        """The operators, of which the last writes `result` to the old operator's output."""
        if not self.operators or self.operators[-1].outputs != [result.tensor]:
            result.reshape(*result.sizes)
        self.operators[-1].outputs = self.old.outputs
        return self.needed_operators()

    def needed_operators(self, *results: Term) -> list[Operator]:
        """Leaves out the sizes that were read and not used."""
        outputs = [each.tensor for each in results] or self.old.outputs
        steps = Subgraph(outputs=outputs, operators=self.operators)
        steps.drop_unused()
        return steps.operators

    def add(
        self,
        name: str,
        inputs: Sequence[Term],
        sizes: Sequence[Size],
        options: Any = None,
        dtype: str | None = None,
    ) -> Term:
        """The result has the first input's type unless told."""
        shape = tuple(size if isinstance(size, int) else -1 for size in sizes)
        label = f"{self.old.outputs[0].name}/{name.lower()}_{len(self.operators)}"
        result = Tensor(label, dtype or inputs[0].tensor.dtype, shape)
        tensors = [each.tensor for each in inputs]
        version = _VERSIONS.get(name, 1)
        self.operators.append(operator(name, tensors, [result], options, version=version))
        return Term(self, result)

    def term(self, value: Any, dtype: str) -> Term:
        if isinstance(value, Term):
            return value
        return Term(self, constant(value, dtype, f"{self.old.outputs[0].name}/constant"))

    def known(self, position: int, name: str) -> list[int]:
        """The values of a constant input."""
        if not self.old.inputs[position].is_constant:
            raise CannotLower(f"its {name} is not a constant")
        return [int(value) for value in self.old.inputs[position].array().flat]

    def elementwise(self, name: str, *operands: Operand, dtype: str | None = None) -> Term:
        """Numbers take the type of the last tensor, and so does the result unless told."""
        common = [each for each in operands if isinstance(each, Term)][-1].tensor.dtype
        terms = [self.term(each, common) for each in operands]
        rank = max(len(each.shape) for each in terms)
        columns = zip(
            *((1,) * (rank - len(each.shape)) + each.shape for each in terms), strict=True
        )
        shape = [max(set(sizes) - {1}, default=1) for sizes in columns]
        return self.add(name, terms, shape, dtype=dtype or common)

    def at_least(self, size: Size, least: int) -> Size:
        return (
            max(size, least) if isinstance(size, int) else self.elementwise("MAXIMUM", size, least)
        )

    def vector(self, sizes: Sequence[Size]) -> Term:
        if all(isinstance(size, int) for size in sizes):
            return self.term(sizes, "int32")
        pieces = [
            self.term([size], "int32") if isinstance(size, int) else size.reshape(1)
            for size in sizes
        ]
        return self.join(pieces, 0) if pieces[1:] else pieces[0]

    def product(self, sizes: Sequence[Size]) -> Size:
        return functools.reduce(lambda a, b: a * b, sizes) if sizes else 1

    def range(self, end: Size, start: Size = 0, step: Size = 1) -> Term:
        return self.add("RANGE", [self.term(each, "int32") for each in (start, end, step)], [-1])

    def full(self, sizes: Sequence[Size], value: float, dtype: str) -> Term:
        return self.add("FILL", [self.vector(sizes), self.term(value, dtype)], sizes, dtype=dtype)

    def join(self, pieces: Sequence[Term], axis: int) -> Term:
        lengths = [piece.shape[axis] for piece in pieces]
        shape = list(pieces[0].shape)
        shape[axis] = -1 if -1 in lengths else sum(lengths)
        return self.add("CONCATENATION", pieces, shape, schema.ConcatenationOptionsT(axis=axis))
