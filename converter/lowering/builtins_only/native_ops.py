"""The part of `builtins_only` for ops that are not elementwise."""

from __future__ import annotations

from collections.abc import Sequence

from ....language.builder import CannotLower
from ....model_file import Model, Operator
from ....model_file.terms import inputs_of
from ....ops.composite import find_builtin_form
from ..composites import expand
from ..lists import closed_flows
from ..writer import write
from .list_forms import LIST_FORMS, stack_elements


def lower_native_ops(model: Model, runtimes: Sequence[str]) -> dict[Operator, str]:
    """Writes out what can be. Returns the reasons for those that have a form, yet must stay."""
    # A kernel would follow any resize, and so must its form.
    return _lower_lists(model) | expand(model, runtimes, find_builtin_form, is_resizable=True)


def _lower_lists(model: Model) -> dict[Operator, str]:
    reasons: dict[Operator, str] = {}
    on_stacks: set[Operator] = set()
    for flow in closed_flows(model):
        operators = [operator for _, operator in flow.operators]
        try:
            stack_elements(flow)
            on_stacks.update(operators)
        except CannotLower as error:
            reasons |= dict.fromkeys(operators, str(error))

    def lowered(old: Operator) -> list[Operator] | None:
        if old not in on_stacks:
            return None
        form = LIST_FORMS[old.name.removeprefix("Flex")]
        try:
            return write(form(old, *inputs_of(old)), old.outputs)
        except CannotLower as error:
            reasons[old] = str(error)
            return None

    for subgraph in model.subgraphs:
        if not on_stacks.isdisjoint(subgraph.operators):
            subgraph.rewrite(lowered)
            subgraph.drop_unused()
    return reasons
