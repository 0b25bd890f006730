"""The part of `builtins_only` for ops that are not elementwise."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ....language.builder import CannotLower
from ....model_file import Model, Operator, Tensor
from ....model_file.terms import inputs_of
from ....ops.composite import Composite, find_builtin_form
from ...compatibility.native_stand_ins import as_builtin
from ..composites import expand
from ..lists import closed_flows
from ..writer import write
from . import fourier_forms  # noqa: F401  Importing it registers the forms.
from .list_forms import LIST_FORMS, stack_elements

_MOVING = ("CONCATENATION", "GATHER", "PACK", "PAD", "SLICE", "STRIDED_SLICE", "TRANSPOSE")


def lower_native_ops(model: Model, runtimes: Sequence[str]) -> dict[Operator, str]:
    """Writes out what can be. Returns the reasons for those that have a form, yet must stay."""
    for subgraph in model.subgraphs:
        subgraph.rewrite(_moving_complex_numbers)
    # A kernel would follow any resize, and so must its form.
    find = functools.partial(_form, is_transform=False)
    return _lower_lists(model) | expand(model, runtimes, find, is_resizable=True)


def lower_transforms(model: Model, runtimes: Sequence[str]) -> dict[Operator, str]:
    """Likewise for the FFTs. It follows quantization, since their sums cancel to many digits."""
    others = {tensor for each in model.subgraphs for tensor in each.tensors}
    find = functools.partial(_form, is_transform=True)
    reasons = expand(model, runtimes, find, is_resizable=True)
    # Transforms of one length, and their inverses, have the same tables.
    for subgraph in model.subgraphs:
        first: dict[object, Tensor] = {}
        tables = (x for x in subgraph.tensors if x.is_constant and x not in others)
        subgraph.redirect({x: first.setdefault((x.dtype, x.shape, x.data), x) for x in tables})
    return reasons


def _form(name: str, *, is_transform: bool) -> Composite | None:
    form = find_builtin_form(name)
    return form if form and (form.family == "fourier") == is_transform else None


def _moving_complex_numbers(old: Operator) -> list[Operator] | None:
    """Where a runtime lacks the builtin for complex64, a later pass moves the bits as int64."""
    new = as_builtin(old) if old.outputs and old.outputs[0].dtype == "complex64" else None
    return [new] if new and new.name in _MOVING else None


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
