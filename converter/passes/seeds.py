"""Keeps seeded random ops from repeating their numbers."""

from __future__ import annotations

from ...model_file import Model, Operator

_RANDOM = ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL")


def is_random(operator: Operator) -> bool:
    return not operator.is_custom and operator.name in _RANDOM


def drop_restarting_seeds(model: Model) -> None:
    """A stock kernel goes back to its seed whenever a resize, a loop or a branch prepares it."""
    tensors = (tensor for each in model.subgraphs for tensor in each.tensors)
    is_prepared_once = all(each.shape is not None and -1 not in each.shape for each in tensors)
    if is_prepared_once and not any(each.name in ("WHILE", "IF") for each in model.operators()):
        return
    for each in filter(is_random, model.operators()):
        if each.options:
            each.options.seed = each.options.seed2 = 0
