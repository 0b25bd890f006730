"""What some functions become in stock float32 builtins, in place of their own bodies.

The primitives' bodies work on bits, which GPUs lack. A few ops have a builtin that is right except
at the edges, so guarding it is far shorter than spelling the definition out.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ....language import primitives
from ....language.dtypes import float32
from ....language.expr import Expr, select
from ....language.primitives import clamp, copysign, is_finite, is_negative, times_sign
from ....ops.elementwise import (
    activations,
    error_function,
    exponential,
    gelu,
    hyperbolic,
    logarithmic,
    power,
    rounding,
    trigonometric,
)
from .stock_calls import builtin, libm_builtin, whole

Form = Callable[..., Any]
FORMS: dict[Callable[..., Any], Form] = {}

_LN2 = math.log(2)


def _replaces(*functions: Callable[..., Any]) -> Callable[[Form], Form]:
    def register(form: Form) -> Form:
        FORMS.update(dict.fromkeys(functions, form))
        return form

    return register


def _floor(x: Expr) -> Expr:
    return builtin(x, name="FLOOR")


def _round(x: Expr) -> Expr:
    return builtin(x, name="ROUND")


FORMS[primitives.round_down] = _floor
FORMS[primitives.round_even] = _round
FORMS[primitives.add_multiple] = lambda x, k, *, step: x + k.to(x.dtype) * step
FORMS[primitives.rough_reciprocal] = lambda x: 1 / x
# The kernels' tables would be GATHERs, and would come on top of the general formulas.
FORMS[error_function.erfc] = error_function.erfc_by_tail
FORMS[gelu.gelu] = gelu.gelu_by_formula
FORMS[power.rsqrt] = power.rsqrt_by_division
FORMS[primitives.exceeds] = lambda x, *, limit: ~(abs(x) <= limit)
FORMS[primitives.outside] = lambda x, *, low, high: ~((x >= low) & (x <= high))
FORMS[primitives.is_odd] = lambda k: (k & 1) == 1
FORMS[primitives.negate_if_odd] = lambda x, k: x * (1 - 2 * (k & 1).to(x.dtype))
FORMS[times_sign] = lambda x, sign: select(is_negative(sign), -x, x)
FORMS[copysign] = lambda magnitude, sign: times_sign(abs(magnitude), sign)


@_replaces(is_negative)
def _is_negative(x: Expr) -> Expr:
    """The reciprocal tells the zeros apart, and x itself the infinities."""
    return x + 1 / x < 0


@_replaces(primitives.round_product)
def _round_product(x: Expr, factor: Expr, *, bias: int = 0) -> tuple[Expr, Expr]:
    # ROUND would give -0 where the primitive gives +0.
    nearest = _floor(x * factor + 0.5)
    return nearest, whole(nearest)


def _exactly_two_to(n: Expr) -> Expr:
    """For |n| up to 100. EXP is off in its last dozen bits at most, which this rounds away."""
    near = builtin(n * _LN2, name="EXP")
    anchor = near * (1.5 * 2.0**18)
    return (anchor + near) - anchor


@_replaces(primitives.ldexp, primitives.scale_normal)
def _ldexp(x: Expr, k: Expr) -> Expr:
    """Three factors on one side of 1, so only a result that is out of range overflows."""
    n = k.to(x.dtype)
    third = _round(n * (1 / 3))
    step = _exactly_two_to(third)
    return x * step * step * _exactly_two_to(n - 2 * third)


def _rough_log2(x: Expr) -> Expr:
    """XNNPACK's LOG is infinite in the top half of the last binade, so this is up to 0.7 short."""
    return builtin(builtin(x, 1.25 * 2.0**127, name="MINIMUM"), name="LOG") * (1 / _LN2)


@_replaces(primitives.split_exponent)
def _split_exponent(x: Expr, *, low: float = 1.0) -> tuple[Expr, Expr]:
    guess = _floor(_rough_log2(x) - (math.log2(low) + 0.01))
    mantissa = _ldexp(x, whole(-guess))
    is_short = (mantissa >= 2 * low).to(x.dtype)
    return mantissa * (1 - 0.5 * is_short), whole(guess + is_short)


@_replaces(primitives.rough_log2)
def _rough_log2_of_ratio(larger: Expr, smaller: Expr, *, lean: float) -> Expr:
    return whole(_floor(_rough_log2(larger / smaller) + lean))


def _rounded_to_half_width(x: Expr) -> Expr:
    """Veltkamp's split. It is NaN where x is within 2^12 of overflow."""
    spread = x * (2.0**12 + 1)
    return spread - (spread - x)


@_replaces(primitives.high_half)
def _high_half(x: Expr) -> Expr:
    high = _rounded_to_half_width(x)
    return select(is_finite(high), high, x)


@_replaces(primitives.exact_fma)
def _exact_fma(a: Expr, b: Expr, c: Expr) -> Expr:
    return primitives.fma_from_halves(a, b, c, _rounded_to_half_width)


def guarded_sqrt(x: Expr) -> Expr:
    """XNNPACK squares a reciprocal root on the way, which underflows for a huge x."""
    is_huge = (x > 2.0**100) & (x < math.inf)
    root = builtin(select(is_huge, x * (1 / 16), x), name="SQRT")
    return select(is_huge, root * 4, root)


# Both sides of a branch get computed, so where the rare side serves every input it stands alone.
FORMS[exponential.exp] = lambda x: exponential.exp_anywhere(x.to(float32))
FORMS[logarithmic.log] = logarithmic.log_anywhere
FORMS[activations.scaled_softplus] = activations.scaled_softplus_unwidened


@_replaces(activations.sigmoid)
def _sigmoid(x: Expr) -> Expr:
    """With AVX-512, XNNPACK gives NaN for some huge inputs."""
    return builtin(clamp(x, -128, 128), name="LOGISTIC")


@_replaces(power.pow_)
def _pow(x: Expr, y: Expr) -> Expr:
    """Given one whole exponent, the kernel multiplies, and never reaches infinity. So spread it."""
    return builtin(x, select(is_finite(x), y, y), name="POW")


@_replaces(hyperbolic.tanh)
def _tanh(x: Expr) -> Expr:
    """The kernels of 2.14 can lose a NaN, and the sign of a zero."""
    return select(abs(x) > 2.0**-13, builtin(x, name="TANH"), x)


# Reducing a huge angle takes float64, and XNNPACK does not do it. The C library does.
@_replaces(trigonometric.sincos)
def _sincos(x: Expr) -> tuple[Expr, Expr]:
    return libm_builtin(x, name="SIN"), libm_builtin(x, name="COS")


FORMS[trigonometric.sin] = lambda x: _sincos(x)[0]
FORMS[trigonometric.cos] = lambda x: _sincos(x)[1]
FORMS[trigonometric.tan] = lambda x: _sincos(x)[0] / _sincos(x)[1]
FORMS[rounding.truncate_mod] = lambda x, y: times_sign(builtin(abs(x), abs(y), name="FLOOR_MOD"), x)
