"""Decides whether the file's outputs of one call are TensorFlow's, but for rounding."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import differences
from .interpreter import Arrays
from .verdicts import Difference

# An error may be this many times the widest that noise has caused so far.
_MARGIN = 4


class Judged:
    """One output. What is allowed starts tight, and widens with each run under noise."""

    def __init__(
        self,
        got: NDArray[Any],
        expected: NDArray[Any],
        tolerance: float | None,
        *,
        is_random: bool,
        may_be_more_exact: bool,
    ) -> None:
        self._got, self._expected = got, expected
        self._tolerance, self._may_be_more_exact = tolerance, may_be_more_exact
        self._is_random = is_random
        self._view = ""
        self._is_shape_settled = True
        self.has_values = got.shape == expected.shape and not (is_random or self._type_problem())
        if not self.has_values:
            return
        self._errors = differences.distances(got, expected)
        if may_be_more_exact:
            self._errors[differences.is_breakdown(got, expected)] = 0
        self._scales = differences.scales(expected)
        if tolerance is None:
            tolerance = differences.default_tolerance(expected)
        self._tight = tolerance * self._scales + differences.negligible(expected)
        self._allowed = self._tight

    def seen(self, view: Callable[[NDArray[Any]], NDArray[Any]], wording: str) -> Judged:
        """A new judgement, of a function of the output."""
        judged = Judged(
            view(self._got),
            view(self._expected),
            self._tolerance,
            is_random=self._is_random,
            may_be_more_exact=self._may_be_more_exact,
        )
        judged._view = f" {wording}"
        return judged

    def admits(self, other: NDArray[Any]) -> bool:
        if other.shape != self._expected.shape:
            return False
        return bool((differences.distances(other, self._expected) <= self._allowed).all())

    def admit_anything(self) -> None:
        self._allowed = np.full_like(self._allowed, np.inf)

    def widen(self, noisy: NDArray[Any]) -> None:
        if noisy.shape != self._expected.shape:
            self._is_shape_settled = False
        elif self.has_values:
            spread = differences.distances(noisy, self._expected)
            if differences.is_discrete(noisy):  # A tie: any of the candidates may win.
                spread[spread > 0] = np.inf
            self._allowed = np.maximum(self._allowed, self._tight + _MARGIN * spread)

    def _type_problem(self) -> str | None:
        got, expected = map(differences.type_name, (self._got, self._expected))
        return None if got == expected else f"is {got}, where TensorFlow's is {expected}"

    def problem(self) -> str | None:
        got, expected = self._got, self._expected
        may_differ = (self._is_random or not self._is_shape_settled) and got.ndim == expected.ndim
        if self._type_problem() or may_differ:
            return self._type_problem()
        if got.shape != expected.shape:
            return f"has the shape {list(got.shape)}, where TensorFlow's has {list(expected.shape)}"
        is_wrong = self._errors > self._allowed
        if not is_wrong.any():
            return None
        worst = np.unravel_index(np.argmax(np.where(is_wrong, self._errors, -1)), got.shape)
        place = f" at {list(map(int, worst))}" if worst else ""
        share = f" ({is_wrong.sum()} of {got.size} values differ)" if worst else ""
        found = f"is {got[worst]!s}{self._view}{place}"
        return f"{found}, where TensorFlow gives {expected[worst]!s}{share}"

    def difference(self, signature: str, name: str) -> Difference:
        problem = self.problem()
        if not self.has_values or not self._errors.size:
            error = np.inf if problem else 0.0
            tolerance = differences.default_tolerance(self._expected)
            return Difference(signature, name, error, error, tolerance, problem, self._is_random)
        relative = self._errors / self._scales
        is_counted = self._errors > self._allowed if problem else True
        worst = np.argmax(np.where(is_counted, relative, -1))
        tolerance = np.ravel(self._allowed / self._scales)[worst]
        absolute = float(self._errors.max())
        return Difference(
            signature, name, absolute, float(np.ravel(relative)[worst]), float(tolerance), problem
        )


def widen(outputs: dict[str, Judged], noisy_runs: Iterable[Arrays]) -> None:
    """Takes no more runs than are needed to explain every error."""
    runs = iter(noisy_runs)
    while doubtful := {name: each for name, each in outputs.items() if each.problem()}:
        noisy = next(runs, None)
        if noisy is None:
            return
        for name, each in doubtful.items():
            each.widen(noisy[name])
