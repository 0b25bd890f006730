"""Solves one approximation problem, for coefficients that are exact in the target type.

The problem is a linear program on a grid. SciPy solves it in float64, so it only ever sees an
orthonormal basis and a residual scaled to 1; mpmath holds everything else. Coefficients are rounded
one at a time, lowest power first, and the rest refitted to absorb each rounding.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import mpmath as mp
import numpy as np
from scipy.optimize import linprog

from tflite_ops.language.dtypes import DType
from tflite_ops.language.fitted import Problem

PRECISION = 256
_POINTS_PER_COEFFICIENT = 12
_DENOMINATOR_PASSES = 8
# On an interval with no upper end, half of the points lie within this distance of the lower.
_HALF_LINE_MIDDLE = 4

Column = list[Any]


def sample(problem: Problem, count: int) -> tuple[Column, Column, Column]:
    """Chebyshev points, which avoid the ends and the middle, with their values and weights."""
    low, high = map(mp.mpf, problem.interval)
    count += count % 2
    shares = [(1 - mp.cospi((i + 0.5) / count)) / 2 for i in range(count)]
    if mp.isinf(high):
        points = [low + _HALF_LINE_MIDDLE * share / (1 - share) for share in shares]
    else:
        points = [low + (high - low) * share for share in shares]
    values = [mp.mpf(problem.target(mp, t)) for t in points]
    if problem.weight is None:
        return points, values, [1 / abs(value) for value in values]
    return points, values, [abs(problem.weight(mp, t)) for t in points]


def weighted_error(problem: Problem, row: Sequence[float], count: int) -> float:
    split = problem.degrees[0] + 1
    with mp.workprec(PRECISION):
        return max(
            float(abs(_value(row[:split], t) / _value([1, *row[split:]], t) - value) * weight)
            for t, value, weight in zip(*sample(problem, count), strict=True)
        )


def solve(problem: Problem, dtype: DType) -> list[float]:
    """The numerator's coefficients, then the denominator's after its 1."""
    top, bottom = problem.degrees
    # Unknowns as (power, is in the denominator). The last is the first to be rounded.
    unknowns = [(k, False) for k in range(top + 1)] + [(k, True) for k in range(1, bottom + 1)]
    unknowns.sort(reverse=True)
    with mp.workprec(PRECISION):
        points, values, weights = sample(problem, _POINTS_PER_COEFFICIENT * (len(unknowns) + 2))
        growth = mp.mpf(mp.isinf(problem.interval[1])) / _HALF_LINE_MIDDLE
        denominator = [mp.binomial(bottom, k) * growth**k for k in range(bottom + 1)]
        for passes_left in reversed(range(_DENOMINATOR_PASSES if bottom else 1)):
            # P/Q - f = (P - f Q)/Q is linear once the outer Q is the last pass's.
            scales = [w / abs(_value(denominator, t)) for t, w in zip(points, weights, strict=True)]
            grid = list(zip(points, values, scales, strict=True))
            columns = [
                [t**k * s * (-f if is_below else 1) for t, f, s in grid] for k, is_below in unknowns
            ]
            goal = [f * s for _, f, s in grid]
            found = _solve_linear(columns, goal, None if passes_left else dtype)
            solution = dict(zip(unknowns, found, strict=True))
            denominator = [1, *(solution[k, True] for k in range(1, bottom + 1))]
    return [float(c) for c in (*(solution[k, False] for k in range(top + 1)), *denominator[1:])]


def _solve_linear(columns: list[Column], goal: Column, rounded_to: DType | None) -> Column:
    """The multiples of the columns whose sum is nearest `goal` in the maximum norm."""
    basis, lengths = _orthonormalize(columns)
    weights: Column = []
    solution: Column = []
    for last in reversed(range(len(columns))):
        if rounded_to or not weights:
            weights = _nearest_in_span(basis[: last + 1], goal)
        coefficient = weights[last] / lengths[last]
        if rounded_to:
            with mp.workprec(rounded_to.mantissa_bits + 1):
                coefficient = +coefficient
            goal = _minus(goal, coefficient, columns[last])
        else:
            shares = [mp.fdot(columns[last], vector) for vector in basis[:last]]
            weights = _minus(weights[:last], coefficient, shares)
        solution.append(coefficient)
    return solution[::-1]


def _nearest_in_span(basis: list[Column], goal: Column) -> Column:
    projection = [mp.fdot(vector, goal) for vector in basis]
    residual = [g - mp.fdot(projection, row) for g, *row in zip(goal, *basis, strict=True)]
    scale = max(map(abs, residual))
    if not scale:
        return projection
    matrix = np.array(basis, dtype=float).T
    wanted = np.array([each / scale for each in residual], dtype=float)
    slack = -np.ones((len(goal), 1))
    program = linprog(
        c=[0] * len(basis) + [1],
        A_ub=np.block([[matrix, slack], [-matrix, slack]]),
        b_ub=np.concatenate([wanted, -wanted]),
        bounds=(None, None),
    )
    return [p + scale * float(x) for p, x in zip(projection, program.x[:-1], strict=True)]


def _orthonormalize(columns: list[Column]) -> tuple[list[Column], Column]:
    basis: list[Column] = []
    lengths = []
    for column in columns:
        for vector in basis:
            column = _minus(column, mp.fdot(column, vector), vector)
        lengths.append(mp.sqrt(mp.fdot(column, column)))
        basis.append([each / lengths[-1] for each in column])
    return basis, lengths


def _minus(column: Column, factor: Any, other: Column) -> Column:
    return [a - factor * b for a, b in zip(column, other, strict=True)]


def _value(coefficients: Sequence[Any], t: Any) -> Any:
    return mp.fsum(c * t**k for k, c in enumerate(coefficients))
