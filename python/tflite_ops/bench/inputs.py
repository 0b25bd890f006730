"""What an op is timed on, and the check that a result passes before it is timed."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..arrays.calls import function_for
from ..arrays.promotion import numpy_dtype
from ..language import dtypes as dt
from ..ops.definition import Op, Signature
from .array_peers import aligned_empty

# Larger inputs repeat this many values: far too many for a branch predictor to learn.
_DISTINCT = 65_536
_CHECKED = 4_096
# Loose on purpose: it is to catch a wrong answer, and fast peers are tens of ULPs off.
_TOLERANCES = {dt.float16: 2e-2, dt.bfloat16: 1e-1, dt.float32: 1e-3, dt.float64: 1e-6}


def arrays_for(op: Op, signature: Signature, size: int, *, wide: bool) -> dict[str, Any]:
    """Uniform on the op's typical range, or over many binades of its domain."""
    random = np.random.default_rng(0)
    count = min(size, _DISTINCT)
    # Iterative peers take minutes on astronomical pairs of arguments.
    binades = 10 if len(op.inputs) > 1 or signature.dtype is dt.float16 else 40

    def draw(name: str, dtype: dt.DType, low: float, high: float) -> Any:
        values: Any
        if dtype.is_complex:
            real, imaginary = (draw(name, dt.float64, low, high) for _ in range(2))
            return (real + 1j * imaginary).astype(dtype.name)
        if dtype is dt.bool_:
            return random.random(count) < 0.5
        if dtype.is_integer or (op.name, name) == ("polygamma", op.inputs[0]):
            values = random.integers(int(low), int(high), count, endpoint=True)
        elif wide:
            values = random.choice([-1, 1], count) * 2 ** random.uniform(-binades, binades, count)
        else:
            values = random.uniform(low, high, count)
        return values.astype(numpy_dtype(dtype))

    def draw_all() -> list[Any]:
        each = zip(op.inputs, signature.inputs, op.typical, strict=True)
        return [draw(name, dtype, *limits) for name, dtype, limits in each]

    columns = draw_all()
    if wide:
        # A NaN from outside the domain is a shortcut for most libraries, and no cold path.
        columns = [np.concatenate(pair) for pair in zip(columns, draw_all(), strict=True)]
        result = function_for(op)(*columns)
        is_defined = ~np.isnan(result)
        for column, (low, _) in zip(columns, op.typical, strict=True):
            # Left of their domain some functions are infinite in TensorFlow, and NaN elsewhere.
            is_defined &= low < 0 or (column.real >= 0) | np.isfinite(result)
        columns = [column[is_defined] for column in columns]
    arrays = {}
    for name, column in zip(op.inputs, columns, strict=True):
        arrays[name] = aligned_empty((size,), column.dtype)
        arrays[name][:] = np.resize(column, size)
    return arrays


def _widened(array: Any) -> Any:
    if array.dtype.kind in "iub":
        return array
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _reference(op: Op, operands: Sequence[Any]) -> Any:
    """Without SciPy, the peers can only be held against our own float64 kernel."""
    if op.accuracy.ieee is None or importlib.util.find_spec("scipy") is None:
        return function_for(op)(*operands)
    from scipy import special

    if operands[0].dtype.kind == "c":
        from .complex_references import IEEE

        if op.name in IEEE:
            return IEEE[op.name](*operands)
    return op.accuracy.ieee(np, special, *operands, **op.attributes)


def check_for(
    op: Op, signature: Signature, inputs: Mapping[str, Any], *, wide: bool
) -> Callable[[Any], bool]:
    """Small results need only be absolutely right on the typical range, so no peer is lost."""
    size = len(next(iter(inputs.values())))
    where = np.linspace(0, size - 1, min(size, _CHECKED)).astype(np.intp)
    operands = [_widened(array[where]) for array in inputs.values()]
    part = signature.output.part
    expected = np.asarray(_reference(op, operands)).astype(numpy_dtype(signature.output))
    if not part.is_float:
        return lambda outputs: np.array_equal(outputs["result"][where], expected)
    tolerance = _TOLERANCES[part]
    floor = op.accuracy.error_floor(np, *operands) if op.accuracy.error_floor else 0
    absolute = np.maximum(tolerance * floor, part.smallest_normal) if wide else tolerance
    expected = _widened(expected)

    def is_right(outputs: Any) -> bool:
        got = _widened(outputs["result"][where])
        is_near = np.isfinite(expected) & (
            abs(got - expected) <= absolute + tolerance * abs(expected)
        )
        return bool(np.all(is_near | (got == expected) | (np.isnan(got) & np.isnan(expected))))

    return is_right
