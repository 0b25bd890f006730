"""Nodes on integers and conditions that have no builtin, in terms of those that do."""

from __future__ import annotations

from collections.abc import Callable

from ....language.dtypes import float32
from ....language.expr import Expr, constant, lookup, select
from ....language.primitives import round_down
from .stock_calls import builtin, whole


def _and(a: Expr, b: Expr) -> Expr:
    """a + b = (a ^ b) + 2 (a & b). Halving first keeps the sum from overflowing."""
    a_half, b_half = a >> 1, b >> 1
    return (a_half + b_half) - (a_half ^ b_half) + (a - a_half - a_half) * (b - b_half - b_half)


def _shift_left(x: Expr, count: Expr) -> Expr:
    return x * lookup([1 << bit for bit in range(x.dtype.bits)], count, x.dtype)


ON_INTEGERS: dict[str, Callable[..., Expr]] = {
    "and": _and,
    "or": lambda a, b: a ^ b ^ (a & b),
    "not": lambda x: -1 - x,
    "shift_left": _shift_left,
    "abs": lambda x: select(x < 0, -x, x),
}


def low_bits(x: Expr, *, count: int) -> Expr:
    return x - ((x >> count) << count)


def low_bits_of_whole(x: Expr, *, count: int) -> Expr:
    return whole(x.to(float32) - (x >> count).to(float32) * 2.0**count)


def shift_whole_right(x: Expr, *, count: int) -> Expr:
    return whole(round_down(x.to(float32) * 2.0**-count))


def table_index(index: Expr, *, size: int) -> Expr:
    """GATHER fails outside its table, and a lane that a select discards may hold anything."""
    first, last = constant(0, index.dtype), constant(size - 1, index.dtype)
    return builtin(builtin(index & last, first, name="MAXIMUM"), last, name="MINIMUM")
