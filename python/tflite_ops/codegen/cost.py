"""How much work a graph is, for choosing a loop's shape and the number of threads."""

from __future__ import annotations

from functools import cache

from ..language.primitives import lookup_row
from ..language.trace import Graph
from .emit_body import instructions
from .isa import AVX2

# The functions that the main ISAs do far more briefly than their bodies say.
_COSTS = dict.fromkeys(instructions(AVX2), 1) | {lookup_row: 20}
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
