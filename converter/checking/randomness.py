"""Finds the values of a model that depend on random numbers."""

from __future__ import annotations

from ...model_file import Model, Tensor

_RANDOM = ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL")


def random_tensors(model: Model) -> set[Tensor]:
    """It errs towards more: all that a loop or branch gives is random if anything in it is."""
    found: set[Tensor] = set()
    count, are_variables_random = -1, False
    while count != (count := len(found) + are_variables_random):
        for each in model.operators():
            called = [model.subgraphs[index] for index in each.called_subgraphs]
            is_fed = not found.isdisjoint(each.inputs)
            if is_fed:
                found.update(tensor for subgraph in called for tensor in subgraph.inputs)
                are_variables_random |= each.name == "ASSIGN_VARIABLE"
            if (
                is_fed
                or each.name in _RANDOM
                or (each.name == "READ_VARIABLE" and are_variables_random)
                or any(not found.isdisjoint(subgraph.outputs) for subgraph in called)
            ):
                found.update(each.outputs)
    return found
