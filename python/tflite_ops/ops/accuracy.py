"""What an elementwise op should give, how closely, and on which inputs it is tried."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..language import dtypes as dt
from ..language.dtypes import DType

Range = tuple[float, float]

CORRECTLY_ROUNDED = 0.5
_DEFAULT_MAX_ULP = {
    dt.float16: 1.0,
    dt.bfloat16: 1.0,
    dt.float32: 3.0,
    dt.float64: 4.0,
    dt.complex64: 8.0,
    dt.complex128: 8.0,
}


@dataclass(frozen=True)
class Accuracy:
    max_ulp: float | Mapping[DType, float] | None = None
    """The error bound, for all real types or by type, where it is not the usual one. An op with a
    bound of 0 equals `ieee` computed in the tensors' own type."""
    error_floor: Callable[..., Any] | None = None
    """`(np, *inputs) -> magnitude`. A smaller result is measured in ULPs of this, which makes the
    bound absolute near a root."""
    exact: Callable[..., Any] | None = None
    """`(mpmath, *inputs, **attributes) -> value`, for finite inputs."""
    ieee: Callable[..., Any] | None = None
    """`(np, scipy.special, *inputs, **attributes) -> array`, on float64 or complex128. It defines
    the special values, and is accurate enough to judge float32."""
    typical: Range | Sequence[Range] = (-4, 4)
    """The range that models usually feed it, for all inputs or for each."""

    def bound(self, dtype: DType) -> float:
        """On a result of this type, in ULPs; for a complex one, in those of the modulus."""
        if isinstance(self.max_ulp, Mapping):
            return self.max_ulp.get(dtype, _DEFAULT_MAX_ULP.get(dtype, 0))
        if self.max_ulp is not None and dtype.is_float:
            return min(self.max_ulp, 1) if dtype in dt.HALVES else self.max_ulp
        return _DEFAULT_MAX_ULP.get(dtype, 0)

    def ranges(self, input_count: int) -> tuple[Range, ...]:
        given: Any = self.typical
        return tuple(given) if isinstance(given[0], tuple) else (given,) * input_count


def references(mpmath_name: str, array_name: str | None = None) -> dict[str, Callable[..., Any]]:
    """`exact` and `ieee`, for a function that mpmath and NumPy or SciPy have by name."""
    name = array_name or mpmath_name
    return {
        "exact": lambda mp, *inputs: getattr(mp, mpmath_name)(*inputs),
        "ieee": lambda np, sp, *inputs: getattr(np if hasattr(np, name) else sp, name)(*inputs),
    }
