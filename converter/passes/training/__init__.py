"""Speeds up the steps of a model that trains: its backward pass and its optimizer."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from functools import partial

from ....model_file import Model, Operator
from ..sizes.loops import sizes_by_subgraph
from ..sizes.subgraph import MISMATCHES, Sizes
from .broadcasts import Delayer
from .faster_kernels import for_our_kernels, for_xnnpack
from .variables import arrange_updates, fuse_updates

Rule = Callable[[Operator, Sizes], list[Operator] | None]


def has_gradients(model: Model) -> bool:
    """That of a linear head has no op of its own, and shows only in the tape's names."""
    custom = {each.name for each in model.operators() if each.is_custom}
    results = (x.name for each in model.operators() for x in each.outputs)
    has_ops = any("Grad" in name or "BackpropFilter" in name for name in custom)
    return has_ops or any("gradient_tape/" in name for name in results)


def streamline(model: Model, *, builtins_only: bool) -> None:
    rules: list[Rule] = [for_xnnpack, Delayer()]
    for rule in rules if builtins_only else [*rules, for_our_kernels]:
        for graph, sizes in sizes_by_subgraph(model).items():
            graph.rewrite(partial(_tried, rule, sizes))
            graph.drop_unused()
    for graph in model.subgraphs:
        arrange_updates(graph)
        if not builtins_only:
            fuse_updates(graph)


def _tried(rule: Rule, sizes: Sizes, op: Operator) -> list[Operator] | None:
    is_plain = all(not x.quantization and x.stored.sparsity is None for x in op.tensors)
    with contextlib.suppress(*MISMATCHES):
        if is_plain and not op.is_custom and op.outputs[0].dtype == "float32":
            return rule(op, sizes)
    return None
