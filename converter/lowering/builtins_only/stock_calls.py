"""Functions that stand for a stock builtin in a traced form. Only `Lowering` gives them meaning."""

from __future__ import annotations

from ....language.dtypes import int32
from ....language.expr import Expr
from ....language.trace import function


@function
def builtin(*operands: Expr, name: str) -> Expr:
    """The builtin of that name, whose result has the type of its operands."""
    return operands[0]


@function
def libm_builtin(x: Expr, *, name: str) -> Expr:
    """The unary builtin of that name, on the runtime's own kernel rather than XNNPACK's."""
    return x


@function
def whole(x: Expr) -> Expr:
    """A small whole float as an int32. Arithmetic on it goes on in floats, which GPUs have."""
    return x.to(int32)
