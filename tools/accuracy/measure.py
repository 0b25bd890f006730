"""The error measure: ULPs of the exact value, where a wrong NaN, infinity or zero is infinite."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tflite_ops.language.dtypes import DType

from .cases import Array


def parts(values: Array) -> Array:
    """As float64, with a first axis that holds the one real or the two complex parts."""
    if values.dtype.kind == "c":
        return np.stack([values.real, values.imag], dtype=np.float64)
    return values.astype(np.float64)[None]


def ulp_exponent(leading_bit: Any, dtype: DType) -> Any:
    """log2 of an ULP, for a magnitude in [2^(leading_bit - 1), 2^leading_bit)."""
    return np.maximum(leading_bit - 1, 1 - dtype.part.bias) - dtype.part.mantissa_bits


@dataclass(frozen=True)
class SameAs:
    """A reference that leaves no room: the result is this, or it is infinitely wrong."""

    rounded: Array

    def errors(self, results: Array) -> Array:
        if results.dtype.kind in "iub":
            return np.where(results == self.rounded, 0, np.inf)
        with np.errstate(invalid="ignore"):
            got, wanted = parts(results), parts(self.rounded)
        equal = (got == wanted) & (np.signbit(got) == np.signbit(wanted))
        same = (equal | (np.isnan(got) & np.isnan(wanted))).all(axis=0)
        return np.where(same, 0, np.inf)


@dataclass(frozen=True)
class Near:
    """The exact value as (high + low) * 2^exponent, where 2^exponent is one ULP.

    Counting in ULPs keeps the digits of values that float64 itself would overflow or underflow.
    """

    dtype: DType
    rounded: Array
    """The nearest result, which says where a NaN, an infinity or a signed zero belongs."""
    exponent: Array
    high: Array
    low: Array
    sign_counts: Array
    """By part: whether a result of zero or infinity must have the sign of `rounded`."""
    is_dense: bool
    """With several real inputs, exact values come arbitrarily close to the overflow threshold, and
    only correct rounding could tell the side."""

    def errors(self, results: Array) -> Array:
        with np.errstate(all="ignore"):
            got, wanted = parts(results), parts(self.rounded)
            distance = np.abs((np.ldexp(got, -self.exponent) - self.high) - self.low)
            flipped = self.sign_counts & (np.signbit(got) != np.signbit(wanted))
            distance[(got == 0) & flipped] = np.inf
            same_special = (np.isnan(got) & np.isnan(wanted)) | (
                np.isinf(got) & np.isinf(wanted) & ~flipped
            )
            wrong = self._across_overflow(got, wanted, distance) if self.is_dense else np.inf
            distance = np.where(np.isfinite(got) & np.isfinite(wanted), distance, wrong)
            distance[same_special] = 0
            total: Array = distance[0] if len(got) == 1 else np.hypot(*distance)
        return total

    def _across_overflow(self, got: Array, wanted: Array, distance: Array) -> Array:
        """Counts an infinity as any number past the largest, unless the exact value is a float."""
        part = self.dtype.part
        past_largest = np.ldexp(1.0, part.bias + 1 - self.exponent)
        short = np.maximum(past_largest - np.sign(got) * self.high, 0)
        is_a_float = (np.ldexp(wanted, -self.exponent) == self.high) & (self.low == 0)
        is_open = np.isfinite(self.high) & ~np.isnan(got) & ~is_a_float.all(axis=0)
        return np.where(is_open, np.where(np.isinf(got), short, distance), np.inf)


Reference = SameAs | Near
