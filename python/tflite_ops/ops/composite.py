"""A composite op: one Python function over other ops, which `convert` writes into the file."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, TypeVar

from ..language.terms import CannotLower, Term
from . import registry
from .nodes import Node
from .record import Record, at_least

__all__ = [
    "Composite",
    "all_builtin_forms",
    "all_composites",
    "at_least",
    "builtin_form",
    "composite",
    "find",
    "find_builtin_form",
]

Body = TypeVar("Body", bound=Callable[..., Term | Sequence[Term]])

_HALVES = ("float16", "bfloat16")


@dataclass(frozen=True, eq=False, kw_only=True)
class Composite(Record):
    body: Callable[..., Term | Sequence[Term]]
    """Takes the OpDef's inputs in order, and as keywords those attributes that it names."""
    whole: bool | Callable[[Node], bool] = True

    def build(self, node: Node, inputs: Sequence[Term]) -> list[Term]:
        """The results of a node on these terms. Raises CannotLower, with the reason."""
        if reason := self.refusal(node):
            raise CannotLower(reason)
        if any(each.quantization and "float" not in each.dtype for each in inputs):
            raise CannotLower("not for quantized tensors; keep that step in float")
        # An op that rounds does so once on the half types, as our kernels do.
        wide = dict.fromkeys(_HALVES if self.roundings and not self.is_random else (), "float32")
        terms = [each.to(wide.get(each.dtype, each.dtype)) for each in inputs]
        operands, attributes = self._arguments(node, terms)
        built = self.body(*operands, **attributes)
        results = [built] if isinstance(built, Term) else list(built)
        types = [each.dtype for each in node.outputs]
        if [each.dtype for each in results] != [wide.get(name, name) for name in types]:
            raise TypeError(f"the composite {self.custom_name} gives {results}, and not {types}")
        return [each.to(name) for each, name in zip(results, types, strict=True)]

    def _arguments(self, node: Node, terms: Sequence[Term]) -> tuple[list[Any], dict[str, Any]]:
        definition = self.definition
        known = {name: each.default for name, each in definition.attributes.items()}
        for name, value in node.attributes.items():
            known[name] = value.decode(errors="surrogateescape") if type(value) is bytes else value
        counts = self.given_counts(node)
        inputs = self.spread(definition.inputs, len(terms), counts) or []
        outputs = self.spread(definition.outputs, len(node.outputs), counts) or []
        sides = zip([*inputs, *outputs], [*node.inputs, *node.outputs], strict=True)
        known |= {argument.type: operand.dtype for argument, operand in sides} | counts
        operands = []
        for argument in definition.inputs:
            given = [x for each, x in zip(inputs, terms, strict=True) if each is argument]
            operands.append(given if argument.count else given[0])
        parameters = inspect.signature(self.body).parameters.values()
        # One function may serve several versions of an op, of which the older lack an attribute.
        names = {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}
        return operands, {name: known[name] for name in names & known.keys()}


_composites: dict[str, Composite] = {}
_builtin_forms: dict[str, Callable[..., Term | Sequence[Term]]] = {}


def composite(custom_name: str, summary: str, **facts: Any) -> Callable[[Body], Body]:
    """Decorates the function that builds a TensorFlow op. `Record` has the keywords."""

    def define(body: Body) -> Body:
        if custom_name in _composites:
            raise ValueError(f"{custom_name} has a composite already")
        new = Composite(custom_name=custom_name, summary=summary, body=body, **facts)
        _composites[custom_name] = new
        return body

    return define


def builtin_form(custom_name: str) -> Callable[[Body], Body]:
    """Decorates a composite's function for a native op, which only `builtins_only` uses."""

    def define(body: Body) -> Body:
        _builtin_forms[custom_name] = body
        return body

    return define


def all_composites() -> dict[str, Composite]:
    """By TensorFlow's name, in alphabetical order."""
    registry.import_definitions()
    return dict(sorted(_composites.items()))


def all_builtin_forms() -> dict[str, Composite]:
    registry.import_definitions()
    return {name: form for name in sorted(_builtin_forms) if (form := find_builtin_form(name))}


def find(name_in_model: str) -> Composite | None:
    """`Cross` and `FlexCross` are the same."""
    registry.import_definitions()
    return _composites.get(name_in_model.removeprefix("Flex"))


@cache
def find_builtin_form(name_in_model: str) -> Composite | None:
    """It shares the native op's record."""
    native = registry.find(name_in_model)
    if not isinstance(native, Record) or native.custom_name not in _builtin_forms:
        return None
    shared = {each.name: getattr(native, each.name) for each in fields(Record)}
    return Composite(**shared, body=_builtin_forms[native.custom_name])
