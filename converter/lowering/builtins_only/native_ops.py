"""The part of `builtins_only` for ops that are not elementwise."""

from __future__ import annotations

from ....language.builder import CannotLower
from ....model_file import Model, Operator
from ....model_file.terms import inputs_of
from ....ops.builtin_forms import FORMS
from ..lists import closed_flows
from ..writer import write
from .list_forms import LIST_FORMS, stack_elements


def lower_native_ops(model: Model) -> dict[Operator, str]:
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
        try:
            if old in on_stacks:
                return write(form(old, *inputs_of(old)), old.outputs)
            known = {"out_type": old.outputs[0].dtype} | old.attributes
            wanted = {k: v for k, v in known.items() if k in form.__annotations__}
            return write(form(*inputs_of(old), **wanted), old.outputs)
        except CannotLower as error:
            reasons[old] = str(error)
            return None

    for subgraph in model.subgraphs:
        before = list(subgraph.operators)
        subgraph.rewrite(lowered)
        if subgraph.operators != before:
            subgraph.drop_unused()
    return reasons
