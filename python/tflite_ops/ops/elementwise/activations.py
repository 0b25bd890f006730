"""Activation functions. At an infinity each takes its limit."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from ...language.dtypes import DType, float32, float64
from ...language.expr import Expr, constant, fma, lookup, select
from ...language.fitted import Constants, Polynomial, Rational
from ...language.primitives import (
    at_least,
    at_most,
    clamp,
    exact_fma,
    ldexp,
    power_of_two,
    round_product,
    scale_normal,
    times_power_of_two,
    times_sign,
    two_product,
)
from ...language.trace import function
from ..accuracy import CORRECTLY_ROUNDED
from ..definition import Op
from ..registry import op
from .exponential import (
    HALF_LN2,
    LOG2_E,
    beyond_normal,
    coth_reduced,
    exp_anywhere,
    exp_parts,
    expm1_reduced,
    minus_ln2_times,
    reduce_by_ln2,
    times_exp,
)

_activation: Callable[..., Callable[[Callable[..., Any]], Op]] = partial(op, group="activation")

SELU_SCALE = "1.0507009873554804934193349852946"
SELU_ALPHA = "1.6732632423543772848170429916717"
_TANH_SATURATED = {float32: 8.25, float64: 18.0}
_SIGMOID_SATURATED = 20
_STEPS = 32
_UNIT = 1.5
"""Scales both parts of sigmoid's quotient, since a denominator just over 1 would round worst."""

FRACTIONAL_POWERS = Constants(
    "fractional_powers",
    lambda mp, _: [_UNIT * mp.root(2**k, _STEPS) for k in range(_STEPS)],
    dtypes=(float32,),
)
EXP_OF_MINUS = Polynomial(
    "exp_of_minus",
    lambda mp, r: _UNIT * mp.expm1(-r) / r,
    weight=lambda mp, r: r,
    interval=(-HALF_LN2 / _STEPS, HALF_LN2 / _STEPS),
    degree={float32: 1},
)


def _cube_over_shrink(mp: Any, z: Any) -> Any:
    return z / (1 - mp.tanh(mp.sqrt(z)) / mp.sqrt(z))


LOG1P_UNIT = Polynomial(
    "log1p_unit",
    lambda mp, e: (mp.log1p(e) - e) / e**2,
    weight=lambda mp, e: e**2 / mp.log1p(e),
    interval=(0, 1),
    degree={float32: 7, float64: 19},
)


def _tanhshrink_fit(dtype: DType, degree: tuple[int, int]) -> Rational:
    """It also makes up for the rounding of 6/5."""
    return Rational(
        f"tanhshrink_{dtype.bits}",
        lambda mp, z: ((_cube_over_shrink(mp, z) - 3) / z - dtype.nearest(1.2)) / z,
        weight=lambda mp, z: z * z / _cube_over_shrink(mp, z),
        interval=(0, _TANH_SATURATED[dtype] ** 2),
        degree={dtype: degree},
    )


TANHSHRINK = {float32: _tanhshrink_fit(float32, (2, 3)), float64: _tanhshrink_fit(float64, (7, 8))}


def finite_below(np: Any, x: Any) -> Any:
    """For references: x, with -inf as a number whose product with 0 is -0."""
    return np.maximum(x, -1e300)


@op(
    tf="Relu",
    builtin="RELU",
    replaces_builtin=True,
    max_ulp=CORRECTLY_ROUNDED,
    exact=lambda mp, x: max(x, mp.zero),
    ieee=lambda np, sp, x: np.where(x <= 0, 0, x),
)
def relu(x: Expr) -> Expr:
    """max(x, 0), and NaN for NaN."""
    return select(x <= 0, 0, x)


@_activation(
    tf="Relu6",
    builtin="RELU6",
    replaces_builtin=True,
    max_ulp=CORRECTLY_ROUNDED,
    exact=lambda mp, x: min(max(x, mp.zero), 6),
    ieee=lambda np, sp, x: np.where(x <= 0, 0, np.minimum(x, 6)),
)
def relu6(x: Expr) -> Expr:
    """x held between 0 and 6."""
    return at_most(relu(x), 6)


@_activation(
    tf="LeakyRelu",
    builtin="LEAKY_RELU",
    exact=lambda mp, x, alpha: x if x > 0 else alpha * x,
    ieee=lambda np, sp, x, alpha: np.where(x > 0, x, alpha * x),
)
def leaky_relu(x: Expr, *, alpha: Any = 0.2) -> Expr:
    """x where it is positive, and alpha * x elsewhere."""
    return select(x > 0, x, x * alpha)


