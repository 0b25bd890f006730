"""Approximations whose coefficients are committed data: declared here, solved by `refit`.

A target takes the mpmath module first, so that declaring one imports nothing. An interval may be a
dict by type, and a fit exists for the types that `degree` lists. Coefficients live in
coefficients/<module>.json beside the module that defines the target.
"""

from __future__ import annotations

import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from .dtypes import DType, float32, float64
from .expr import Expr, Operand, constant, fma

T = TypeVar("T")
Interval = tuple[float, float]
Target = Callable[..., Any]

FITS: list[Fit] = []
_LONG = 12
_LOW_TERMS = 3


@dataclass(frozen=True)
class Problem:
    """Minimise the largest |P/Q - target| * weight on an interval, with Q(0) = 1.

    With no weight the error is relative.
    """

    target: Target
    weight: Target | None
    interval: Interval
    degrees: tuple[int, int]


def by_type(setting: T | Mapping[DType, T], dtype: DType) -> T:
    return setting[dtype] if isinstance(setting, Mapping) else setting


def horner(t: Expr, coefficients: Sequence[Operand]) -> Expr:
    """The polynomial with these coefficients, constant term first.

    The high terms of a long one run as two chains in t^2, which halves the wait. The low terms
    decide the error, and stay in Horner's order.
    """
    if len(coefficients) >= _LONG:
        high, square = coefficients[_LOW_TERMS:], t * t
        even, odd = _chain(square, high[::2]), _chain(square, high[1::2])
        coefficients = [*coefficients[:_LOW_TERMS], fma(odd, t, even)]
    return _chain(t, coefficients)


def _chain(t: Expr, coefficients: Sequence[Operand]) -> Expr:
    *lower, total = coefficients
    for coefficient in reversed(lower):
        total = fma(total, t, coefficient)
    return total if isinstance(total, Expr) else constant(total, t.dtype)


@cache
def read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text(encoding="utf-8"))) if path.exists() else {}


class Fit(ABC):
    def __init__(self, name: str, target: Target, dtypes: Iterable[DType]) -> None:
        self.name = name
        self.target = target
        self.dtypes = tuple(dtypes)
        module = Path(str(sys.modules[target.__module__].__file__))
        self.path = module.parent / "coefficients" / f"{module.stem}.json"
        FITS.append(self)

    def rows(self, dtype: DType) -> list[list[float]]:
        """For each problem, the numerator's coefficients and then the denominator's after its 1."""
        try:
            return list(read(self.path)[self.name][dtype.name]["rows"])
        except KeyError:
            raise LookupError(
                f"{self.name} has no {dtype} coefficients; run python -m tools.fitting.refit"
            ) from None

    @abstractmethod
    def problems(self, dtype: DType) -> list[Problem]: ...


class Rational(Fit):
    """P(t)/Q(t) ~ target(mp, t), with `degree` as (P's, Q's) and an optional weight(mp, t)."""

    def __init__(
        self,
        name: str,
        target: Target,
        *,
        interval: Interval | Mapping[DType, Interval],
        degree: Mapping[DType, tuple[int, int]],
        weight: Target | None = None,
    ) -> None:
        super().__init__(name, target, degree)
        self._problems = {
            dtype: Problem(target, weight, by_type(interval, dtype), degrees)
            for dtype, degrees in degree.items()
        }

    def problems(self, dtype: DType) -> list[Problem]:
        return [self._problems[dtype]]

    def parts(self, t: Expr, *, monic: bool = False) -> tuple[Expr, Expr]:
        """`monic` scales both so that Q's last coefficient is 1, which spares a multiplication."""
        (row,) = self.rows(t.dtype)
        split = self._problems[t.dtype].degrees[0] + 1
        scale = 1 / row[-1] if monic else 1
        scaled = [coefficient * scale for coefficient in row]
        return horner(t, scaled[:split]), horner(t, [scale, *scaled[split:]])

    def __call__(self, t: Expr) -> Expr:
        numerator, denominator = self.parts(t)
        return numerator / denominator


class Polynomial(Rational):
    """P(t) ~ target(mp, t), with an optional weight(mp, t)."""

    def __init__(
        self,
        name: str,
        target: Target,
        *,
        interval: Interval | Mapping[DType, Interval],
        degree: Mapping[DType, int],
        weight: Target | None = None,
    ) -> None:
        degrees = {dtype: (n, 0) for dtype, n in degree.items()}
        super().__init__(name, target, interval=interval, degree=degrees, weight=weight)

    def __call__(self, t: Expr) -> Expr:
        return self.parts(t)[0]


class Constants(Fit):
    """The numbers that target(mp, dtype) lists, each rounded to the type."""

    def __init__(
        self, name: str, target: Target, *, dtypes: tuple[DType, ...] = (float32, float64)
    ) -> None:
        super().__init__(name, target, dtypes)

    def problems(self, dtype: DType) -> list[Problem]:
        return []

    def __getitem__(self, dtype: DType) -> list[float]:
        return self.rows(dtype)[0]


def split(mp: Any, value: Any, *digits: int) -> list[Any]:
    """For `Constants`: parts that sum to `value`, each of so many binary digits."""
    parts = []
    for count in digits:
        with mp.workprec(count):
            parts.append(+value)
        value -= parts[-1]
    return parts
