"""The error measure for `builtins_only`, whose stock arithmetic flushes subnormals to zero."""

from __future__ import annotations

from typing import Any

import numpy as np

from .cases import Array, Case, Inputs
from .measure import Near, SameAs
from .reference import in_own_type, reference

_SMALLEST_NORMAL = 2.0**-126


def _flushed(x: Array) -> Array:
    return x * (abs(x) >= _SMALLEST_NORMAL) if x.dtype.kind == "f" else x


class _Flushing(np.ndarray[Any, Any]):
    """Arithmetic on it flushes each result, for a reference that is computed step by step."""

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **_: Any) -> Any:
        plain = [np.asarray(x) if isinstance(x, _Flushing) else x for x in inputs]
        result = ufunc(*plain)
        if result.dtype.kind == "f":
            # The CPU asks whether it is subnormal at full precision, before it loses a bit.
            exact = ufunc(*(np.float64(np.float32(x)) for x in plain))
            result *= ~(abs(exact) < _SMALLEST_NORMAL * (1 - 2.0**-25))
        return result.view(_Flushing)


def flushed_errors(case: Case, inputs: Inputs, results: Array) -> Array:
    """In ULPs of at least the smallest normal float32. A subnormal input may count as 0."""
    with np.errstate(invalid="ignore", over="ignore"):
        flushed = list(map(_flushed, inputs))
        errors = [_errors(case, each, results) for each in (inputs, flushed)]
        if case.op.group == "gradient" and not case.bound:
            steps = in_own_type(case, [x.view(_Flushing) for x in flushed])
            errors.append(SameAs(np.asarray(steps)).errors(results))
    return np.asarray(np.min(errors, axis=0))


def _errors(case: Case, inputs: Inputs, results: Array) -> Array:
    right = reference(case, inputs)
    errors = right.errors(results)
    if not isinstance(right, Near):
        return errors
    ulp = np.ldexp(1.0, right.exponent).reshape(errors.shape)
    return np.asarray(errors * np.minimum(ulp / _SMALLEST_NORMAL, 1))
