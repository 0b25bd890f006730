"""What stays float in the integer modes whatever the error, since no RMS error would show it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...model_file import Subgraph, Tensor
from ..compatibility.older_types import MOVE_DATA
from ..uses import Use
from .calibration import Ranges
from .widths import Reason, Width

_FEWEST_STEPS_OF_A_PART = 8
_DIVISIONS = ("reciprocal", "divide", "divide_no_nan", "xdivy")
# A table with a column of indices is not whole, nor is a quotient before its FLOOR.
_PASS_ON_JUMPS = MOVE_DATA | {"CEIL", "FLOOR"}


def for_integers(graph: Subgraph, ranges: Ranges, dtype: str, only: bool) -> Iterator[Reason]:
    """With `only` integer ops allowed, just what no scale can hold."""
    unranked = [each for each in graph.inputs if each in ranges and each.shape is None]
    found = {
        "as calibration gave an infinity or NaN": _infinite_tensors(graph, ranges),
        "as it has no declared rank, which integer ops need": unranked,
    }
    if not only:
        found["as its whole numbers must stay exact"] = _exact_tensors(graph, ranges)
        found["as a divisor crosses zero"] = _pole_tensors(graph, ranges)
        found["as it joins parts of very different sizes"] = mixed_tensors(graph, ranges, dtype)
    return ((tensor, Width.FLOAT, reason) for reason, each in found.items() for tensor in each)


def _infinite_tensors(subgraph: Subgraph, ranges: Ranges) -> list[Tensor]:
    """With their makers' inputs, which rounding could move onto a pole or out of a domain."""
    found = [t for t in subgraph.tensors if t in ranges and not ranges[t].is_finite]
    producers = subgraph.producers()
    before = [x for t in found if t in producers for x in producers[t].inputs if x in ranges]
    return found + before


def _pole_tensors(subgraph: Subgraph, ranges: Ranges) -> list[Tensor]:
    """Divisors that cross zero, and the quotients. One peak would take every step, and the RMS."""
    found = []
    for each in subgraph.operators:
        use = Use.of(each)
        if use and use.op.name in _DIVISIONS:
            seen = ranges.get(each.inputs[-1])
            found += [each.inputs[-1], *each.outputs] if seen and seen.low < 0 < seen.high else []
    return found


def mixed_tensors(subgraph: Subgraph, ranges: Ranges, dtype: str) -> list[Tensor]:
    """Those that hold, say, pixels beside scores, so that one scale leaves the scores no steps."""
    levels = 2 ** np.iinfo(dtype).bits
    # With 16 bits, a part should at least do as well as it would alone with 8.
    fewest = max(_FEWEST_STEPS_OF_A_PART, levels // 256)
    moves = [
        {t: ranges[t].span for t in each.tensors if t in ranges and ranges[t].is_finite}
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


def _exact_tensors(subgraph: Subgraph, ranges: Ranges) -> list[Tensor]:
    """2.99 for 3 is cut to 2 and is not equal to 3, however early an index was rounded."""
    exact: dict[Tensor, None] = {}
    for each in reversed(subgraph.operators):
        inputs = [tensor for tensor in each.inputs if tensor in ranges]
        is_cut = each.name == "CAST" and "int" in each.outputs[0].dtype
        if is_cut or each.name in ("EQUAL", "NOT_EQUAL"):
            exact |= dict.fromkeys(inputs)
        elif not exact.keys().isdisjoint(each.outputs):
            exact |= {t: None for t in inputs if ranges[t].is_whole or each.name in _PASS_ON_JUMPS}
    return list(exact)
