"""Chooses an op's signature for a mix of arrays, lists and numbers, as NumPy 2 would."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ..language import dtypes as dt
from ..ops.definition import Op, Signature

# Python's own numbers adapt to an array of their kind or of a higher one.
_NUMBER_RANKS = {bool: 0, int: 1, float: 2, complex: 3}
_KIND_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "V": 2, "c": 3}


@cache
def numpy_dtype(dtype: dt.DType | str) -> np.dtype[Any]:
    name = dtype if isinstance(dtype, str) else dtype.name
    if name == "bfloat16":
        import ml_dtypes  # noqa: F401  (it teaches NumPy the name, and can take most of a second)
    return np.dtype(name)


@cache
def _name(dtype: np.dtype[Any]) -> str:
    """NumPy works this out anew each time, which takes longer than a small call."""
    return dtype.name


def unsupported(op: Op, got: Sequence[str]) -> str:
    takes = ", ".join(dtype.name for dtype in op.dtypes)
    condition = f"a bool {op.inputs[0]}, then " if _condition_count(op) else ""
    return (
        f"{op.name} does not take {' and '.join(dict.fromkeys(got))}; it takes {condition}{takes}"
    )


@cache
def _condition_count(op: Op) -> int:
    return int(len(op.inputs) > 1 and any(len(set(each.inputs)) > 1 for each in op.signatures))


@cache
def _signature(op: Op, name: str, output: dt.DType | None) -> Signature | None:
    if output and output.name == name:
        return Signature((output,), output)  # A cast that changes nothing.
    matches = (each for each in op.signatures if each.dtype.name == name)
    return next((each for each in matches if output in (None, each.output)), None)


def resolve(op: Op, inputs: Sequence[Any], output: dt.DType | None) -> tuple[Signature, list[Any]]:
    """The signature, and the inputs as arrays, which may still need casting to it."""
    arrays = [np.asarray(each) for each in inputs]
    first = _condition_count(op)
    typed = [
        a.dtype
        for x, a in zip(inputs[first:], arrays[first:], strict=True)
        if type(x) not in _NUMBER_RANKS
    ]
    is_known = all(_name(each) in dt.BY_NAME for each in typed)
    if not is_known or any(each.dtype != np.bool_ for each in arrays[:first]):
        raise TypeError(unsupported(op, [each.dtype.name for each in arrays]))
    number_rank = max(_NUMBER_RANKS.get(type(each), 0) for each in inputs[first:])
    common = _common_type(typed, number_rank)
    signature = _signature(op, _name(common), output)
    is_plain_python = not any(hasattr(each, "dtype") for each in inputs[first:])
    if (
        is_plain_python
        and common.kind in "biu"
        and output is None
        and (not signature or signature.output.is_float or op.attributes)
    ):
        # Whoever writes erf(1) or scale([1, 2], scale=0.5) has not chosen a type.
        signature = _signature(op, "float64", None)
    if signature is None and output:
        raise TypeError(f"{op.name} does not turn {_name(common)} into {output}; use astype")
    if signature is None:
        raise TypeError(unsupported(op, [_name(common)]))
    for position, each in enumerate(inputs):
        if type(each) in _NUMBER_RANKS:
            arrays[position] = _number(each, signature.inputs[position])
    return signature, arrays


def _common_type(typed: Sequence[np.dtype[Any]], number_rank: int) -> np.dtype[Any]:
    default = np.dtype(("bool", "int64", "float64", "complex128")[number_rank])
    if not typed:
        return default
    common = typed[0] if len(typed) == 1 else np.result_type(*typed)
    if _KIND_RANKS[common.kind] >= number_rank:
        return common
    return np.result_type(common, np.complex64 if common.kind in "fV" else default)


def _number(value: Any, dtype: dt.DType) -> Any:
    if dtype.is_integer and not np.iinfo(dtype.name).min <= value <= np.iinfo(dtype.name).max:
        raise OverflowError(f"{value} is out of the range of {dtype}")
    return np.array(float(value) if dtype.is_float else value, numpy_dtype(dtype))
