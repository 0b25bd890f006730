"""How far one array is from another."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...language import dtypes as dt
from ...runtime.strings import as_bytes

# Within these, nobody asks how sensitive the model is.
_TOLERANCES = {
    "float32": 1e-4,
    "complex64": 1e-4,
    "float64": 1e-9,
    "complex128": 1e-9,
    **{dtype.name: 4 * dtype.epsilon for dtype in dt.HALVES},
}


def default_tolerance(array: NDArray[Any]) -> float:
    return _TOLERANCES.get(array.dtype.name, 0.0)


def is_discrete(array: NDArray[Any]) -> bool:
    return array.dtype.name not in _TOLERANCES


def type_name(array: NDArray[Any]) -> str:
    return "string" if array.dtype.kind in "SUO" else array.dtype.name


def is_nan(array: NDArray[Any]) -> NDArray[np.bool_]:
    return np.zeros(array.shape, bool) if is_discrete(array) else np.asarray(np.isnan(array))


def is_breakdown(got: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.bool_]:
    """Where TensorFlow gives NaN, or overflows on the way to a result, as log(softmax(x)) can.

    A value near the largest float is no result, but an infinity that a kernel has clamped.
    """
    if is_discrete(expected) or expected.dtype.kind == "c":
        return is_nan(expected)
    is_moderate = abs(_wide(got)) < float(_limits(expected).max) / 16
    has_overflowed = np.isinf(expected) & (np.sign(got) == np.sign(expected)) & is_moderate
    return np.asarray(is_nan(expected) | has_overflowed)


def distances(got: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.float64]:
    """For each element. A NaN or an infinity that the other side lacks is infinitely far."""
    if expected.dtype.kind in "SUO":
        return np.where(as_bytes(got) == as_bytes(expected), 0, np.inf)
    with np.errstate(all="ignore"):
        apart = np.nan_to_num(abs(_wide(got) - _wide(expected)), nan=np.inf, posinf=np.inf)
    is_same = (got == expected) | (is_nan(got) & is_nan(expected))
    # An index or a count that is off by one is wrong, however large it is.
    return np.where(is_same, 0.0, np.maximum(apart, is_discrete(expected)))


def scales(expected: NDArray[Any]) -> NDArray[np.float64]:
    """What errors are relative to: each value's magnitude, or a typical one if that is larger."""
    if is_discrete(expected):
        return np.ones(expected.shape)
    sizes = np.nan_to_num(abs(_wide(expected)), nan=0, posinf=0)
    if not sizes.any():
        return np.ones(expected.shape)
    nonzero = sizes[sizes > 0]
    decile = np.partition(nonzero, nonzero.size // 10)[nonzero.size // 10]
    # Huge values, such as masked logits, would hide the others' errors.
    typical = min(sizes[np.isfinite(expected)].mean(), max(1, 10 * decile))
    return np.asarray(np.maximum(sizes, typical))


def negligible(expected: NDArray[Any]) -> float:
    """Either side may flush a subnormal number to zero."""
    return 0.0 if is_discrete(expected) else float(_limits(expected).smallest_normal)


def largest_errors(got: NDArray[Any], expected: NDArray[Any]) -> tuple[float, float]:
    """Absolute and relative."""
    if got.shape != expected.shape:
        return np.inf, np.inf
    apart = distances(got, expected)
    return float(apart.max(initial=0)), float(np.max(apart / scales(expected), initial=0))


def _limits(array: NDArray[Any]) -> Any:
    return np.finfo("float32" if array.dtype.name == "bfloat16" else array.dtype.name)


def _wide(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)
