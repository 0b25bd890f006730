"""Finds the tensors that no scale can hold. The operators that touch them stay float."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ...model_file import Operator, Subgraph, Tensor
from ..uses import Use
from .calibration import Range

_GRID_SIZE = 256
# A peak is a pole's if it towers over all but this many of the grid's values.
_POLE_WIDTH = 8
# With fewer steps than this for a typical value, the peak has taken the whole scale.
_FEWEST_TYPICAL_STEPS = 8
_WIDEST_LOGITS = 256


def unfit_tensors(
    subgraph: Subgraph, ranges: Mapping[Tensor, Range], levels: int
) -> dict[Tensor, str | None]:
    """Those at a pole or outside a domain, each with the cause unless it follows from another."""
    unfit: dict[Tensor, str | None] = {
        tensor: None for tensor, seen in ranges.items() if not seen.is_finite or seen.is_empty
    }
    for tensor in subgraph.inputs:
        if tensor in ranges and not ranges[tensor].is_finite:
            unfit[tensor] = "this input holds an infinity or NaN"
    for each in subgraph.operators:
        inputs = [tensor for tensor in each.inputs if tensor in ranges]
        if not inputs or not all(ranges[tensor].is_finite for tensor in inputs):
            continue
        for output in (tensor for tensor in each.outputs if tensor in ranges):
            if not ranges[output].is_finite:
                unfit[output] = f"{each.name} gave an infinity or NaN"
            elif _is_near_pole(each, ranges[inputs[0]], ranges[output], levels):
                unfit[output] = f"the input of {each.name} came close to a pole"
            else:
                continue
            # Rounding an input could land it on the pole, or move it out of the domain.
            unfit |= {tensor: unfit.get(tensor) for tensor in inputs}
    return unfit


def coarse_tensors(subgraph: Subgraph, ranges: Mapping[Tensor, Range], levels: int) -> set[Tensor]:
    """Those whose steps would be too coarse for what reads them."""
    coarse = set()
    producers, consumers = subgraph.producers(), subgraph.consumers()
    for each in subgraph.operators:
        if not (each.inputs and each.outputs and each.inputs[0] in ranges):
            continue
        x, output = each.inputs[0], each.outputs[0]
        span = ranges[x].high - ranges[x].low
        # An attention mask of -10,000 leaves no steps for the scores.
        if "SOFTMAX" in each.name and span > _WIDEST_LOGITS:
            coarse.add(x)
        # 2.99 for 3 would be cut to 2.
        if each.name == "CAST" and "int" in output.dtype:
            coarse.add(x)
        # One outlier's square leaves no steps for a normalization's ordinary variances.
        is_variance = each.name in ("MEAN", "SUM") and _is_square(producers.get(x))
        if is_variance and ranges[output].low < _FEWEST_TYPICAL_STEPS * span / levels:
            with_epsilon = (r.outputs[0] for r in consumers[output] if r.name == "ADD")
            coarse.update((x, output, *with_epsilon))
    return coarse


def _is_square(operator: Operator | None) -> bool:
    return operator is not None and (
        operator.name in ("SQUARE", "SQUARED_DIFFERENCE")
        or (operator.name == "MUL" and operator.inputs[0] is operator.inputs[1])
    )


def _is_near_pole(operator: Operator, inputs: Range, outputs: Range, levels: int) -> bool:
    use = Use.of(operator)
    if use is None or len(operator.inputs) != 1 or inputs.is_empty:
        return False
    grid = np.linspace(inputs.low, inputs.high, _GRID_SIZE, dtype=np.float32)
    sizes = np.sort(np.abs(np.nan_to_num(use.evaluate(grid))), axis=None).astype(np.float64)
    peak = max(-outputs.low, outputs.high)
    is_narrow = peak > 4 * sizes[-_POLE_WIDTH] > 0
    return bool(is_narrow and np.median(sizes) < _FEWEST_TYPICAL_STEPS * peak / levels)
