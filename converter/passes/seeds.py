"""The seeds of the stateful random ops."""

from __future__ import annotations

import itertools
import warnings

from ...model_file import Model, Operator, operator
from ...ops import registry
from ...ops.native import NativeOp


def _stateful_random_op(used: Operator) -> NativeOp | None:
    op = registry.find(used.name) if used.is_custom else registry.find_builtin(used.name)
    return op if isinstance(op, NativeOp) and op.draws_anew else None


def is_random(used: Operator) -> bool:
    """Whether it has a state of its own, so that its inputs do not decide its numbers."""
    if used.name.removeprefix("Flex").startswith("ExtractGlimpse"):
        return used.attributes.get("noise") != "zero"
    return _stateful_random_op(used) is not None


def repair_restarting_seeds(model: Model, *, builtins_only: bool) -> None:
    """A stock kernel goes back to its seed whenever a resize, a loop or a branch prepares it."""
    tensors = (tensor for each in model.subgraphs for tensor in each.tensors)
    is_prepared_once = all(each.shape is not None and -1 not in each.shape for each in tensors)
    if is_prepared_once and not any(each.name in ("WHILE", "IF") for each in model.operators()):
        return
    for subgraph in model.subgraphs:
        subgraph.rewrite(_without_seed if builtins_only else _as_custom_op)


def seed_every_op(model: Model) -> None:
    """For two versions of a model to draw the same numbers."""
    seeds = itertools.count(1)

    def seeded(old: Operator) -> list[Operator] | None:
        if (op := _stateful_random_op(old)) and old.is_custom:
            given = {name: x for name, x in old.attributes.items() if name in op.attributes}
            return [
                operator(op.custom_name, old.inputs, old.outputs, given | {"seed": next(seeds)})
            ]
        if op and old.options:
            old.options.seed = next(seeds)
        return None

    for subgraph in model.subgraphs:
        subgraph.rewrite(seeded)


def _seeds(old: Operator) -> dict[str, int]:
    """Those of a random builtin that has any."""
    seeds = {name: int(getattr(old.options, name, 0)) for name in ("seed", "seed2")}
    return seeds if any(seeds.values()) else {}


def _as_custom_op(old: Operator) -> list[Operator] | None:
    """The delegate would run the builtin too, but a runtime without it would repeat silently."""
    op = _stateful_random_op(old) if _seeds(old) else None
    return [operator(op.custom_name, old.inputs, old.outputs, _seeds(old))] if op else None


def _without_seed(old: Operator) -> None:
    if _seeds(old):
        old.options.seed = old.options.seed2 = 0
        warnings.warn(
            f"builtins_only drops the seed of {old.name} in a model with dynamic sizes, a loop or "
            "a branch, where the stock kernel would give the same numbers again and again",
            stacklevel=2,
        )
