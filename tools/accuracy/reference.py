"""The right answers, from NumPy, SciPy and mpmath. Nothing here runs a definition of ours."""

from __future__ import annotations

import math
from typing import Any

import mpmath
import numpy as np
import scipy.special

from tflite_ops.arrays.promotion import numpy_dtype
from tflite_ops.bench import complex_references
from tflite_ops.language import dtypes as dt
from tflite_ops.language.dtypes import DType

from .cases import Array, Case, Inputs
from .measure import Near, Reference, SameAs, parts, ulp_exponent

_BITS = 128
# A zero part of a complex input becomes this, with its sign, to choose the side of a branch cut.
_NUDGE = mpmath.ldexp(1, -5000)
_NO_VALUE = (ArithmeticError, ValueError, MemoryError, mpmath.libmp.NoConvergence)


def is_compared_exactly(case: Case) -> bool:
    return case.bound == 0 or case.op.name in ("cast", "scale")


def needs_mpmath(case: Case) -> bool:
    """Whether the result is too precise to be judged in float64."""
    return case.signature.output.part is dt.float64 and not is_compared_exactly(case)


def reference(case: Case, inputs: Inputs) -> Reference:
    if is_compared_exactly(case):
        return SameAs(in_own_type(case, inputs))
    return from_mpmath(case, inputs) if needs_mpmath(case) else from_float64(case, inputs)


def in_own_type(case: Case, inputs: Inputs) -> Array:
    """The op's `ieee` with every step rounded, in the type that the kernel computes in."""
    with np.errstate(all="ignore"):
        if case.op.name == "cast":
            return _cast(inputs[0], case.signature.dtype, case.signature.output)
        types = case.kernel.signature.inputs
        inputs = [x.astype(numpy_dtype(t), copy=False) for x, t in zip(inputs, types, strict=True)]
        return _ieee(case, inputs).astype(numpy_dtype(case.signature.output), copy=False)


def in_float64(case: Case, inputs: Inputs) -> Array:
    with np.errstate(all="ignore"):
        wide = _widened(inputs)
        # The C library's pow(1, NaN) is 1 only for a quiet NaN, and multiplying quietens it.
        is_pair = len(wide) > 1 and not case.signature.dtype.is_complex
        values = _ieee(case, [x * 1.0 for x in wide] if is_pair else wide)
        return values.astype(complex if case.signature.output.is_complex else float, copy=False)


def from_float64(case: Case, inputs: Inputs) -> Near:
    dtype = case.signature.output
    values = in_float64(case, inputs)
    with np.errstate(all="ignore"):
        exact = parts(values)
        # Beside a pole or a limit the finite part stands alone; an overflowed product counts.
        infinity = dt.float64.largest if len(inputs) > 1 else 0
        finite = np.nan_to_num(exact, posinf=infinity, neginf=infinity)
        size = np.abs(finite[0]) if len(finite) == 1 else np.hypot(*finite)
        floor = _floor(case, inputs)
        leading_bit = np.frexp(np.clip(np.fmax(size, floor), 5e-324, dt.float64.largest))[1]
        exponent = ulp_exponent(leading_bit, dtype)
        return Near(
            dtype,
            values.astype(numpy_dtype(dtype)),
            exponent,
            np.ldexp(exact, -exponent),
            np.zeros_like(exact),
            _sign_counts(inputs, exact) & ~((size > 0) & (size < floor)),
            is_dense=len(inputs) > 1 or case.signature.dtype.is_complex,
        )


def from_mpmath(case: Case, inputs: Inputs) -> Near:
    """`ieee` still says where the NaNs and the poles are, and which sign an exact zero has."""
    near = from_float64(case, inputs)
    rough = parts(in_float64(case, inputs))
    operands = _widened(inputs)
    columns = np.concatenate([parts(each) for each in operands])
    has_zero = (columns == 0).any(axis=0)
    is_open = np.isfinite(columns).all(axis=0) & ~np.isnan(rough).any(axis=0)
    is_open &= ~(has_zero & np.isinf(rough).any(axis=0))
    floors = np.broadcast_to(_floor(case, inputs), is_open.shape)
    for i in np.flatnonzero(is_open):
        point = [each[i].item() for each in operands]
        is_ordinary = bool(rough[:, i].any() and np.isfinite(rough[:, i]).all())
        exact = _exact(case, point, is_ordinary=is_ordinary)
        # mpmath has one zero, so it cannot tell atan2(-0, -1) from atan2(0, -1).
        if exact and not (has_zero[i] and _is_far_from(rough[:, i], exact)):
            _refine(near, i, exact, floors[i])
    return near


