"""How much work a graph is, for choosing a loop's shape and the number of threads."""

from __future__ import annotations

from functools import cache

from . import primitives
from .trace import Graph

# The functions that the main ISAs do far more briefly than their bodies say.
_COSTS: dict[object, int] = {
    primitives.exact_fma: 1,
    primitives.round_even: 1,
    primitives.round_down: 1,
    primitives.round_up: 1,
    primitives.round_to_zero: 1,
    primitives.widen_half: 1,
    primitives.narrow_to_half: 1,
    primitives.at_least: 1,
    primitives.at_most: 1,
    primitives.lookup_row: 20,
}
_FREE_KINDS = ("constant", "bitcast", "result")


@cache
def cost(graph: Graph) -> int:
    """Roughly, the instructions on the hot path for one vector."""
    total = 0
    for node in graph.nodes:
        if node.kind == "call":
            total += _COSTS.get(node.data.function) or cost(node.data.graph)
        elif node.kind == "branch":
            total += 1 if node.data.is_cold else cost(node.data.call.graph)
        elif node.kind == "loop":
            total += cost(node.data.step.graph) * min(node.data.limit, 10)
        elif node.kind not in _FREE_KINDS:
            total += 1
    return total
