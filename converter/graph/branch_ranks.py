"""Keeps the rank of a value whose sizes differ between two branches.

The stock converter forgets it. It then picks builtins that cannot take that rank, or never ends.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import tensorflow as tf

from . import graphs
from .graphs import Body
from .library import Library
from .values import Value


def keep(
    body: Body, library: Library, node: Any, if_true: Sequence[Value], if_false: Sequence[Value]
) -> None:
    """The If moves to a new node, and `node` passes its results on."""
    _, codes = graphs.type_codes(node)
    ranks = {
        position: a.rank
        for position, (a, b) in enumerate(zip(if_true, if_false, strict=True))
        if a.rank == b.rank and None not in (a.shape, b.shape) and a.shape != b.shape
        if codes[position] not in (tf.variant, tf.resource)
    }
    if not ranks:
        return
    moved, _ = body.add(f"{node.name}/branches", node.input)
    moved.op = node.op
    moved.attr.MergeFrom(node.attr)
    prefix = f"{moved.name}:output" if body.is_function else moved.name
    results = [f"{prefix}:{position}" for position in range(len(codes))]
    for position, rank in ranks.items():
        function = library.copy(library.add_traced(_with_rank(rank, codes[position])))
        call, ranked = body.add(f"{node.name}/ranked_{position}", [])
        body.replace_with_call(call, function.signature, [results[position]])
        results[position] = ranked
    body.replace(node, "IdentityN", results, T={"list": {"type": codes}})


@cache
def _with_rank(rank: int, code: int) -> Any:
    def with_rank(x: Any) -> Any:
        return tf.reshape(x, tf.reshape(tf.shape(x), [rank]))

    return tf.function(with_rank, autograph=False).get_concrete_function(tf.TensorSpec(None, code))