@op(
    tf="Softsign",
    exact=lambda mp, x: x / (1 + abs(x)),
    ieee=lambda np, sp, x: np.where(np.isinf(x), np.sign(x), x / (1 + abs(x))),
)
def softsign(x: Expr) -> Expr:
    """x / (1 + |x|)."""
    a = at_most(abs(x), x.dtype.largest)
    return times_sign(a / (1 + a), x)


def _negative_expm1(x: Expr) -> Expr:
    """For x <= 0. The slope is so small at large |k| that ln 2 needs no second part."""
    x = at_least(x, -(x.dtype.mantissa_bits + 3) * math.log(2))
    n, k = round_product(x, LOG2_E, bias=x.dtype.bias)
    scale = power_of_two(k)
    return fma(scale, expm1_reduced(exact_fma(n, -math.log(2), x)), scale - 1)


@_activation(
    tf="Elu",
    builtin="ELU",
    unroll={float32: 2},
    links_in_parts=True,
    replaces_builtin=True,
    exact=lambda mp, x: x if x > 0 else mp.expm1(x),
    ieee=lambda np, sp, x: np.where(x > 0, x, np.expm1(x)),
)
def elu(x: Expr) -> Expr:
    """x where it is positive, and e^x - 1 elsewhere."""
    return select(x < 0, _negative_expm1(x), x)


@_activation(
    tf="Selu",
    links_in_parts=True,
    exact=lambda mp, x: mp.mpf(SELU_SCALE) * (x if x > 0 else mp.mpf(SELU_ALPHA) * mp.expm1(x)),
    ieee=lambda np, sp, x: float(SELU_SCALE) * np.where(x > 0, x, float(SELU_ALPHA) * np.expm1(x)),
)
def selu(x: Expr) -> Expr:
    """The scaled ELU of self-normalizing networks."""
    scale = float(SELU_SCALE)
    return select(x < 0, _negative_expm1(x) * (scale * float(SELU_ALPHA)), fma(x, scale - 1, x))


def _sigmoid_normal(x: Expr) -> Expr:
    """1 / (1 + e^-x), with e^-x = 2^k (c + r) / (c - r) over the same denominator."""
    r, k = reduce_by_ln2(-x)
    c = coth_reduced(r)
    return (c - r) / ((c - r) + scale_normal(c + r, k))


def _fading_product(x: Expr, factor: Expr, *low: Expr) -> Expr:
    """factor * sigmoid(x + low), for an x so far out that sigmoid is 1 or e^x."""
    return select(x > 0, factor, times_exp(factor, x, *low))


def _limit_of_product(x: Expr, factor: Expr, *_: Expr) -> Expr:
    return select(x > 0, factor, times_sign(at_least(x, 0), factor))


_beyond_sigmoid = partial(beyond_normal, near=_fading_product, far=_limit_of_product)


@op(
    tf="Sigmoid",
    builtin="LOGISTIC",
    replaces_builtin=True,
    exact=lambda mp, x: mp.sigmoid(x),
    ieee=lambda np, sp, x: np.where(x < -40, np.exp(x), sp.expit(x)),
    typical=(-10, 10),
)
def sigmoid(x: Expr) -> Expr:
    """1 / (1 + e^-x)."""
    return _beyond_sigmoid(x, 1, otherwise=_sigmoid_normal(x))


@sigmoid.on_avx512
def _sigmoid_by_table(x: Expr) -> Expr:
    """2^n / (2^n + e^-r), with x = n ln 2 + r and n in steps of 1/32.

    The power of two comes last, since a subnormal slows a division. Far below zero r is garbage,
    but the quadratic that stands for e^-r stays positive.
    """
    x = at_most(x, _SIGMOID_SATURATED)
    n, steps = round_product(x, LOG2_E, unit=1 / _STEPS)
    r = minus_ln2_times(x, n)
    fraction = lookup(FRACTIONAL_POWERS[float32], steps, float32)
    denominator = fma(r, EXP_OF_MINUS(r), times_power_of_two(fraction, n)) + _UNIT
    return times_power_of_two(fraction / denominator, n)


def times_sigmoid(factor: Expr, x: Expr, *low: Expr) -> Expr:
    """factor / (1 + e^-(x + low))."""
    r, k = reduce_by_ln2(-x, *(-each for each in low), bias=x.dtype.bias)
    scale = power_of_two(k)
    normal = factor / fma(scale, expm1_reduced(r), scale + 1)
    return _beyond_sigmoid(x, factor, *low, otherwise=normal)


@op(
    exact=lambda mp, x: x * mp.sigmoid(x),
    ieee=lambda np, sp, x: finite_below(np, x) * sp.expit(x),
    tensorflow=lambda tf, x: x * tf.sigmoid(x),
    typical=(-10, 10),
)
def silu(x: Expr) -> Expr:
    """x * sigmoid(x), also called swish."""
    return times_sigmoid(x, x)


