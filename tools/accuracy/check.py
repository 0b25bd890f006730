"""The sampled measurement of one case."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tflite_ops.language.dtypes import HALVES

from .cases import Array, Case, Inputs, Runner, is_in_reach
from .measure import Reference
from .reference import from_float64, needs_mpmath, reference
from .samples import every_input, joined, random_inputs, special_inputs

# mpmath judges one sample in this many. float64 screens the rest, and passes on the most suspect.
_SAMPLES_PER_EXACT_VALUE = 100


@dataclass(frozen=True)
class Worst:
    error: float
    inputs: tuple[Any, ...]
    result: Any
    expected: Any

    def __str__(self) -> str:
        point = ", ".join(map(str, self.inputs))
        return f"{self.error:.3f} ULP at ({point}): {self.result!s} for {self.expected!s}"


def worst_of(inputs: Inputs, right: Reference, results: Array, count: int = 1) -> list[Worst]:
    errors = right.errors(results)
    order = [errors.argmax()] if count == 1 else np.argsort(-errors, kind="stable")[:count]
    return [
        Worst(float(errors[i]), tuple(each[i] for each in inputs), results[i], right.rounded[i])
        for i in order
    ]


def is_exhaustive(case: Case) -> bool:
    """Whether the sample is the whole domain."""
    return len(case.signature.inputs) == 1 and case.signature.dtype in HALVES


def sample(case: Case, runners: Mapping[str, Runner], count: int, seed: int = 0) -> list[Array]:
    """The inputs to judge: the special values and `count` others, or the most telling of those."""
    if is_exhaustive(case):
        return [every_input(case.signature.dtype)]
    inputs = _in_reach(case, random_inputs(case, count, seed))
    if needs_mpmath(case):
        kept = max(count // _SAMPLES_PER_EXACT_VALUE, 1)
        rough = from_float64(case, inputs)
        suspects = [np.argsort(-rough.errors(run(inputs)))[: kept // 2] for run in runners.values()]
        chosen = np.unique(np.concatenate([np.arange(kept), *suspects]))
        inputs = [each[chosen] for each in inputs]
    return joined(_in_reach(case, special_inputs(case)), inputs)


def _in_reach(case: Case, inputs: Inputs) -> list[Array]:
    kept = is_in_reach(case, inputs)
    return [each[kept] for each in inputs]


def measure(
    case: Case, runners: Mapping[str, Runner], inputs: Inputs, count: int = 1
) -> dict[str, list[Worst]]:
    """The `count` worst points of each runner."""
    right = reference(case, inputs)
    return {name: worst_of(inputs, right, run(inputs), count) for name, run in runners.items()}
