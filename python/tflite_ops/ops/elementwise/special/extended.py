"""Arithmetic with about twice the digits of the op's type, for the arguments of exponentials.

Powers and gamma functions are huge or tiny while their ratio is not, so their logarithms are summed
first. Every digit before the point of that sum costs one of the result.
"""

from __future__ import annotations

from dataclasses import dataclass

from ....language.dtypes import float64, int64
from ....language.expr import Expr, constant, fma, select
from ....language.fitted import horner
from ....language.primitives import exact_fma, is_nan, split_subnormal, two_product, two_sum
from ..exponential import times_exp
from ..logarithmic import log_normal, log_two_part


def _sum(*terms: Expr | None) -> Expr | None:
    present = [term for term in terms if term is not None]
    return sum(present[1:], present[0]) if present else None


@dataclass(frozen=True)
class Extended:
    """high + low in float64. A float32 op needs no `low`, and a float64 op keeps a pair.

    After a sum that cancels, `low` may be the larger part. Products and quotients allow that in one
    operand only, a divisor and a logarithm not at all: call `normalized` first.
    """

    high: Expr
    low: Expr | None
    is_paired: bool

    @staticmethod
    def of(x: Expr) -> Extended:
        return Extended(x.to(float64), None, is_paired=x.dtype is float64)

    @property
    def value(self) -> Expr:
        return self.high if self.low is None else self.high + self.low

    @property
    def parts(self) -> tuple[Expr, Expr]:
        """For crossing a call or a branch, which take only traced values."""
        return self.high, constant(0, float64) if self.low is None else self.low

    def with_parts(self, high: Expr, low: Expr | None) -> Extended:
        return Extended(high, low if self.is_paired else None, self.is_paired)

    def normalized(self) -> Extended:
        return self if self.low is None else self.with_parts(*two_sum(self.high, self.low))

    def where(self, condition: Expr, otherwise: Extended) -> Extended:
        pairs = zip(self.parts, otherwise.parts, strict=True)
        return self.with_parts(*(select(condition, mine, other) for mine, other in pairs))

    def _lift(self, other: Extended | Expr | float) -> Extended:
        if isinstance(other, Extended):
            return other
        return self.with_parts(other if isinstance(other, Expr) else constant(other, float64), None)

    def __neg__(self) -> Extended:
        return self.with_parts(-self.high, None if self.low is None else -self.low)

    def __add__(self, other: Extended | Expr | float) -> Extended:
        other = self._lift(other)
        high, error = two_sum(self.high, other.high)
        return self.with_parts(high, _sum(error, self.low, other.low))

    def __sub__(self, other: Extended | Expr | float) -> Extended:
        return self + -other

    def __mul__(self, other: Extended | Expr | float) -> Extended:
        other = self._lift(other)
        high, low = two_product(self.high, other.high)
        for a, b in ((self, other), (other, self)):
            low = low if a.low is None else fma(a.low, b.high, low)
        return self.with_parts(high, low)

    def __truediv__(self, other: Extended) -> Extended:
        high = self.high / other.high
        rest = exact_fma(-high, other.high, self.high)
        rest = rest if self.low is None else rest + self.low
        rest = rest if other.low is None else fma(-high, other.low, rest)
        return self.with_parts(high, rest / other.high)

    def log(self, exponent: Expr | None = None) -> Extended:
        """log(self 2^exponent), for a positive normal self. Only a pair takes an exponent."""
        if not self.is_paired:
            return self.with_parts(log_normal(self.high), None)
        high, low = log_two_part(self.high, constant(0, int64) if exponent is None else exponent)
        return self.with_parts(high, low if self.low is None else low + self.low / self.high)

    def log_of_input(self) -> Extended:
        """The logarithm of a positive input, which may be subnormal in its own type."""
        if not self.is_paired:
            return self.log()
        return self.with_parts(*log_two_part(*split_subnormal(self.high)))

    def exp_times(self, factor: Expr) -> Expr:
        """factor * e^self. `high` may be infinite, whatever that has made of `low`."""
        if self.low is None:
            return times_exp(factor, self.high)
        high, low = two_sum(self.high, self.low)
        is_moderate = abs(high) < 2 * float64.bias
        return times_exp(factor, select(is_nan(high), self.high, high), select(is_moderate, low, 0))

    @property
    def is_slight(self) -> Expr:
        """Whether `log1p_excess` applies."""
        return abs(self.high) < (2.0**-14 if self.is_paired else 2.0**-6)

    def log1p_excess(self) -> Extended:
        """(log(1 + self) - self) / self, by its series."""
        d = self.high
        return self * -0.5 + d * d * horner(d, [(-1) ** k / (k + 3) for k in range(5)])
