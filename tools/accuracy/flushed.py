"""The error measure for `builtins_only`, whose stock arithmetic flushes subnormals to zero."""

from __future__ import annotations

import numpy as np

from .cases import Array, Case, Inputs
from .measure import Near
from .reference import reference

_SMALLEST_NORMAL = 2.0**-126


def flushed_errors(case: Case, inputs: Inputs, results: Array) -> Array:
    """In ULPs of at least the smallest normal float32. A subnormal input may count as 0."""
    with np.errstate(invalid="ignore", over="ignore"):
        flushed = [x * (abs(x) >= _SMALLEST_NORMAL) if x.dtype.kind == "f" else x for x in inputs]
        errors = [_errors(case, each, results) for each in (inputs, flushed)]
    return np.asarray(np.min(errors, axis=0))


def _errors(case: Case, inputs: Inputs, results: Array) -> Array:
    right = reference(case, inputs)
    errors = right.errors(results)
    if not isinstance(right, Near):
        return errors
    ulp = np.ldexp(1.0, right.exponent).reshape(errors.shape)
    return np.asarray(errors * np.minimum(ulp / _SMALLEST_NORMAL, 1))
