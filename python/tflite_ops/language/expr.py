"""The traced expression type: one value per vector lane, and the nodes that make it.

Every back end handles each `Kind`. Anything richer is a `Function` over these (see `trace`).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NoReturn, TypeAlias

from .dtypes import DType, bool_

# fmt: off
Kind = Literal[
    "input", "constant",
    "add", "subtract", "multiply", "divide", "negate", "abs", "sqrt", "fma",
    "less", "less_equal", "equal", "not_equal",
    "and", "or", "xor", "not", "shift_left", "shift_right",
    "select", "convert", "bitcast", "lookup",
    "call", "branch", "loop", "result",
]
# fmt: on


class TraceError(TypeError):
    """A definition did something that cannot be compiled."""


class Expr:
    """A value in a traced definition. Python numbers take the type of the other operand."""

    __slots__ = ("data", "dtype", "kind", "operands")
    # Makes NumPy scalars defer to our operators, and NumPy functions refuse us.
    __array_ufunc__ = None

    def __init__(
        self, kind: Kind, dtype: DType, operands: Sequence[Expr] = (), data: Any = None
    ) -> None:
        self.kind = kind
        self.dtype = dtype
        self.operands = tuple(operands)
        self.data = data

    def __repr__(self) -> str:
        return f"<traced {self.dtype} value>"

    def __bool__(self) -> NoReturn:
        raise TraceError(
            "a traced value has no truth value, so `if`, `and`, `or`, `min` and `max` cannot use "
            "it; write m.where(condition, a, b), & and |, m.minimum or m.maximum"
        )

    def __float__(self) -> NoReturn:
        raise TraceError(
            "a traced value is not a Python number; call the function of the same name in "
            "tflite_ops.math"
        )

    def __hash__(self) -> int:
        return id(self)

    def __add__(self, other: Operand) -> Expr:
        return _arithmetic("add", self, other)

    def __radd__(self, other: Operand) -> Expr:
        return _arithmetic("add", other, self)

    def __sub__(self, other: Operand) -> Expr:
        return _arithmetic("subtract", self, other)

    def __rsub__(self, other: Operand) -> Expr:
        return _arithmetic("subtract", other, self)

    def __mul__(self, other: Operand) -> Expr:
        return _arithmetic("multiply", self, other)

    def __rmul__(self, other: Operand) -> Expr:
        return _arithmetic("multiply", other, self)

    def __truediv__(self, other: Operand) -> Expr:
        return _arithmetic("divide", self, other)

    def __rtruediv__(self, other: Operand) -> Expr:
        return _arithmetic("divide", other, self)

    def __pow__(self, exponent: int) -> Expr:
        if isinstance(exponent, Expr) or exponent not in range(1, 5):
            raise TraceError("** takes an exponent of 1, 2, 3 or 4 here; write m.pow(x, y)")
        return self if exponent == 1 else self ** (exponent - 1) * self

    def __neg__(self) -> Expr:
        return _arithmetic("negate", self)

    def __abs__(self) -> Expr:
        return _arithmetic("abs", self)

    def __lt__(self, other: Operand) -> Expr:
        return Expr("less", bool_, _numbers("order", self, other))

    def __le__(self, other: Operand) -> Expr:
        return Expr("less_equal", bool_, _numbers("order", self, other))

    def __gt__(self, other: Operand) -> Expr:
        return Expr("less", bool_, _numbers("order", other, self))

    def __ge__(self, other: Operand) -> Expr:
        return Expr("less_equal", bool_, _numbers("order", other, self))

    def __eq__(self, other: Operand) -> Expr:  # type: ignore[override]
        return Expr("equal", bool_, unify(self, other))

    def __ne__(self, other: Operand) -> Expr:  # type: ignore[override]
        return Expr("not_equal", bool_, unify(self, other))

    def __and__(self, other: Operand) -> Expr:
        return _bitwise("and", self, other)

    def __or__(self, other: Operand) -> Expr:
        return _bitwise("or", self, other)

    def __xor__(self, other: Operand) -> Expr:
        return _bitwise("xor", self, other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __invert__(self) -> Expr:
        return _bitwise("not", self)

    def __lshift__(self, count: Operand) -> Expr:
        """The count must be below the width."""
        return _bitwise("shift_left", self, count)

    def __rshift__(self, count: Operand) -> Expr:
        """Keeps the sign of a signed type. The count must be below the width."""
        return _bitwise("shift_right", self, count)

    def to(self, dtype: DType) -> Expr:
        """Converts the value. Float to integer truncates, and is arbitrary out of range."""
        if dtype is self.dtype:
            return self
        if dtype is bool_:
            return self != 0
        if self.dtype is bool_:
            return select(self, constant(1, dtype), 0)
        return Expr("convert", dtype, [self])

    def view(self, dtype: DType) -> Expr:
        """The same bits as another type of the same width."""
        if dtype.bits != self.dtype.bits:
            raise TraceError(f"cannot view {self.dtype} as {dtype}")
        return self if dtype is self.dtype else Expr("bitcast", dtype, [self])

    @property
    def bits(self) -> Expr:
        """The bit pattern as a signed integer."""
        return self.view(self.dtype.signed)


Operand: TypeAlias = Expr | float


def constant(value: float, dtype: DType) -> Expr:
    """`value` in every lane: rounded to a float type, wrapped to an integer type."""
    if dtype.is_float:
        value = dtype.nearest(float(value))
    elif dtype is bool_:
        value = bool(value)
    elif value != int(value):
        raise TraceError(f"{value} is not a value of type {dtype}")
    else:
        lowest = -(1 << (dtype.bits - 1)) if dtype.kind == "int" else 0
        value = (int(value) - lowest) % (1 << dtype.bits) + lowest
    return Expr("constant", dtype, data=value)


def unify(*operands: Operand) -> list[Expr]:
    """The operands as traced values of their one common type."""
    dtypes = {operand.dtype for operand in operands if isinstance(operand, Expr)}
    if len(dtypes) != 1:
        found = " and ".join(sorted(dtype.name for dtype in dtypes)) or "only Python numbers"
        advice = "; to use a condition as a number, write m.where(condition, 1.0, 0.0)"
        raise TraceError(
            f"operands must be traced values of one type, got {found}{advice * ('bool' in found)}"
        )
    (dtype,) = dtypes
    return [each if isinstance(each, Expr) else constant(each, dtype) for each in operands]


def _numbers(verb: str, *operands: Operand) -> list[Expr]:
    unified = unify(*operands)
    if unified[0].dtype is bool_:
        raise TraceError(f"cannot {verb} conditions; write m.where(condition, a, b)")
    return unified


def _arithmetic(kind: Kind, *operands: Operand) -> Expr:
    unified = _numbers(kind, *operands)
    dtype = unified[0].dtype
    if kind in ("divide", "sqrt", "fma") and not dtype.is_float:
        raise TraceError(f"{kind} takes floats, got {dtype}")
    return Expr(kind, dtype, unified)


def _bitwise(kind: Kind, *operands: Operand) -> Expr:
    unified = unify(*operands)
    if unified[0].dtype.is_float:
        raise TraceError(f"`{kind}` takes conditions or integers; put comparisons in parentheses")
    return Expr(kind, unified[0].dtype, unified)


def sqrt(x: Expr) -> Expr:
    return _arithmetic("sqrt", x)


def fma(a: Operand, b: Operand, c: Operand) -> Expr:
    """a * b + c, rounded once where the ISA can and twice elsewhere."""
    return _arithmetic("fma", a, b, c)


def select(condition: Expr, if_true: Operand, if_false: Operand) -> Expr:
    if condition.dtype is not bool_:
        raise TraceError(f"the condition must be a comparison, got a {condition.dtype} value")
    choices = unify(if_true, if_false)
    return Expr("select", choices[0].dtype, [condition, *choices])


def lookup(table: Sequence[float], index: Expr, dtype: DType) -> Expr:
    """table[index mod len(table)], for a length that is a power of two.

    `index` is an integer as wide as `dtype`. Up to 32 bytes are one shuffle on AVX2, 64 on NEON and
    128 on AVX-512; a longer table costs a load per lane.
    """
    if len(table) & (len(table) - 1) or index.dtype is not dtype.signed:
        raise TraceError(f"lookup takes 2^n entries and an index of type {dtype.signed}")
    return Expr("lookup", dtype, [index], tuple(constant(each, dtype).data for each in table))
