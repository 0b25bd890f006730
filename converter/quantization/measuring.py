"""The error of a quantized model's outputs against the float model's."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...model_file import Model, Operator, Tensor
from ..checking.child import Child, Failure, Limits
from ..compatibility.older_types import MOVE_DATA
from ..errors import ConversionError
from .running import Arrays, CannotRunError, Case, Host, Runnable

Errors = dict[str, float]

_PASS_ON_CHOICES = (MOVE_DATA | {"CAST", "ONE_HOT"}) - {"SELECT", "SELECT_V2"}
_JUMPS = ("CEIL", "FLOOR", "ROUND", "SIGN")
_SIMPLE_CHOICES = ("ARG_MAX", "ARG_MIN", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
_RANKINGS = ("ARG_MAX", "ARG_MIN", "TOPK_V2")
# Near ties flip fewer choices than this. More are lost if, say, a mask dwarfs the logits.
_MOST_TIES = 0.25
_FEWEST_HARD_CASES = 4


def _is_real(tensor: Tensor) -> bool:
    return "float" in tensor.dtype or "complex" in tensor.dtype


def _judged_by(output: Tensor, producers: Mapping[Tensor, Operator]) -> list[Tensor]:
    """The output or, if it comes from a choice such as an argmax, the numbers behind that.

    A near tie flips a choice at any precision, so the choice itself says little.
    """
    numbers, choices, is_chosen = [], [], False
    pending = [output]
    for tensor in pending:
        source = producers.get(tensor)
        if source is None or source.name == "SHAPE":
            continue
        is_discrete = source.name in _JUMPS or not all(map(_is_real, source.outputs))
        if source.called_subgraphs or not (is_discrete or source.name in _PASS_ON_CHOICES):
            numbers += [tensor] * _is_real(tensor)
            continue
        inputs = [each for each in dict.fromkeys(source.inputs) if not each.is_constant]
        is_chosen |= is_discrete and any(map(_is_real, inputs))
        choices += [tensor] * (source.name in _SIMPLE_CHOICES)
        pending += [each for each in inputs if each not in pending]
    return numbers + choices if is_chosen and numbers else [output]


def _squares(got: Any, expected: NDArray[Any], is_ranked: bool) -> tuple[float, float]:
    """The sums of squares of the error and of the value, or counts of wrong and of all values."""
    if got is None or got.shape != expected.shape:
        return math.inf, 1
    if expected.dtype.kind in "biuOSU":
        return float(np.count_nonzero(got != expected)), expected.size
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    got, expected = got.astype(wide), expected.astype(wide)
    finite = np.isfinite(expected)
    if not np.array_equal(got[~finite], expected[~finite], equal_nan=True):
        return math.inf, 1
    got, expected = got[finite], expected[finite]
    # An offset that all scores share changes no ranking, and would hide their error.
    value = expected - expected.mean() if is_ranked and expected.size > 1 else expected
    error, size = (float(np.linalg.norm(each)) ** 2 for each in (got - expected, value))
    return math.inf if math.isnan(error) else error, size


def _relative(tensor: Tensor, error: float, size: float) -> float:
    share = float(error / size) if size else math.inf if error else 0.0
    return math.sqrt(share) if _is_real(tensor) else share


def worst(errors: Errors) -> float:
    return max(errors.values(), default=0.0)


class Judge:
    """It runs models in a child, since integer kernels abort on scales that they cannot take."""

    def __init__(self, model: Model, cases: Sequence[Case], runtimes: Sequence[str]) -> None:
        self._cases, self._runtimes = cases, runtimes
        self._outputs: dict[str, list[Tensor]] = {}
        self.watched: dict[str, list[Tensor]] = {key: [] for key in model.signatures}
        for key in dict.fromkeys(case[-1].key for case in cases):
            producers = model.signatures[key].subgraph.producers()
            for name, tensor in model.signatures[key].outputs.items():
                label = f"{key}/{name}" if len(model.signatures) > 1 else name
                self._outputs[label] = _judged_by(tensor, producers)
                self.watched[key] += [t for t in self._outputs[label] if t not in self.watched[key]]
        self._ranked = {each.inputs[0] for each in model.operators() if each.name in _RANKINGS}
        self._child, self._limits = Child(Host), Limits()
        self._loaded: Runnable | None = None

    def learn(self, model: Model) -> None:
        """Runs the float model."""
        runnable = self.runnable(model)
        if failure := self._load(runnable):
            raise CannotRunError(f"the float model cannot be loaded here: {failure.message}")
        start = time.perf_counter()
        if isinstance(expected := self._results(runnable, self._cases, {}), Failure):
            raise ConversionError(f"the float model fails on the samples: {expected.message}")
        self._expected, self._has_state = expected, runnable.has_state
        # Rounding may keep a loop from ending. The slowest integer kernels take 50 times as long.
        self._limits = Limits(seconds=30 + 200 * (time.perf_counter() - start))

    def close(self) -> None:
        self._child.close()

    def runnable(self, model: Model) -> Runnable:
        return Runnable.of(model, self.watched, self._runtimes)

    def errors(self, model: Runnable, cases: Sequence[int] = (), **more: NDArray[Any]) -> Errors:
        """Each output's RMS error over its RMS value, through these cases or else all."""
        totals: defaultdict[Tensor, NDArray[Any]] = defaultdict(lambda: np.zeros(2))
        for _, tensor, squares in self._compared(model, cases, more):
            totals[tensor] += squares
        errors = {}
        for name, tensors in self._outputs.items():
            found = {t: _relative(t, *totals[t]) for t in tensors}
            counted = (t for t in found if _is_real(t) or len(found) == 1 or found[t] > _MOST_TIES)
            errors[name] = max(found[each] for each in counted)
        return errors

    def hardest_cases(self, build: Callable[[], Model]) -> Sequence[int]:
        """The quarter of each signature's cases on which it does worst, or () for all."""
        if self._has_state or len(self._cases) <= _FEWEST_HARD_CASES:
            return ()
        compared = self._compared(self.runnable(build()), (), {})
        found = [(_relative(tensor, *squares), number) for number, tensor, squares in compared]
        ranked = defaultdict(list)
        for index in dict.fromkeys(i for _, i in sorted(found, key=lambda each: -each[0])):
            ranked[self._cases[index][-1].key].append(index)
        return [i for r in ranked.values() for i in r[: max(len(r) // 4, _FEWEST_HARD_CASES)]]

    def _load(self, model: Runnable) -> Failure | None:
        failure = None if model is self._loaded else self._child.call(Limits(), "load", model)
        self._loaded = None if failure else model
        return failure

    def _results(self, model: Runnable, cases: Sequence[Case], more: Any) -> list[Arrays] | Failure:
        results = self._load(model) or self._child.call(self._limits, "run", cases, more)
        self._loaded = None if isinstance(results, Failure) else model
        return results

    def _compared(
        self, model: Runnable, numbers: Sequence[int], more: Any
    ) -> Iterator[tuple[int, Tensor, tuple[float, float]]]:
        numbers = numbers or range(len(self._cases))
        results = self._results(model, [self._cases[each] for each in numbers], more)
        for place, number in enumerate(numbers):
            for index, tensor in enumerate(self.watched[self._cases[number][-1].key]):
                got = None if isinstance(results, Failure) else results[place][index]
                expected = self._expected[number][index]
                yield number, tensor, _squares(got, expected, tensor in self._ranked)