@_activation(
    exact=lambda mp, x: x * mp.tanh(_exact_softplus(mp, x)),
    ieee=lambda np, sp, x: finite_below(np, x) * np.tanh(np.logaddexp(0, x)),
    tensorflow=lambda tf, x: x * tf.tanh(tf.math.softplus(x)),
    typical=(-10, 10),
)
def mish(x: Expr) -> Expr:
    """x * tanh(softplus(x)).

    With e = e^-x that is x / (1 + 2 e^2 / (1 + 2 e)) = x / (1 + e - e / (1 + 2 e)).
    """
    r, k = reduce_by_ln2(-x, bias=x.dtype.bias)
    scale, q = power_of_two(k), expm1_reduced(r)
    e = fma(scale, q, scale)
    normal = x / ((scale + 1) + fma(scale, q, -e / fma(e, 2, 1)))
    return _beyond_sigmoid(x, x, otherwise=normal)


def _exact_softplus(mp: Any, x: Any) -> Any:
    return max(x, 0) + mp.log1p(mp.exp(-abs(x)))


def _softplus_tail(x: Expr) -> Expr:
    """log(1 + e^-|x|), or 0 for NaN: a sum of two NaNs would take either one's sign."""
    a = abs(x)
    r, k = reduce_by_ln2(-a, bias=x.dtype.bias)
    scale = power_of_two(k)
    e = fma(scale, expm1_reduced(r), scale)
    normal = fma(e * e, LOG1P_UNIT(e), e)
    return beyond_normal(
        -a, near=exp_anywhere, far=lambda x: constant(0, x.dtype), otherwise=normal
    )


@function
def scaled_softplus(x: Expr, beta: Expr) -> Expr:
    return scaled_softplus_unwidened(x.to(float64), beta.to(float64)).to(x.dtype)


def scaled_softplus_unwidened(x: Expr, beta: Expr) -> Expr:
    """In x's own type. The exponential magnifies the rounding of beta * x, so that is recovered."""
    y, y_low = two_product(x, beta)
    q, k = exp_parts(-abs(y), select(abs(y) < 2048, -times_sign(y_low, y), 0))
    e = ldexp(1 + q, k)
    # log(1 + e) / beta, with the power of two applied last in case e alone underflows.
    tail = ldexp((1 + fma(1 + q, e * LOG1P_UNIT(e), q)) / beta, k)
    return select(y > 0, x, constant(-0.0, x.dtype)) + tail


@op(
    tf="Softplus",
    specialized=["beta"],
    exact=lambda mp, x, beta: _exact_softplus(mp, beta * x) / beta,
    ieee=lambda np, sp, x, beta: (
        np.where(beta * x > 0, x, -0.0) + np.log1p(np.exp(-abs(beta * x))) / beta
    ),
    tensorflow=lambda tf, x, beta: tf.math.softplus(x * beta) / beta,
    typical=(-10, 10),
)
def softplus(x: Expr, *, beta: Any = 1.0) -> Expr:
    """log(1 + e^(beta x)) / beta."""
    if isinstance(beta, Expr) or beta != 1:
        return scaled_softplus(x, beta if isinstance(beta, Expr) else constant(beta, x.dtype))
    return at_least(x, 0) + _softplus_tail(x)


@op(
    exact=lambda mp, x: -_exact_softplus(mp, -x),
    ieee=lambda np, sp, x: -np.logaddexp(0, -x),
    tensorflow=lambda tf, x: tf.math.log_sigmoid(x),
    typical=(-10, 10),
)
def log_sigmoid(x: Expr) -> Expr:
    """log(sigmoid(x)) = -softplus(-x)."""
    return -softplus(-x)


def _ieee_tanhshrink(np: Any, sp: Any, x: Any) -> Any:
    z = x * x
    series = x * z * (1 / 3 - z * (2 / 15 - z * 17 / 315))
    return np.where(abs(x) < 0.01, series, x - np.tanh(x))


@op(
    exact=lambda mp, x: x - mp.tanh(x),
    ieee=_ieee_tanhshrink,
    tensorflow=lambda tf, x: x - tf.tanh(x),
    unroll={float32: 1},
    links_in_parts=True,
)
def tanhshrink(x: Expr) -> Expr:
    """x - tanh(x).

    It is x^3 / (3 + 6/5 x^2 + x^4 R(x^2)), where R is small and nothing cancels. Once tanh has
    saturated, the rest of x is only added.
    """
    held = clamp(x, -_TANH_SATURATED[x.dtype], _TANH_SATURATED[x.dtype])
    z = held * held
    above, below = TANHSHRINK[x.dtype].parts(z, monic=x.dtype is float32)
    share = z / exact_fma(z, fma(z, above / below, 1.2), 3)
    return fma(held, share, -(held - x))
