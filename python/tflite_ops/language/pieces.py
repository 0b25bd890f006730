"""A float32 function as 32 polynomials, whose coefficients AVX-512 looks up in its registers."""

from __future__ import annotations

from typing import Any

from .dtypes import DType, float32
from .expr import Expr, fma, lookup
from .fitted import Fit, Problem, Target, horner

_COUNT = 32
# Adding this leaves a small integer in the low bits.
_ANCHOR = 2.0**23


class Pieces(Fit):
    """function(mp, a) from a root at 0 up to `end`, along a tail like e^(-a^2).

    Piece n is for the a nearest n = a (density + c a), so that they narrow as the tail steepens.
    """

    def __init__(
        self, name: str, function: Target, *, end: float, density: float, degree: int
    ) -> None:
        super().__init__(name, function, (float32,))
        self.end, self._density, self._degree = end, density, degree
        self._growth = float32.nearest((_COUNT - 0.51 - density * end) / end**2)
        self._origins = [float32.nearest(self._place(n)) for n in range(_COUNT)]

    def _place(self, n: float) -> float:
        return float(2 * n / (self._density + (self._density**2 + 4 * self._growth * n) ** 0.5))

    def problems(self, dtype: DType) -> list[Problem]:
        # A root is only accurate as a factor.
        first = Problem(
            lambda mp, a: self.target(mp, a) / a, None, (0, self._place(0.5)), (self._degree - 1, 0)
        )
        return [first, *map(self._problem, range(1, _COUNT))]

    def _problem(self, n: int) -> Problem:
        origin = self._origins[n]

        def shifted(mp: Any, t: Any) -> Any:
            return self.target(mp, origin + t)

        ends = self._place(n - 0.5) - origin, self._place(n + 0.5) - origin
        return Problem(shifted, None, ends, (self._degree, 0))

    def subtracted_from(self, base: Expr, a: Expr) -> Expr:
        """base - function(a). The constant term goes first, while the rest is still under way."""
        n = fma(a, fma(a, self._growth, self._density), _ANCHOR).bits
        first, *others = self.rows(float32)
        columns = zip([0, *first], *others, strict=True)
        distance = a - lookup(self._origins, n, float32)
        lowest, *higher = (lookup(column, n, float32) for column in columns)
        return fma(-distance, horner(distance, higher), base - lowest)
