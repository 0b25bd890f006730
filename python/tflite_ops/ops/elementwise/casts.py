"""Conversions between types. The runtime also uses these to widen halves around other kernels."""

from __future__ import annotations

from ...language import dtypes as dt
from ...language.complex import Complex
from ...language.dtypes import DType
from ...language.expr import Expr, constant, select
from ...language.primitives import is_nan, narrow_to_half, widen_half
from ..accuracy import CORRECTLY_ROUNDED
from ..definition import Signature
from ..registry import op

_INEXACT = (*dt.FLOATS, *dt.COMPLEX)


def _widen(x: Expr) -> Expr:
    bits = x.view(dt.uint16)
    return widen_half(bits) if x.dtype is dt.float16 else (bits.to(dt.int32) << 16).view(dt.float32)


def _narrow(x: Expr, dtype: DType) -> Expr:
    if dtype is dt.float16:
        return narrow_to_half(x).view(dtype)
    bits = x.view(dt.uint32)
    rounded = bits + 0x7FFF + ((bits >> 16) & 1)
    return (select(is_nan(x), bits | 0x400000, rounded) >> 16).to(dt.uint16).view(dtype)


def _saturate(x: Expr, dtype: DType) -> Expr:
    """Truncates. Each CPU has its own answer out of range, so the nearest end stands for all."""
    top = 1 << (dtype.bits - (dtype.kind == "int"))
    lowest = -top if dtype.kind == "int" else 0
    inside = select((x > lowest) & (x < top), x, 0).to(dtype)
    return select(x >= top, top - 1, select(x <= lowest, lowest, inside))


@op(
    group="arithmetic",
    tf="Cast",
    builtin="CAST",
    signatures=[
        Signature((source,), target)
        for source in dt.ALL
        for target in dt.ALL
        if source is not target and (source in _INEXACT or target in _INEXACT)
    ],
    max_ulp=CORRECTLY_ROUNDED,
)
def cast(x: Expr, *, dtype: DType) -> Expr | Complex:
    """x as another type.

    Floats are cut towards zero and saturate to become integers, with 0 for NaN. A complex number
    loses its imaginary part. As in TensorFlow, conversion to a half type goes through float32.
    """
    if dtype.is_complex:
        return Complex(x.to(dtype.part), constant(0, dtype.part))
    if x.dtype in dt.HALVES:
        return _widen(x)
    if dtype in dt.HALVES:
        return _narrow(x, dtype)
    return _saturate(x, dtype) if dtype.is_integer else x.to(dtype)


@cast.on_complex
def _cast_complex(z: Complex, *, dtype: DType) -> Expr | Complex:
    if dtype.is_complex:
        return Complex(z.real.to(dtype.part), z.imag.to(dtype.part))
    return cast.body(z.real, dtype=dtype)
