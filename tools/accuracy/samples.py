"""Inputs that find faults: special values, every magnitude, and the places where something changes.

A point is held as columns, one per real operand and two per complex one.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from tflite_ops.arrays.promotion import numpy_dtype
from tflite_ops.language import dtypes as dt
from tflite_ops.language.dtypes import DType
from tflite_ops.language.trace import Graph

from .cases import Array, Case, Inputs
from .measure import parts
from .reference import in_float64, is_compared_exactly

# The float64 closest to a multiple of pi/2, where argument reduction loses the most digits.
_HARDEST_ANGLE = math.ldexp(6381956970095103, 797)
_LATTICE = [
    *(k / 16 for k in range(1, 65)),
    *(k / 2 for k in range(9, 65)),
    *(k * math.pi / 4 for k in (*range(1, 17), 100, 1001, 10**4, 10**5, 10**6, 10**9)),
    *(k * math.log(2) / 2 for k in range(1, 9)),
    *(2.0**k for k in range(-64, 65)),
    _HARDEST_ANGLE,
]


def special_inputs(case: Case) -> list[Array]:
    """Every combination of the special values."""
    dtypes = _column_types(case)
    choices = [_special_values(dtype, is_brief=len(dtypes) > 2) for dtype in dtypes]
    return _operands(case, [each.ravel() for each in np.meshgrid(*choices)])


def every_input(dtype: DType) -> Array:
    """All the values of a 16-bit type."""
    return np.arange(1 << 16, dtype=np.uint16).view(numpy_dtype(dtype))


def random_inputs(case: Case, count: int, seed: int = 0) -> list[Array]:
    """About `count` points, in a random order."""
    random = np.random.default_rng(seed)
    share = max(count // 5, 1)
    ranges = [
        limits
        for dtype, limits in zip(case.signature.inputs, case.op.typical, strict=False)
        for _ in range(1 + dtype.is_complex)
    ]
    with np.errstate(all="ignore"):
        columns = [
            _column(case, dtype, limits, share, random)
            for dtype, limits in zip(_column_types(case), ranges, strict=True)
        ]
        if case.signature.dtype.part.is_float and not is_compared_exactly(case):
            edges = _around_edges(case, columns, share, random)
            columns = [np.concatenate(pair) for pair in zip(columns, edges, strict=True)]
    order = random.permutation(len(columns[0]))
    return _operands(case, [column[order] for column in columns])


def joined(*groups: Inputs) -> list[Array]:
    return [np.concatenate(operand) for operand in zip(*groups, strict=True)]


def _column_types(case: Case) -> list[DType]:
    return [dtype.part for dtype in case.signature.inputs for _ in range(1 + dtype.is_complex)]


def _operands(case: Case, columns: Inputs) -> list[Array]:
    rest = iter(columns)
    return [
        np.stack([next(rest), next(rest)], axis=1).view(dtype.name)[:, 0]
        if dtype.is_complex
        else next(rest)
        for dtype in case.signature.inputs
    ]


def _special_values(dtype: DType, *, is_brief: bool = False) -> Array:
    if dtype is dt.bool_:
        return np.array([False, True])
    if dtype.is_integer:
        limits = np.iinfo(dtype.name)
        values = [0, 1, 2, dtype.bits - 1, dtype.bits, limits.max, limits.max - 1, limits.min]
        return np.array([*values, *([-1, -2, limits.min + 1] if limits.min else [])], dtype.name)
    smallest = dtype.smallest_normal * dtype.epsilon
    if is_brief:
        others, both_signs = [0.5, smallest, dtype.largest], [0, 1, math.inf]
    else:
        others = []
        both_signs = [0, smallest, dtype.smallest_normal, 0.5, 1, 2, 3, dtype.largest, math.inf]
        both_signs += [1 - dtype.epsilon / 2, 1 + dtype.epsilon]
    everything = [*both_signs, *(-float(each) for each in both_signs), *others, math.nan]
    return np.array(everything).astype(numpy_dtype(dtype))


def _column(
    case: Case, dtype: DType, limits: tuple[float, float], share: int, random: np.random.Generator
) -> Array:
    """Four shares that keep to one kind of value, of which the ends mix with other columns'."""
    array_type = numpy_dtype(dtype)
    if dtype is dt.bool_:
        return random.random(4 * share) < 0.5
    patterns = np.frombuffer(random.bytes(share * array_type.itemsize), array_type)
    typical = random.uniform(*limits, share).astype(array_type)
    signs = random.choice([-1.0, 1.0], (2, share))
    if dtype.is_integer:
        small = (signs[0] * random.integers(0, 128, share)).astype(np.int64).astype(array_type)
        kinds = [
            patterns,
            typical,
            small,
            patterns >> random.integers(0, dtype.bits, share, dtype.name),
        ]
    else:
        moderate = (signs[0] * 2 ** random.uniform(-12, 12, share)).astype(array_type)
        marks = [*_LATTICE, *_special_values(dtype).astype(float)]
        own = [*set(_thresholds(case.kernel.graph))] or marks
        centres = np.where(
            random.random(share) < 0.5,
            random.choice(marks, share),
            random.choice(sorted(own), share),
        )
        nearby = _jitter((signs[1] * centres).astype(array_type), dtype, random)
        kinds = [patterns, typical, moderate, nearby]
    column = np.stack(kinds)
    column[:, share // 2 :] = random.permuted(column[:, share // 2 :], axis=0)
    return column.ravel()


def _thresholds(graph: Graph) -> Iterator[float]:
    """The constants other than coefficients, with their square roots and inverses."""
    for node in graph.nodes:
        values = (
            [] if node.kind == "fma" else [o.data for o in node.operands if o.kind == "constant"]
        )
        if node.kind in ("call", "branch", "loop"):
            call = getattr(node.data, "call", None) or getattr(node.data, "step", node.data)
            values += call.fixed_keywords.values()
            yield from _thresholds(call.graph)
        for value in values:
            if isinstance(value, float) and 0 < abs(value) < math.inf:
                yield from (abs(value), math.sqrt(abs(value)), 1 / abs(value))


def _jitter(values: Array, dtype: DType, random: np.random.Generator) -> Array:
    """Moves half of them by up to two ULPs, and the others by any distance within a binade."""
    far = 2 ** random.uniform(0, dtype.mantissa_bits, len(values)) * random.choice(
        [-1, 1], len(values)
    )
    steps = np.where(random.random(len(values)) < 0.5, random.integers(-2, 3, len(values)), far)
    moved: Array = values.view(dtype.signed.name) + steps.astype(dtype.signed.name)
    return moved.view(values.dtype)


def _around_edges(
    case: Case, columns: list[Array], count: int, random: np.random.Generator
) -> list[Array]:
    """Points near roots, poles, overflow and the ends of the domain, found by bisection."""
    dtype = case.signature.dtype.part
    pool = [column[random.integers(0, len(column), 2048)] for column in columns]
    found = []
    for index in range(len(pool)):
        points, ends = list(pool), np.copysign(random.permutation(pool[index]), pool[index])

        def kinds(points: list[Array], bits: Array, index: int = index) -> Array:
            moved = [*points[:index], bits.view(points[index].dtype), *points[index + 1 :]]
            values = parts(in_float64(case, _operands(case, moved)))
            limits = [0, dtype.smallest_normal * dtype.epsilon / 2, dtype.largest]
            kind: Array = np.nan_to_num(np.sign(values), nan=9) * np.searchsorted(
                limits, abs(values)
            )
            return kind

        low, high = (each.view(dtype.signed.name) for each in (points[index], ends))
        chosen = np.flatnonzero((kinds(points, low) != kinds(points, high)).any(axis=0))[:256]
        points, low, high = [each[chosen] for each in points], low[chosen], high[chosen]
        start = kinds(points, low)
        for _ in range(dtype.bits):
            middle = low + (high - low) // 2
            same = (kinds(points, middle) == start).all(axis=0)
            low, high = np.where(same, middle, low), np.where(same, high, middle)
        picks = random.integers(0, len(low), count // len(pool)) if len(low) else chosen
        points = [each[picks] for each in points]
        points[index] = _jitter(low[picks].view(ends.dtype), dtype, random)
        found.append(points)
    return joined(*found)
