"""Finds the tensors that no scale can hold. The operators that touch them stay float."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from ...model_file import Operator, Subgraph, Tensor
from ..compatibility.older_types import MOVE_DATA
from ..uses import Use
from .calibration import Range

_GRID_SIZE = 256
# A peak is a pole's if it towers over all but this many of the grid's values.
_POLE_WIDTH = 8
# With fewer steps than this for a typical value, the peak has taken the whole scale.
_FEWEST_TYPICAL_STEPS = 8
_WIDEST_LOGITS = 256
# A table with a column of indices is not whole, nor is a quotient before its FLOOR.
_PASS_ON_JUMPS = MOVE_DATA | {"CEIL", "FLOOR"}
# For the ops with several inputs, the one at whose zero they have a pole.
_POLE_INPUT = {"divide": 1, "divide_no_nan": 1, "xdivy": 1, "xlogy": 1, "pow": 0}


def unfit_tensors(
    subgraph: Subgraph, ranges: Mapping[Tensor, Range], levels: int, coarse: Collection[Tensor]
) -> dict[Tensor, str | None]:
    """Those at a pole or outside a domain, each with the cause unless it follows from another."""
    unfit: dict[Tensor, str | None] = {
        tensor: None for tensor, seen in ranges.items() if not seen.is_finite or seen.is_empty
    }
    for tensor in subgraph.inputs:
        if tensor in ranges and not ranges[tensor].is_finite:
            unfit[tensor] = "this input holds an infinity or NaN"
        elif tensor in ranges and tensor.shape is None:
            unfit[tensor] = "this input had no declared rank, which integer ops need"
    starved = {t for t, seen in ranges.items() if t not in unfit and _is_starved(seen, levels)}
    for each in subgraph.operators:
        inputs = [tensor for tensor in each.inputs if tensor in ranges]
        if not inputs or not all(ranges[tensor].is_finite for tensor in inputs):
            continue
        x = _input_near_zero_pole(each, ranges, levels)
        for output in (tensor for tensor in each.outputs if tensor in ranges):
            if not ranges[output].is_finite:
                unfit[output] = f"{each.name} gave an infinity or NaN"
            elif (x and x not in coarse and {x, output} & starved) or _is_near_pole(
                each, ranges[inputs[0]], ranges[output], levels
            ):
                unfit[output] = f"the input of {each.name} came close to a pole"
            else:
                continue
            # Rounding an input could land it on the pole, or move it out of the domain.
            unfit |= {tensor: unfit.get(tensor) for tensor in inputs}
    # A peak takes the steps of the tensors after it too, and so do the outliers before a log.
    producers, consumers = subgraph.producers(), subgraph.consumers()
    spreading = [tensor for tensor in unfit if not ranges[tensor].is_empty]
    for tensor in spreading:
        for each in filter(None, (producers.get(tensor), *consumers[tensor])):
            found = [t for t in each.tensors if t in starved and t not in unfit]
            unfit |= dict.fromkeys(found)
            spreading += found
    return unfit


def _span(seen: Range) -> float:
    """A scale always reaches zero."""
    return max(seen.high, 0) - min(seen.low, 0)


def _few_steps(seen: Range, levels: int) -> float:
    return _FEWEST_TYPICAL_STEPS * _span(seen) / levels


def _is_starved(seen: Range, levels: int) -> bool:
    return bool(seen.sizes and np.median(seen.sizes) < _few_steps(seen, levels))


def _input_near_zero_pole(
    operator: Operator, ranges: Mapping[Tensor, Range], levels: int
) -> Tensor | None:
    """A divisor, the argument of a log or the like, if it came within a few steps of zero."""
    use = Use.of(operator)
    if use is None or (len(operator.inputs) > 1 and use.op.name not in _POLE_INPUT):
        return None
    x, last = operator.inputs[_POLE_INPUT.get(use.op.name, 0)], operator.inputs[-1]
    if x not in ranges or max(ranges[x].low, -ranges[x].high) > _few_steps(ranges[x], levels):
        return None
    if len(operator.inputs) == 1:
        return x if np.isinf(use.evaluate(np.zeros(1, np.float32))).any() else None
    is_positive_power = use.op.name == "pow" and (
        (last.array() >= 0).all() if last.is_constant else ranges.get(last, Range()).low >= 0
    )
    return None if is_positive_power else x


def coarse_tensors(subgraph: Subgraph, ranges: Mapping[Tensor, Range], levels: int) -> set[Tensor]:
    """Those whose steps would be too coarse for what reads them."""
    coarse = _exact_tensors(subgraph, ranges)
    producers, consumers = subgraph.producers(), subgraph.consumers()
    for each in subgraph.operators:
        if not (each.inputs and each.outputs and each.inputs[0] in ranges):
            continue
        x, output = each.inputs[0], each.outputs[0]
        span = ranges[x].high - ranges[x].low
        # An attention mask of -10,000 leaves no steps for the scores.
        if "SOFTMAX" in each.name and span > _WIDEST_LOGITS:
            coarse.add(x)
        # One outlier's square leaves no steps for a normalization's ordinary variances.
        is_variance = each.name in ("MEAN", "SUM") and _is_square(producers.get(x))
        if is_variance and ranges[output].low < _FEWEST_TYPICAL_STEPS * span / levels:
            with_epsilon = (r.outputs[0] for r in consumers[output] if r.name == "ADD")
            coarse.update((x, output, *with_epsilon))
    return coarse


def mixed_tensors(subgraph: Subgraph, ranges: Mapping[Tensor, Range], levels: int) -> list[Tensor]:
    """Those that hold, say, pixels beside scores, so that one scale leaves the scores no steps."""
    # With 16 bits, a part should at least do as well as it would alone with 8.
    fewest = max(_FEWEST_TYPICAL_STEPS, levels // 256)
    moves = [
        {t: _span(ranges[t]) for t in each.tensors if t in ranges and ranges[t].is_finite}
        for each in subgraph.operators
        if each.name in MOVE_DATA
    ]
    smallest_part: dict[Tensor, float] = {}
    # Both ways, since it is a mixture before it is cut and after it is joined.
    for spans in (*moves, *reversed(moves)):
        parts = (smallest_part.get(tensor, span) for tensor, span in spans.items() if span)
        least = min(parts, default=np.inf)
        smallest_part |= {t: least for t, span in spans.items() if least * levels < fewest * span}
    return list(smallest_part)


def _exact_tensors(subgraph: Subgraph, ranges: Mapping[Tensor, Range]) -> set[Tensor]:
    """2.99 for 3 is cut to 2 and is not equal to 3, however early an index was rounded."""
    exact: set[Tensor] = set()
    for each in reversed(subgraph.operators):
        inputs = [tensor for tensor in each.inputs if tensor in ranges]
        is_cut = each.name == "CAST" and "int" in each.outputs[0].dtype
        if is_cut or each.name in ("EQUAL", "NOT_EQUAL"):
            exact.update(inputs)
        elif not exact.isdisjoint(each.outputs):
            exact.update(t for t in inputs if ranges[t].is_whole or each.name in _PASS_ON_JUMPS)
    return exact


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
