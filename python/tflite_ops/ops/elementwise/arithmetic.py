"""Plain arithmetic. For float32 these stay stock builtins unless they join a fused group."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ...language import expr
from ...language.dtypes import COMPLEX, FLOATS, WIDE_INTEGERS
from ...language.expr import Expr, fma, select
from ...language.primitives import is_nan, outside, times_sign
from ..accuracy import CORRECTLY_ROUNDED
from ..definition import Op
from ..registry import op
from ..tuning import Shortcut
from .power import rsqrt_near

NUMBERS = (*FLOATS, *WIDE_INTEGERS)

_exact: Callable[..., Callable[[Callable[..., Any]], Op]] = partial(op, max_ulp=CORRECTLY_ROUNDED)
_plain = partial(_exact, group="arithmetic")


@_exact(
    tf="Abs",
    aliases=["ComplexAbs"],
    builtin="ABS",
    dtypes=NUMBERS,
    result=lambda dtype: dtype.part,
    exact=lambda mp, x: abs(x),
    ieee=lambda np, sp, x: np.abs(x),
)
def abs_(x: Expr) -> Expr:
    """The absolute value; the modulus of a complex number."""
    return abs(x)


@_exact(tf="Neg", builtin="NEG", dtypes=NUMBERS, exact=lambda mp, x: -x, ieee=lambda np, sp, x: -x)
def neg(x: Expr) -> Expr:
    """-x."""
    return -x


@_exact(
    tf="Square",
    builtin="SQUARE",
    dtypes=NUMBERS,
    exact=lambda mp, x: x * x,
    ieee=lambda np, sp, x: x * x,
)
def square(x: Expr) -> Expr:
    """x * x."""
    return x * x


def _root_by_products(x: Expr) -> tuple[Expr, Expr]:
    """The last step, on the exact remainder, rounds correctly for every significand."""
    y = rsqrt_near(x)[0]
    root = x * y
    root = fma(fma(-root, root, x), y * 0.5, root)
    # Any smaller, and the remainder would underflow.
    return root, outside(x, low=2.0**-60, high=2.0**126) & (x.bits != 0)


def _reciprocal_by_products(x: Expr) -> tuple[Expr, Expr]:
    """Newton's method. The last step rounds correctly, unless every digit of x is a one."""
    y = (0x7EF311C7 - x.bits).view(x.dtype)
    error = fma(-x, y, 1)
    y = fma(y, fma(error, error, error), y)
    for _ in range(2):
        y = fma(y, fma(-x, y, 1), y)
    is_all_ones = (x.bits | (-1 << x.dtype.mantissa_bits)) == -1
    return y, outside(abs(x), low=2.0**-125, high=2.0**125) | is_all_ones


@_exact(
    tf="Sqrt",
    builtin="SQRT",
    replaces_builtin=True,
    exact=lambda mp, x: mp.sqrt(x),
    ieee=lambda np, sp, x: np.sqrt(x),
    typical=(0, 100),
    shortcut=Shortcut(_root_by_products, spares_divider=True),
)
def sqrt(x: Expr) -> Expr:
    """The square root."""
    return expr.sqrt(x)


@_exact(
    tf="Reciprocal",
    aliases=["Inv"],
    exact=lambda mp, x: 1 / x,
    ieee=lambda np, sp, x: 1 / x,
    shortcut=Shortcut(_reciprocal_by_products, spares_divider=True),
)
def reciprocal(x: Expr) -> Expr:
    """1 / x."""
    return 1 / x


@_exact(
    tf="RealDiv",
    aliases=["Div"],
    builtin="DIV",
    unroll=dict.fromkeys(COMPLEX, 1),
    exact=lambda mp, x, y: x / y,
    ieee=lambda np, sp, x, y: x / y,
)
def divide(x: Expr, y: Expr) -> Expr:
    """x / y."""
    return x / y


def _scaled(x: Any, scale: Any, bias: Any, bias_after_scale: bool) -> Any:
    return x * scale + bias if bias_after_scale else (x + bias) * scale


@_exact(
    dtypes=NUMBERS,
    exact=lambda mp, x, **attributes: _scaled(x, **attributes),
    ieee=lambda np, sp, x, **attributes: _scaled(x, **attributes),
)
def scale(x: Expr, *, scale: Any = 1.0, bias: Any = 0.0, bias_after_scale: bool = True) -> Expr:
    """x * scale + bias, or (x + bias) * scale, with each step rounded.

    For integers, `scale` and `bias` are first cut to integers.
    """
    result: Expr = _scaled(x, scale, bias, bias_after_scale)
    return result


