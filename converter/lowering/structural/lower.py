"""The part of `builtins_only` for ops that are not elementwise."""

from __future__ import annotations

from ....model_file import Model, Operator
from .builder import Builder, CannotLower
from .forms import FORMS
from .list_forms import LIST_FORMS, stack_elements
from .lists import closed_flows


def lower_structural(model: Model) -> dict[Operator, str]:
    """Writes out what can be. Returns the reasons for those that have a form, yet must stay."""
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
        form = (LIST_FORMS if old in on_stacks else FORMS).get(old.name.removeprefix("Flex"))
        if form is None:
            return None
        builder = Builder(old)
        try:
            return builder.finish(form(builder))
        except CannotLower as error:
            reasons[old] = str(error)
            return None

    for subgraph in model.subgraphs:
        before = list(subgraph.operators)
        subgraph.rewrite(lowered)
        if subgraph.operators != before:
            subgraph.drop_unused()
    return reasons
