"""How far a model's outputs are from TensorFlow's."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compiler import dtypes as dt
from .session import Session

Arrays = Mapping[str, Any]

_TOLERANCE = 1e-4
_HALF_TOLERANCES = {dtype.name: 4 * dtype.epsilon for dtype in dt.HALVES}


@dataclass
class Difference:
    signature: str | None
    output: str
    absolute: float
    relative: float
    tolerance: float
    passed: bool


def largest_errors(got: Any, expected: Any) -> tuple[float, float]:
    """Absolute, and relative to each value's magnitude or to a typical one if that is larger."""
    if got.shape != expected.shape:
        return np.inf, np.inf
    if expected.dtype.kind in "SUO":
        return (0, 0) if got.tolist() == expected.tolist() else (np.inf, np.inf)
    is_same = got == expected
    is_integer = expected.dtype.kind in "iub"
    wide = np.complex128 if "c" in (got.dtype.kind, expected.dtype.kind) else np.float64
    got, expected = got.astype(wide), expected.astype(wide)
    is_same |= np.isnan(got) & np.isnan(expected)
    is_finite = np.isfinite(got) & np.isfinite(expected)
    if not np.all(is_same | is_finite):
        return np.inf, np.inf
    if np.all(is_same):
        return 0, 0
    errors = abs(got[~is_same] - expected[~is_same])
    if is_integer:  # An index or a count that is off by one is wrong, however large it is.
        return (max(float(errors.max()), 1),) * 2
    scale = np.maximum(abs(expected[~is_same]), _typical_size(expected[is_finite]))
    return float(errors.max()), float((errors / np.where(scale > 0, scale, 1)).max())


def _typical_size(values: Any) -> float:
    """The mean magnitude, unless huge values such as masked logits would hide the rest's errors."""
    sizes = abs(values)
    small = np.sort(sizes[sizes > 0])[np.count_nonzero(sizes) // 10] if sizes.any() else 0
    return float(min(sizes.mean(), max(1, 10 * small)))


def differences(
    session: Session,
    reference: Callable[[Arrays], Arrays],
    trials: Sequence[Arrays],
    tolerance: float | None = None,
) -> list[Difference]:
    """The worst over `trials`, for each output."""
    pairs = []
    for inputs in trials:
        got = session.real_values(session(inputs), session.outputs)
        expected = _from_source(reference, session.real_values(inputs, session.inputs))
        if got.keys() != expected.keys():
            raise ValueError(
                f"the source's outputs are {sorted(expected)}, the model's {sorted(got)}"
            )
        pairs.append((got, expected))
    values = [each for _, expected in pairs for each in expected.values()]
    if all(not each.size or (each.dtype.kind in "fcV" and np.isnan(each).all()) for each in values):
        raise ValueError(
            "the source gives nothing but NaN on these inputs; give ones in its domain"
        )
    found = []
    for name, example in pairs[0][1].items():
        errors = [largest_errors(got[name], expected[name]) for got, expected in pairs]
        absolute, relative = map(max, zip(*errors, strict=True))
        limit = (
            _HALF_TOLERANCES.get(example.dtype.name, _TOLERANCE) if tolerance is None else tolerance
        )
        found.append(
            Difference(session.signature, name, absolute, relative, limit, relative <= limit)
        )
    return found


def _from_source(reference: Callable[[Arrays], Arrays], inputs: Arrays) -> dict[str, Any]:
    try:
        return {name: np.asarray(each) for name, each in reference(inputs).items()}
    except TypeError as error:
        shown = ", ".join(f"{name} {x.dtype.name} {list(x.shape)}" for name, x in inputs.items())
        raise ValueError(f"the source does not take the model's inputs: {shown}") from error
