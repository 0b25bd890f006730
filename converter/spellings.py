"""Finds functions that a graph spells out in several ops, so that each becomes one.

Each spelling has the form outer(x, f(inner(x))), with polynomials outer and inner. Comparing
polynomials makes the order and grouping of the arithmetic irrelevant.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from .uses import Attributes

Value = TypeVar("Value", bound=Hashable)
Polynomial = Mapping[tuple[int, int], float]
"""Coefficients, by the powers of x and f."""

_ONE, _X, _X3, _F, _XF = (0, 0), (1, 0), (3, 0), (0, 1), (1, 1)
_ROOT_HALF = math.sqrt(0.5)
_GELU_SLOPE = math.sqrt(2 / math.pi)
_ARITHMETIC = {"AddV2", "Sub", "Mul", "RealDiv", "Neg", "Square", "Pow"}
_MOST_STEPS = 6
# People write sqrt(2) as 1.41421, and tf.cast rounds a Python number to float32 on its way.
_TOLERANCE = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 4e-6, "float64": 2e-7}


@dataclass(frozen=True)
class Spelling:
    op: str
    functions: tuple[str, ...]
    """f, from the inside out."""
    inner: Polynomial
    outer: Polynomial
    attributes: Attributes = field(default_factory=dict)


# In TensorFlow's and Keras's Python, and in users' code. Most lose accuracy, or give NaN at -inf.
IN_PYTHON = (
    Spelling("Gelu", ("Erf",), {_X: _ROOT_HALF}, {_X: 0.5, _XF: 0.5}),
    Spelling("Gelu", ("Erfc",), {_X: -_ROOT_HALF}, {_XF: 0.5}),
    Spelling(
        "Gelu",
        ("Tanh",),
        {_X: _GELU_SLOPE, _X3: 0.044715 * _GELU_SLOPE},
        {_X: 0.5, _XF: 0.5},
        {"approximate": True},
    ),
    Spelling("Silu", ("Sigmoid",), {_X: 1}, {_XF: 1}),
    Spelling("Mish", ("Softplus", "Tanh"), {_X: 1}, {_XF: 1}),
    Spelling("LogSigmoid", ("Softplus",), {_X: -1}, {_F: -1}),
    Spelling("Tanhshrink", ("Tanh",), {_X: 1}, {_X: 1, _F: -1}),
    Spelling("Erfcinv", ("Ndtri",), {_X: 0.5}, {_F: -_ROOT_HALF}),
)
# What the stock converter leaves of these ops.
IN_STOCK_FILES = (
    Spelling("Log1p", ("Log",), {_ONE: 1, _X: 1}, {_F: 1}),
    Spelling("Expm1", ("Exp",), {_X: 1}, {_ONE: -1, _F: 1}),
    Spelling("Softplus", ("Exp", "Log1p"), {_X: 1}, {_F: 1}),
)


class Finder(Generic[Value]):
    """Is told a graph's elementwise ops in order, and says when one completes a spelling.

    `scalar` gives the number that a value always is, or None.
    """

    def __init__(
        self, spellings: Sequence[Spelling], scalar: Callable[[Value], float | None]
    ) -> None:
        self._spellings = spellings
        self._scalar = scalar
        self._terms: dict[Value, tuple[str, Sequence[Value]]] = {}

    def add(
        self, result: Value, op: str, inputs: Sequence[Value], dtype: str
    ) -> tuple[Spelling, Value] | None:
        """Records result = op(*inputs). Returns the spelling that ends there, and its x."""
        if dtype not in _TOLERANCE:
            return None
        self._terms[result] = (op, inputs)
        found = None
        while match := next(self._matches(result, _TOLERANCE[dtype]), None):
            spelling, x = found = match
            self._terms[result] = (spelling.op, [x])
        return found

    def _matches(self, result: Value, tolerance: float) -> Iterator[tuple[Spelling, Value]]:
        for f in self._operands(result):
            for spelling in self._spellings:
                argument = self._argument(f, spelling.functions)
                for x in () if argument is None else self._operands(argument):
                    inner = self._expand(argument, {x: _X})
                    if _are_close(inner, spelling.inner, tolerance) and _are_close(
                        self._expand(result, {x: _X, f: _F}), spelling.outer, tolerance
                    ):
                        yield spelling, x

    def _argument(self, value: Value, functions: Sequence[str]) -> Value | None:
        for function in reversed(functions):
            op, inputs = self._terms.get(value, ("", ()))
            if op != function:
                return None
            value = inputs[0]
        return value

    def _operands(self, value: Value) -> list[Value]:
        """`value`, and what nearby arithmetic makes it from, the nearest first."""
        steps = {value: 0}
        found = [value]
        for each in found:
            op, inputs = self._terms.get(each, ("", ()))
            if op in _ARITHMETIC and steps[each] < _MOST_STEPS:
                new = [operand for operand in dict.fromkeys(inputs) if operand not in steps]
                steps |= dict.fromkeys(new, steps[each] + 1)
                found += new
        return found

    def _expand(
        self, value: Value | None, variables: Mapping[Value, tuple[int, int]], steps: int = 0
    ) -> Polynomial | None:
        if value is None or steps > _MOST_STEPS:
            return None
        if value in variables:
            return {variables[value]: 1}
        if (number := self._scalar(value)) is not None:
            return {_ONE: number}
        op, inputs = self._terms.get(value, ("", ()))
        operands = []
        for each in inputs if op in _ARITHMETIC else ():
            if (operand := self._expand(each, variables, steps + 1)) is None:
                return None
            operands.append(operand)
        return _apply(op, *operands) if operands else None


def _apply(op: str, a: Polynomial, b: Polynomial | None = None) -> Polynomial | None:
    if b is None:
        return _product(a, a if op == "Square" else {_ONE: -1})
    if op == "Mul":
        return _product(a, b)
    if op in ("AddV2", "Sub"):
        sign = 1 if op == "AddV2" else -1
        return {power: a.get(power, 0) + sign * b.get(power, 0) for power in {*a, *b}}
    number = b[_ONE] if set(b) == {_ONE} else 0
    if op == "RealDiv":
        return _product(a, {_ONE: 1 / number}) if number else None
    return _product(a, a if number == 2 else _product(a, a)) if number in (2, 3) else None


def _product(a: Polynomial, b: Polynomial) -> Polynomial:
    result: defaultdict[tuple[int, int], float] = defaultdict(float)
    for (a_x, a_f), a_coefficient in a.items():
        for (b_x, b_f), b_coefficient in b.items():
            result[a_x + b_x, a_f + b_f] += a_coefficient * b_coefficient
    return result


def _are_close(found: Polynomial | None, wanted: Polynomial, tolerance: float) -> bool:
    """Only an irrational coefficient may be a little off: 1.000001 * x is meant as written."""
    return (
        found is not None
        and set(found) == set(wanted)
        and all(
            math.isclose(found[power], value, rel_tol=0 if abs(value) in (0.5, 1) else tolerance)
            for power, value in wanted.items()
        )
    )
