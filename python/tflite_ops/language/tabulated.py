"""A float32 function as a table of quadratics, for a bell's tail that no short formula can hold."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from .dtypes import float32, uint32
from .expr import Expr, fma, select
from .fitted import Constants, Target, horner
from .primitives import at_least, lookup_row
from .trace import cold

# Adding this leaves a small number in the low bits, in units of _STEP. Shifting a row's number to
# make its offset pushes the exponent of 2 out, so that never has to be subtracted.
_ANCHOR, _STEP = 2.0, 2.0**-22
_ORIGINS_TRIED = 64

Row = list[Any]


class Quadratics(Constants):
    """function(mp, x) from a side where it is flat or straight, out along a tail like e^(-x^2).

    Each row is an origin and a quadratic in the distance from it. Row n is for the x nearest
    n = rows_to_zero (1 - x / start)^3, which narrows the pieces as fast as the tail steepens.
    It costs about as much as a polynomial of degree 16, and some L1 cache.

    Args:
        before: The constant and the slope of the function up to `start`.
        end: The table reaches about this far.
    """

    def __init__(
        self,
        name: str,
        function: Target,
        *,
        start: float,
        before: tuple[float, float],
        rows_to_zero: int,
        end: float,
    ) -> None:
        super().__init__(name, function, dtypes=(float32,))
        self.function, self.start, self.before = function, start, before
        self.rows_to_zero = rows_to_zero
        self.row_count = math.ceil(rows_to_zero * (1 - end / start) ** 3)
        self.target = lambda mp, _: [c for n in range(self.row_count) for c in self._row(mp, n)]

    def _row(self, mp: Any, n: int) -> Row:
        if n == 0:
            return [0, *self.before, 0]
        ends = sorted(
            self.start * (1 - mp.cbrt(mp.mpf(n + side) / self.rows_to_zero)) for side in (-0.5, 0.5)
        )
        if n == self.rows_to_zero and not self.function(mp, 0):
            # A root is only accurate at the origin. Adding -0 keeps the sign of either zero.
            line = mp.chebyfit(lambda x: self.function(mp, x) / x, ends, 2)
            return [0, -0.0, *line[::-1]]
        c2, c1, c0 = mp.chebyfit(lambda x: self.function(mp, x), ends, 3)

        def about(origin: Any) -> Row:
            return [origin, c0 + origin * (c1 + origin * c2), c1 + 2 * origin * c2, c2]

        if n == self.rows_to_zero:
            return [0, self.function(mp, 0), *about(0)[2:]]
        # Of the origins near the middle, one has a value that float32 holds almost exactly.
        middle, spacing = mp.fsum(ends) / 2, (ends[1] - ends[0]) / 16 / _ORIGINS_TRIED
        rows = (about(float32.nearest(float(middle + k * spacing))) for k in range(_ORIGINS_TRIED))
        return min(rows, key=lambda row: abs(float32.nearest(float(row[1])) - row[1]))

    def __call__(self, x: Expr, *, off_table: Callable[[Expr], Expr]) -> Expr:
        """`off_table` is for an x that is past the end, infinite or NaN."""
        root = (self.rows_to_zero * _STEP) ** (1 / 3)
        distance = fma(x, -root / self.start, root)
        inside = at_least(distance, 0)
        # With one factor left as it is, an infinite x gives NaN on the flat side too.
        position = fma(inside * distance, inside, _ANCHOR).view(uint32)
        first = float32.bit_pattern(_ANCHOR)
        is_off = position >= first + self.row_count
        index = select(is_off, 0, position - first).bits
        origin, *coefficients = lookup_row(index, table=tuple(self[float32]))
        return cold(is_off, off_table, x, otherwise=horner(x - origin, coefficients))