def _is_far_from(rough: Array, exact: list[Any]) -> bool:
    gap = max(abs(a - b) for a, b in zip(exact, rough.tolist(), strict=True))
    return bool(gap > abs(rough).max() / 2)


def _exact(case: Case, point: list[Any], *, is_ordinary: bool) -> list[Any] | None:
    """The parts of the value, or None where mpmath has none and `ieee` has a special one."""
    assert case.op.accuracy.exact is not None
    exponents = [math.frexp(part)[1] for each in point for part in (each.real, each.imag)]
    # A formula like x - tanh(x) cancels twice the digits that x is away from 1. The special
    # functions raise their own precision, and would be slow with more.
    extra = 0 if case.op.group == "special" else 2 * max(map(abs, exponents))
    with mpmath.workprec(_BITS + extra):
        try:
            value = case.op.accuracy.exact(
                mpmath.mp, *map(_to_mpmath, point), **case.rounded_attributes
            )
        except _NO_VALUE as error:
            if is_ordinary:
                raise ArithmeticError(f"mpmath fails on {case.name} at {point}") from error
            return None
        value = mpmath.mpmathify(value)
    if not mpmath.isfinite(value):
        return None
    return [value.real, value.imag] if case.signature.output.is_complex else [value.real]


def _to_mpmath(value: float | complex) -> Any:
    if not isinstance(value, complex):
        return mpmath.mpf(value)
    if not value:
        return mpmath.mpc(0)
    return mpmath.mpc(*(p or math.copysign(1, p) * _NUDGE for p in (value.real, value.imag)))


def _refine(near: Near, i: Any, exact: list[Any], floor: float) -> None:
    """Puts the exact value in the place of float64's."""
    rounded = near.rounded[i : i + 1].view(near.dtype.part.name)
    with mpmath.workprec(_BITS):
        size = max(mpmath.norm(exact), floor, 5e-324)
        leading_bit = mpmath.frexp(size)[1]
        if leading_bit > 2**30:
            return
        near.exponent[i] = exponent = int(ulp_exponent(leading_bit, near.dtype))
        for part, value in enumerate(exact):
            ulps = mpmath.ldexp(value, -exponent)
            near.high[part, i] = high = float(ulps)
            near.low[part, i] = float(ulps - high)
            # A nudged input leaves a trace in a part that is really zero.
            if rounded[part] or float(value):
                with np.errstate(over="ignore"):
                    rounded[part] = float(value)


def _sign_counts(inputs: Inputs, exact: Array) -> Array:
    if len(exact) == 1:
        return np.ones(exact.shape, bool)
    # Elsewhere a part that is zero is only small beside the modulus. Annex G leaves signs open
    # beside a NaN and where both parts are infinite, and gives none for two operands.
    columns = np.concatenate([parts(each) for each in inputs])
    is_on_axis = (columns == 0).any(axis=0) | (np.isinf(columns).sum(axis=0) == 1)
    may_underflow = ((columns != 0) & (abs(columns) < 1e-18)).any(axis=0)
    has_nan = np.isnan(columns).any(axis=0) | np.isnan(exact).any(axis=0)
    counts: Array = ~has_nan & (
        np.isinf(exact) | (is_on_axis & ~may_underflow & (len(inputs) == 1))
    )
    return counts


def _floor(case: Case, inputs: Inputs) -> Any:
    if case.op.accuracy.error_floor is None or case.signature.dtype.is_complex:
        return 0.0
    with np.errstate(all="ignore"):
        floor = case.op.accuracy.error_floor(np, *_widened(inputs))
    return np.where(np.isfinite(floor), floor, 0)


def _widened(inputs: Inputs) -> list[Array]:
    with np.errstate(invalid="ignore"):
        return [x.astype(complex if x.dtype.kind == "c" else float, copy=False) for x in inputs]


def _ieee(case: Case, inputs: Inputs) -> Array:
    if case.signature.dtype.is_complex and case.op.name in complex_references.IEEE:
        return complex_references.IEEE[case.op.name](*(z.astype(np.clongdouble) for z in inputs))
    function = case.op.accuracy.ieee
    if function is None:
        raise ValueError(f"{case.op.name} has no reference; give its definition `ieee=`")
    return np.asarray(function(np, scipy.special, *inputs, **case.rounded_attributes))


def _cast(x: Array, source: DType, target: DType) -> Array:
    if source.is_complex and not target.is_complex:
        x = x.real
    if source in dt.HALVES or target in dt.HALVES:
        x = x.astype(np.float32)
    if not target.is_integer:
        return x.astype(numpy_dtype(target))
    limits = np.iinfo(target.name)
    whole = [0 if v != v else int(min(max(v, limits.min), limits.max)) for v in x.tolist()]
    return np.array(whole, target.name)