@_plain(
    tf="AddV2",
    aliases=["Add"],
    builtin="ADD",
    exact=lambda mp, x, y: x + y,
    ieee=lambda np, sp, x, y: x + y,
)
def add(x: Expr, y: Expr) -> Expr:
    """x + y."""
    return x + y


@_plain(tf="Sub", builtin="SUB", exact=lambda mp, x, y: x - y, ieee=lambda np, sp, x, y: x - y)
def subtract(x: Expr, y: Expr) -> Expr:
    """x - y."""
    return x - y


@_plain(
    tf="Mul",
    builtin="MUL",
    unroll=dict.fromkeys(COMPLEX, 1),
    exact=lambda mp, x, y: x * y,
    ieee=lambda np, sp, x, y: x * y,
)
def multiply(x: Expr, y: Expr) -> Expr:
    """x * y."""
    return x * y


@op(
    group="arithmetic",
    tf="SquaredDifference",
    builtin="SQUARED_DIFFERENCE",
    exact=lambda mp, x, y: (x - y) ** 2,
    ieee=lambda np, sp, x, y: (x - y) ** 2,
)
def squared_difference(x: Expr, y: Expr) -> Expr:
    """(x - y)^2."""
    return (x - y) ** 2


@_plain(
    tf="Minimum",
    replaces_builtin=True,
    builtin="MINIMUM",
    exact=lambda mp, x, y: min(x, y),
    ieee=lambda np, sp, x, y: np.where((y < x) | np.isnan(y), y, x),
)
def minimum(x: Expr, y: Expr) -> Expr:
    """The smaller of x and y: NaN if either is, and x if they are equal."""
    return select((y < x) | is_nan(y), y, x)


@_plain(
    tf="Maximum",
    replaces_builtin=True,
    builtin="MAXIMUM",
    exact=lambda mp, x, y: max(x, y),
    ieee=lambda np, sp, x, y: np.where((y > x) | np.isnan(y), y, x),
)
def maximum(x: Expr, y: Expr) -> Expr:
    """The larger of x and y: NaN if either is, and x if they are equal."""
    return select((y > x) | is_nan(y), y, x)


@_plain(
    tf="Sign",
    builtin="SIGN",
    replaces_builtin=True,
    exact=lambda mp, x: mp.sign(x),
    ieee=lambda np, sp, x: np.sign(x),
)
def sign(x: Expr) -> Expr:
    """-1, 0 or 1 by the sign of x, and NaN for NaN."""
    return select(abs(x) > 0, times_sign(1, x), x + 0)


@_plain(
    tf="DivNoNan",
    exact=lambda mp, x, y: x / y if y else mp.zero,
    ieee=lambda np, sp, x, y: np.where(y == 0, 0, x / y),
)
def divide_no_nan(x: Expr, y: Expr) -> Expr:
    """x / y, or 0 where y is 0."""
    return select(y == 0, 0, x / y)


@_plain(
    tf="MulNoNan",
    exact=lambda mp, x, y: x * y,
    ieee=lambda np, sp, x, y: np.where(y == 0, 0, x * y),
)
def multiply_no_nan(x: Expr, y: Expr) -> Expr:
    """x * y, or 0 where y is 0."""
    return select(y == 0, 0, x * y)


@_plain(
    tf="Xdivy",
    exact=lambda mp, x, y: x / y if x else mp.zero,
    ieee=lambda np, sp, x, y: np.where(x == 0, 0, x / y),
)
def xdivy(x: Expr, y: Expr) -> Expr:
    """x / y, or 0 where x is 0."""
    return select(x == 0, 0, x / y)


@_plain(
    tf="NextAfter",
    widens_halves=False,
    unroll=dict.fromkeys(FLOATS, 1),
    max_ulp=0,
    ieee=lambda np, sp, x, y: np.where(x == y, y, np.nextafter(x, y)),
)
def nextafter(x: Expr, y: Expr) -> Expr:
    """The neighbour of x on the side of y, or y if they are equal."""
    dtype = x.dtype
    magnitude = (1 << (dtype.bits - 1)) - 1
    infinity = (2 * dtype.bias + 1) << dtype.mantissa_bits
    # On bits, since halves have no arithmetic here.
    start, goal = x.bits & magnitude, y.bits & magnitude
    towards_zero = (start > goal) | ((x.bits ^ y.bits) < 0)
    stepped = x.bits + (-towards_zero.to(dtype.signed) | 1)
    stepped = select(start == 0, (y.bits ^ goal) | (goal != 0).to(dtype.signed), stepped)
    keeps_y = (x.bits == y.bits) | (goal > infinity)
    return select(start > infinity, x.bits, select(keeps_y, y.bits, stepped)).view(dtype)
