"""GELU, exact and in its form with tanh."""

from __future__ import annotations

import math
from typing import Any

from ...language.dtypes import float32, float64
from ...language.expr import Expr, constant, fma, select
from ...language.fitted import Constants, split
from ...language.pieces import Pieces
from ...language.primitives import (
    at_least,
    clamp,
    exact_fma,
    fast_two_sum,
    is_negative,
    magnitude_at_most,
    outside,
    two_product,
)
from ...language.tabulated import Quadratics
from ...language.trace import cold
from ..registry import op
from .activations import finite_below, times_sigmoid
from .error_function import NORMAL_TAIL, exact_erfc

_GELU_CUBIC = "0.044715"

GELU_EXPONENT = Constants(
    "gelu_exponent",
    lambda mp, dtype: [
        part
        for factor in (1, mp.mpf(_GELU_CUBIC))
        for part in split(mp, mp.sqrt(8 / mp.pi) * factor, dtype.mantissa_bits + 1, 53)
    ],
)


def _gelu_by_tanh(x: Expr) -> Expr:
    """x sigmoid(c1 x + c3 x^3). The exponential magnifies errors, so its argument has two parts."""
    c1, c1_low, c3, c3_low = GELU_EXPONENT[x.dtype]
    held = clamp(x, -32, 32)
    z, z_low = two_product(held, held)
    slope = exact_fma(z, c3, c1)
    head, head_low = fast_two_sum(-slope, constant(c1, x.dtype))
    slope_low = exact_fma(z, c3, head) + (head_low + fma(z_low, c3, fma(z, c3_low, c1_low)))
    y, y_low = two_product(held, slope)
    return times_sigmoid(x, y, fma(held, slope_low, y_low))


GELU = Quadratics(
    "gelu", lambda mp, x: x * mp.ncdf(x), start=6.4, before=(0, 1), rows_to_zero=128, end=-9
)
GELU_TAIL = Pieces("gelu_tail", lambda mp, a: a * mp.ncdf(-a), end=6, density=2.25, degree=5)


def gelu_by_formula(x: Expr, *, approximate: bool = False) -> Expr:
    if approximate:
        return _gelu_by_tanh(x)
    tail = NORMAL_TAIL(abs(x), times_half_a=True)
    return select(is_negative(x), constant(-0.0, x.dtype), x) - tail


def _gelu_off_table(x: Expr, *, fades_from: float = 8.5) -> Expr:
    is_fading = ~outside(-x, low=fades_from, high=NORMAL_TAIL.end[float32])
    return cold(is_fading, gelu_by_formula, x, otherwise=at_least(x, -0.0))


def _exact_gelu(mp: Any, x: Any, approximate: bool) -> Any:
    if approximate:
        return x * mp.sigmoid(mp.sqrt(8 / mp.pi) * (x + mp.mpf(_GELU_CUBIC) * x**3))
    return x * exact_erfc(mp, -x / mp.sqrt(2)) / 2


def _ieee_gelu(np: Any, sp: Any, x: Any, approximate: bool) -> Any:
    if approximate:
        return finite_below(np, x) * sp.expit(
            math.sqrt(8 / math.pi) * (x + float(_GELU_CUBIC) * x**3)
        )
    return finite_below(np, x) * sp.ndtr(x)


@op(
    group="activation",
    builtin="GELU",
    replaces_builtin=True,
    exact=_exact_gelu,
    ieee=_ieee_gelu,
    tensorflow=lambda tf, x, approximate: tf.nn.gelu(x, approximate=approximate),
)
def gelu(x: Expr, *, approximate: bool = False) -> Expr:
    """x times the normal distribution function of x; with `approximate`, the form with tanh."""
    if approximate or x.dtype is float64:
        return gelu_by_formula(x, approximate=approximate)
    return GELU(x, off_table=_gelu_off_table)


@gelu.on_avx512
def _gelu_by_pieces(x: Expr) -> Expr:
    end = GELU_TAIL.end
    usual = GELU_TAIL.subtracted_from(at_least(x, -0.0), magnitude_at_most(x, end))
    return cold(x < -end, _gelu_off_table, x, fades_from=end, otherwise=usual)
