"""The gradients of elementwise ops, from their results or inputs, by TensorFlow's formulas."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from ...language.expr import Expr, select
from ...language.primitives import is_inf
from ..definition import Op
from ..registry import op
from .activations import SELU_ALPHA, SELU_SCALE, sigmoid

_gradient: Callable[..., Callable[[Callable[..., Any]], Op]] = partial(op, group="gradient")
_stepwise = partial(_gradient, max_ulp=0)
"""Each step is rounded, in the order written."""

_SELU_SLOPE, _SELU_DEPTH = float(SELU_SCALE), float(SELU_SCALE) * float(SELU_ALPHA)


@_stepwise(tf="ReluGrad", ieee=lambda np, sp, dy, x: dy * (x > 0))
def relu_grad(dy: Expr, x: Expr) -> Expr:
    """dy where x is positive, and dy * 0 elsewhere."""
    return select(x > 0, dy, dy * 0)


@_stepwise(tf="Relu6Grad", ieee=lambda np, sp, dy, x: dy * ((x > 0) & (x < 6)), typical=(-4, 8))
def relu6_grad(dy: Expr, x: Expr) -> Expr:
    """dy where x is between 0 and 6, and dy * 0 elsewhere."""
    return select((x > 0) & (x < 6), dy, dy * 0)


@_stepwise(tf="LeakyReluGrad", ieee=lambda np, sp, dy, x, alpha: np.where(x > 0, dy, dy * alpha))
def leaky_relu_grad(dy: Expr, x: Expr, *, alpha: Any = 0.2) -> Expr:
    """dy where x is positive, and dy * alpha elsewhere."""
    return select(x > 0, dy, dy * alpha)


@_stepwise(tf="EluGrad", ieee=lambda np, sp, dy, y: np.where(y < 0, (y + 1) * dy, dy))
def elu_grad(dy: Expr, y: Expr) -> Expr:
    """The gradient of y = elu(x)."""
    return select(y < 0, (y + 1) * dy, dy)


@_stepwise(
    tf="SeluGrad", ieee=lambda np, sp, dy, y: dy * np.where(y < 0, y + _SELU_DEPTH, _SELU_SLOPE)
)
def selu_grad(dy: Expr, y: Expr) -> Expr:
    """The gradient of y = selu(x)."""
    return dy * select(y < 0, y + _SELU_DEPTH, _SELU_SLOPE)


@_gradient(
    tf="SoftplusGrad",
    max_ulp=6,
    exact=lambda mp, dy, x: dy * mp.sigmoid(x),
    ieee=lambda np, sp, dy, x: np.where(
        np.isinf(dy) & (x > -math.inf), dy, dy * np.where(x < -40, np.exp(x), sp.expit(x))
    ),
    # The slope may underflow where the product would not.
    error_floor=lambda np, dy, x: abs(dy) * (x < -87),
    typical=(-10, 10),
)
def softplus_grad(dy: Expr, x: Expr) -> Expr:
    """dy * sigmoid(x)."""
    return select(is_inf(dy) & (x > -math.inf), dy, dy * sigmoid(x))


def _over_square(dy: Any, x: Any) -> Any:
    return dy / ((1 + abs(x)) * (1 + abs(x)))


@_stepwise(
    tf="SoftsignGrad",
    ieee=lambda np, sp, dy, x: _over_square(dy, x),
    tensorflow=lambda tf, dy, x: _over_square(dy, x),
)
def softsign_grad(dy: Expr, x: Expr) -> Expr:
    """dy / (1 + |x|)^2."""
    result: Expr = _over_square(dy, x)
    return result


@_stepwise(tf="SigmoidGrad", ieee=lambda np, sp, y, dy: dy * y * (1 - y), typical=[(0, 1), (-4, 4)])
def sigmoid_grad(y: Expr, dy: Expr) -> Expr:
    """The gradient of y = sigmoid(x)."""
    return dy * y * (1 - y)


@_stepwise(tf="TanhGrad", ieee=lambda np, sp, y, dy: dy * (1 - y * y), typical=[(-1, 1), (-4, 4)])
def tanh_grad(y: Expr, dy: Expr) -> Expr:
    """The gradient of y = tanh(x)."""
    return dy * (1 - y * y)


_POSITIVE_FIRST = [(0.1, 10), (-4, 4)]


# These three have a pole. Where no gradient arrives, as behind a mask, TensorFlow gives 0 there.


@_stepwise(
    tf="SqrtGrad",
    ieee=lambda np, sp, y, dy: np.where(dy == 0, 0, 0.5 * dy / y),
    typical=_POSITIVE_FIRST,
)
def sqrt_grad(y: Expr, dy: Expr) -> Expr:
    """The gradient of y = sqrt(x), or 0 where dy is 0."""
    return select(dy == 0, 0, 0.5 * dy / y)


@_stepwise(
    tf="RsqrtGrad",
    ieee=lambda np, sp, y, dy: np.where(dy == 0, 0, -0.5 * (dy * y) * (y * y)),
    typical=_POSITIVE_FIRST,
)
def rsqrt_grad(y: Expr, dy: Expr) -> Expr:
    """The gradient of y = rsqrt(x), or 0 where dy is 0."""
    return select(dy == 0, 0, -0.5 * (dy * y) * (y * y))


@_stepwise(
    tf="ReciprocalGrad",
    aliases=["InvGrad"],
    ieee=lambda np, sp, y, dy: np.where(dy == 0, 0, -dy * y * y),
)
def reciprocal_grad(y: Expr, dy: Expr) -> Expr:
    """The gradient of y = 1 / x, or 0 where dy is 0."""
    # A NaN is passed on, since the product of two with unlike signs may have either.
    return select(abs(dy) > 0, -dy * y * y, abs(dy))
