"""Finds the tensors that no scale can hold. The operators that touch them stay float."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ...model_file import Operator, Tensor
from ..uses import Use
from .calibration import Range

_GRID_SIZE = 256
# A peak is a pole's if it towers over all but this many of the grid's values.
_POLE_WIDTH = 8
# With fewer steps than this for a typical value, the peak has taken the whole scale.
_FEWEST_TYPICAL_STEPS = 8
_WIDEST_LOGITS = 256


def unfit_tensors(
    operators: Iterable[Operator], ranges: Mapping[Tensor, Range], levels: int
) -> dict[Tensor, str | None]:
    """Each with what to tell the user, or None where it only follows from another or is routine."""
    unfit: dict[Tensor, str | None] = {
        tensor: None
        for tensor, seen in ranges.items()
        if not seen.is_finite or seen.low > seen.high
    }
    for each in operators:
        for tensor, reason in _unfit_operands(each, ranges, levels):
            unfit[tensor] = unfit.get(tensor) or reason
    return unfit


def _unfit_operands(
    operator: Operator, ranges: Mapping[Tensor, Range], levels: int
) -> Iterator[tuple[Tensor, str | None]]:
    inputs = [each for each in operator.inputs if each in ranges]
    output = operator.outputs[0] if operator.outputs else None
    if output is None or not inputs:
        return
    seen = ranges[inputs[0]]
    reason = None
    if not all(ranges[each].is_finite for each in inputs):
        return
    if output in ranges and not ranges[output].is_finite:
        reason = f"{operator.name} gave an infinity or NaN"
    elif output in ranges and _is_near_pole(operator, seen, ranges[output], levels):
        reason = f"its input comes close to a pole of {operator.name}"
    # Rounding the input could land it on the pole, or move it out of the domain.
    if reason:
        yield output, reason
        yield from ((each, None) for each in inputs)
    # An attention mask of -10,000 leaves no steps for the scores.
    is_coarse_softmax = "SOFTMAX" in operator.name and seen.high - seen.low > _WIDEST_LOGITS
    # 2.99 for 3 would be cut to 2.
    is_cut_to_integer = operator.name == "CAST" and "float" not in output.dtype
    if is_coarse_softmax or is_cut_to_integer:
        yield inputs[0], None


def _is_near_pole(operator: Operator, inputs: Range, outputs: Range, levels: int) -> bool:
    use = Use.of(operator)
    if use is None or len(operator.inputs) != 1 or inputs.low > inputs.high:
        return False
    grid = np.linspace(inputs.low, inputs.high, _GRID_SIZE, dtype=np.float32)
    sizes = np.sort(np.abs(np.nan_to_num(use.evaluate(grid))), axis=None).astype(np.float64)
    peak = max(-outputs.low, outputs.high)
    is_narrow = peak > 4 * sizes[-_POLE_WIDTH] > 0
    return bool(is_narrow and np.median(sizes) < _FEWEST_TYPICAL_STEPS * peak / levels)
