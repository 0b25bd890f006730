"""Compares a runtime's answers with TensorFlow's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import scipy.stats

Outputs: TypeAlias = Mapping[str, Any]

# Of an element, and of its output's largest element. Cases are short and well conditioned.
_RELATIVE, _ABSOLUTE = 1e-4, 1e-5
_CHANCE = 1e-6


def difference(
    got: Sequence[Outputs], expected: Sequence[Outputs], *, shares_scale: bool = False
) -> str:
    """Empty if there is none. Several answers to one call are compared as samples.

    `shares_scale` is for gradients, of which one may be zero but for the rounding of the others.
    """
    scale = max(map(_largest, expected[0].values())) if shares_scale else 0
    if got[0].keys() != expected[0].keys():
        return f"the outputs are {sorted(got[0])}, not {sorted(expected[0])}"
    for name, first in expected[0].items():
        if got[0][name].dtype != first.dtype:
            return f"{name} is {got[0][name].dtype}, not {first.dtype}"
        compare = _of_samples if expected[1:] else partial(_of_values, least_scale=scale)
        if found := compare([each[name] for each in got], [each[name] for each in expected]):
            return f"{name} {found}"
    return ""


def _largest(values: Any) -> float:
    """The type's ends stand for an empty maximum or minimum, and set no scale."""
    return float(np.max(abs(values), initial=0, where=abs(values) < np.finfo(values.dtype).max))


def _of_values(got: Sequence[Any], expected: Sequence[Any], least_scale: float) -> str:
    (a,), (b,) = got, expected
    if a.shape != b.shape:
        return f"has shape {a.shape}, not {b.shape}"
    if b.dtype.kind in "fc":
        scale = max(_largest(b), least_scale)
        is_wrong = ~np.isclose(a, b, _RELATIVE, _ABSOLUTE * scale, equal_nan=True)
    else:
        is_wrong = np.asarray(a != b)
    return f"has {a[is_wrong][0]!r} for {b[is_wrong][0]!r}"[:200] if is_wrong.any() else ""


def _summary(draw: Any) -> dict[str, float]:
    values = draw.ravel().astype(float) if draw.size else np.zeros(1)
    return {
        "rank": draw.ndim,
        "size": draw.size,
        "first element": values[0],
        "last element": values[-1],
        "mean": values.mean(),
        "spread": values.std(),
    }


def _of_samples(got: Sequence[Any], expected: Sequence[Any]) -> str:
    """A Kolmogorov-Smirnov test of each summary, rounded so that equal draws stay equal."""
    summaries = [list(map(_summary, draws)) for draws in (got, expected)]
    for name in summaries[0][0]:
        a, b = (np.round([each[name] for each in side], 3) for side in summaries)
        if not scipy.stats.ks_2samp(a, b, method="asymp").pvalue > _CHANCE:
            return f"has another distribution of its {name}"
    return ""
