"""Cheap upper bounds on the error in each block of consecutive float32 inputs.

A screen only decides which blocks the sweep must judge in full. Where it cannot vouch for a block,
it says infinity or NaN.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tflite_ops.arrays.promotion import numpy_dtype
from tflite_ops.language.dtypes import float32
from tflite_ops.ops.accuracy import CORRECTLY_ROUNDED

from .cases import Array, Case
from .reference import in_float64, in_own_type, is_compared_exactly

BLOCK = 2048
BINADE = 1 << float32.mantissa_bits

Bound = Callable[[Array], Array]
"""From results, one block to a row, to a bound for each row."""
Screen = Callable[[slice, Array], Bound]
"""Takes some of a binade's blocks, and their inputs."""

_INFINITY = float32.bit_pattern(np.inf)
# In ULPs. A block that varies by less counts as constant, and this also covers float64's rounding.
_FLAT = 1e-4
# Chebyshev points, ends included. Every other one is a node, and the rest check the interpolant.
_POINTS = np.rint((1 - np.cos(np.linspace(0, np.pi, 9))) / 2 * (BLOCK - 1)).astype(np.uint32)
_LAGRANGE = np.linalg.solve(
    np.vander(_POINTS[::2] / BLOCK, 5).T, np.vander(np.arange(BLOCK) / BLOCK, 5).T
)
_LAGRANGE_32 = _LAGRANGE.astype(np.float32)
_FROM_SINE_AND_COSINE: dict[str, Callable[[Callable[[], Array], Callable[[], Array]], Array]] = {
    "sin": lambda sine, cosine: sine(),
    "cos": lambda sine, cosine: cosine(),
    "tan": lambda sine, cosine: sine() / cosine(),
}


def screen(case: Case, starts: Array) -> Screen:
    """For the binade whose blocks begin at these bit patterns."""
    if case.bound <= CORRECTLY_ROUNDED:
        return _by_equality(case)
    if case.op.name in _FROM_SINE_AND_COSINE and 32 <= abs(starts.view(np.float32)[0]) < np.inf:
        return _by_angle_addition(case, starts)
    return _by_interpolation(case, starts)


def _by_equality(case: Case) -> Screen:
    """Rounding float64's result again is harmless for the operations that IEEE 754 defines."""
    evaluate = in_own_type if is_compared_exactly(case) else in_float64
    output = numpy_dtype(case.signature.output)
    bits = case.signature.output.unsigned.name

    def prepare(_: slice, x: Array) -> Bound:
        wanted = evaluate(case, [x]).astype(output, copy=False)

        def bound(results: Array) -> Array:
            differs = results.view(bits) != wanted.view(bits)
            if differs.any():
                differs &= ~(np.isnan(results) & np.isnan(wanted))
            return np.where(differs.any(axis=1), np.inf, 0)

        return bound

    return prepare


def _position(values: Array) -> Array:
    """The bit pattern of |values| as float32, with a fraction: one ULP is one step."""
    size = np.abs(values)
    exponent = np.frexp(np.maximum(size, float32.smallest_normal))[1] - 1
    steps = np.ldexp(size, float32.mantissa_bits - exponent)
    position = steps + (exponent + float32.bias - 1) * float(BINADE)
    return np.where(position >= _INFINITY - 0.5, _INFINITY, position)


def _by_interpolation(case: Case, starts: Array) -> Screen:
    """Compares bit patterns with a quartic through five reference values of the block."""
    values = in_float64(case, [(starts[:, None] + _POINTS).view(np.float32)])
    is_nan, is_negative = np.isnan(values), np.signbit(values)
    position = _position(values)
    lowest, highest = position.min(axis=1), position.max(axis=1)
    middle = np.rint(np.nan_to_num(position[:, len(_POINTS) // 2]))
    offsets = position - middle[:, None]
    misfit = np.abs(offsets[:, ::2] @ _LAGRANGE[:, _POINTS[1::2]] - offsets[:, 1::2]).max(axis=1)
    # The misfit is seen at four places only, and the quartic is evaluated in float32.
    slack = 4 * misfit + 4 * float32.epsilon * np.abs(offsets).max(axis=1) + _FLAT
    slack[is_negative.any(axis=1) != is_negative.all(axis=1)] = np.inf
    base = (middle.astype(np.uint32) | is_negative[:, 0].astype(np.uint32) << 31).view(np.int32)
    nodes = offsets[:, ::2].astype(np.float32)
    is_flat = highest - lowest < _FLAT
    # A result that is fewer steps from the reference than this is still zero or past it, is still
    # finite (or the infinity that belongs there), and is not beyond the next power of two.
    room = np.minimum(lowest + 1, np.where(lowest == _INFINITY, 1, _INFINITY - highest))
    room_in_binade = (lowest // BINADE + 1) * BINADE + 1 - highest

    def prepare(rows: slice, _: Array) -> Bound:
        if is_nan[rows].all():
            return lambda results: np.where(np.isnan(results).all(axis=1), 0, np.inf)
        quartic = None if is_flat[rows].all() else nodes[rows] @ _LAGRANGE_32

        def bound(results: Array) -> Array:
            bits = results.view(np.int32)
            if quartic is None:
                ends = np.stack([bits.min(axis=1), bits.max(axis=1)]).astype(np.float64)
                steps = np.abs(ends - base[rows] - nodes[rows, 2]).max(axis=0)
            else:
                gaps = (bits - base[rows, None]).astype(np.float32)
                gaps -= quartic
                steps = np.abs(gaps, out=gaps).max(axis=1)
            steps = steps + slack[rows]
            ulps = np.where(steps < room_in_binade[rows], steps, 2 * steps)
            return np.where(steps < room[rows], ulps, np.inf)

        return bound

    return prepare


def _by_angle_addition(case: Case, starts: Array) -> Screen:
    """A block spans many periods, but each input is its start plus one of the same 2048 angles."""
    first = starts.view(np.float32).astype(np.float64)
    angles = np.arange(BLOCK) * ((first[1] - first[0]) / BLOCK)
    table = np.stack([np.cos(angles), np.sin(angles)])
    for_sine = np.stack([np.sin(first), np.cos(first)], axis=1)
    for_cosine = for_sine[:, ::-1] * [1, -1]
    combine = _FROM_SINE_AND_COSINE[case.op.name]

    def prepare(rows: slice, _: Array) -> Bound:
        values = combine(lambda: for_sine[rows] @ table, lambda: for_cosine[rows] @ table)
        binade = (values.view(np.int64) & 0x7FF << 52).view(np.float64)
        # Sine and cosine are each off by up to 2^-50, which matters only beside their roots.
        slack = 2.0**-22 * np.maximum(1 / binade.min(axis=1), binade.max(axis=1))

        def bound(results: Array) -> Array:
            gaps = results.astype(np.float64)
            gaps -= values
            gaps /= binade
            ulps: Array = np.abs(gaps, out=gaps).max(axis=1) * BINADE + slack
            return ulps

        return bound

    return prepare
