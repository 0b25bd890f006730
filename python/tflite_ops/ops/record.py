"""All that is known of an op with a TensorFlow signature, however it is computed.

`refusal` is the Python side of `kernels/support/record.cc`, which reads the same facts from a
generated table. A test holds the two to the same verdicts.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..language import dtypes as dt
from ..language.dtypes import DType
from . import op_defs
from .drawing import Arguments, Draw
from .nodes import Node, Operand
from .op_defs import Argument, Attribute, OpDef

MOST_RANK = 64
# As in `attributes/attributes.h`.
_MOST_ITEMS, _MOST_FLOATS = 1024, 200_000
PLAIN_TYPES = tuple(each.name for each in dt.ALL)
# `convert` makes a list an int64 handle where it can.
_STORED_AS = {"variant": ("variant", "int64")}


def at_least(rank: int) -> tuple[int, int]:
    return rank, MOST_RANK


class Refusal(Exception):
    """Its text is worded to follow "we have the op, but"."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Record:
    custom_name: str
    """TensorFlow's name for it, which is also its name in a model."""
    summary: str
    draw: Callable[[Draw], Arguments]
    """One random call, for the tests and the fuzzer."""
    timed: Callable[[Draw, int], Arguments | list[Arguments]] | None = None
    """The calls to time, for about that many elements of work."""
    own_definition: OpDef | None = None
    """For an op that TensorFlow does not have."""
    types: Mapping[str, Iterable[DType | str]] = field(default_factory=dict)
    """Narrows a type variable, which by default takes each plain type that the OpDef allows."""
    ranks: Mapping[str, int | tuple[int, int]] = field(default_factory=dict)
    """An input's rank, or its least and its most."""
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The values of a string attribute, where the OpDef does not list them."""
    limits: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """The least and the most of an integer attribute, or of a list's length."""
    objection: Callable[[Mapping[str, Any]], str | None] | None = None
    """What else the kernel's `Init` refuses in the attributes, worded as `refusal` is."""
    output_type: Callable[[Node], str] | None = None
    """Where it follows from the inputs and attributes, but has a variable of its own."""
    whole: bool | Callable[[Node], bool] = False
    """The stock converter must not see the node, which it would take apart, refuse or get wrong."""
    reference: Callable[..., Any] | None = None
    """`(tf, **arguments) -> results`, where `tf.raw_ops` cannot give them."""
    roundings: float = 0
    """A result may be this many epsilons of the largest from TensorFlow's in double precision."""
    is_relative: bool = False
    """The draws never cancel, so `roundings` are of each result itself."""
    is_random: bool = False
    """Its results depend on a seed, and are other numbers in another type."""
    aligned: Callable[[list[Any], list[Any]], list[Any]] | None = None
    """`(ours, TensorFlow's) -> ours`, with the signs or the order that the op leaves open."""
    differs: Callable[[Arguments], str | None] | None = None
    """Why we knowingly differ from TensorFlow on a call, if we do."""

    def __post_init__(self) -> None:
        names = {*self.definition.attributes, *(each.name for each in self.definition.inputs)}
        if unknown := {*self.types, *self.ranks, *self.choices, *self.limits} - names:
            raise ValueError(f"{self.custom_name} has no input or attribute {min(unknown)!r}")

    @cached_property
    def definition(self) -> OpDef:
        found = self.own_definition or op_defs.find(self.custom_name)
        if found is None:
            raise ValueError(f"TensorFlow has no op {self.custom_name!r}")
        return found

    @property
    def draws_anew(self) -> bool:
        """Each of its nodes has a state, so its inputs do not decide its random numbers."""
        return self.is_random and "seed2" in self.definition.attributes

    @property
    def family(self) -> str:
        """The module that defines it."""
        return self.draw.__module__.rpartition(".")[2]

    @property
    def snake_case_name(self) -> str:
        return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", self.custom_name).lower()

    @property
    def operands(self) -> tuple[Argument, ...]:
        return (*self.definition.inputs, *self.definition.outputs)

    @cached_property
    def variables(self) -> dict[str, tuple[str, ...]]:
        """The types that each of the operands' type variables takes."""
        used = (each.type for each in self.operands if each.type in self.definition.attributes)
        return {name: self.types_for(name) for name in used}

    def types_for(self, attribute: str) -> tuple[str, ...]:
        allowed = self.definition.attributes[attribute].choices or PLAIN_TYPES
        plain = (each for each in PLAIN_TYPES if each in allowed)
        return tuple(map(str, self.types.get(attribute, plain)))

    @cached_property
    def data_variable(self) -> str | None:
        """The variable of the op's data, as opposed to its indices."""
        attributes = self.definition.attributes
        others = (each.type for each in self.operands if each.type != "Tsplits")
        usual = ("T", "Tparams", "element_dtype", "dtype", *others)
        return next((name for name in usual if name in attributes), None)

    @property
    def data_types(self) -> tuple[str, ...]:
        return (
            self.types_for(self.data_variable) if self.data_variable else (self.operands[0].type,)
        )

    @cached_property
    def counts(self) -> tuple[str, ...]:
        """The attributes that give the length of a list of operands. A node may leave them out."""
        return tuple(dict.fromkeys(each.count for each in self.operands if each.count))

    @cached_property
    def type_lists(self) -> tuple[str, ...]:
        """Of those, the ones that give each operand in the list a type of its own."""
        return tuple(name for name in self.counts if name in self.variables)

    @cached_property
    def attributes(self) -> dict[str, Attribute]:
        """Those that say more than the operands' types do."""

        def narrowed(name: str, attribute: Attribute) -> Attribute:
            least, most = self.limits.get(name, (attribute.least, attribute.most))
            choices = tuple(self.choices[name]) if name in self.choices else attribute.choices
            choices = choices if attribute.kind == "string" else None
            return replace(attribute, least=least, most=most, choices=choices)

        return {
            name: narrowed(name, attribute)
            for name, attribute in self.definition.attributes.items()
            if name not in self.variables or name in self.counts
        }

    def is_required(self, name: str) -> bool:
        """The stock converter leaves some types out of a custom op's options."""
        attribute = self.attributes[name]
        return not (attribute.has_default or name in self.counts or attribute.item_kind == "type")

    def types_of(self, argument: Argument) -> tuple[str, ...]:
        fixed = _STORED_AS.get(argument.type, (argument.type,))
        return self.variables.get(argument.type, fixed)

    def ranks_of(self, argument: Argument) -> tuple[int, int]:
        ranks = self.ranks.get(argument.name) if argument in self.definition.inputs else None
        return (ranks, ranks) if isinstance(ranks, int) else ranks or at_least(0)

    def keeps_whole(self, node: Node) -> bool:
        if not self.whole or self.refusal(node):
            return False
        return self.whole is True or self.whole(node)

    def refusal(self, node: Node, *, checks_attributes: bool = True) -> str | None:
        """Why the op does not take the node, worded to follow "we have the op, but"."""
        try:
            if checks_attributes:
                self._check_attributes(node.attributes)
            self._check_operands(node)
            wanted = checks_attributes and self.output_type and self.output_type(node)
            if wanted and node.outputs[0].dtype != wanted:
                raise Refusal(f"not with {node.outputs[0].dtype} as output 0; ask for {wanted}")
        except Refusal as reason:
            return str(reason)
        return None

    def _check_attributes(self, given: Mapping[str, Any]) -> None:
        for name in given:
            if name not in self.definition.attributes and not name.startswith("_"):
                raise Refusal(f"not with an attribute {name!r}")
        for name, attribute in self.attributes.items():
            most = _MOST_FLOATS if attribute.item_kind == "float" else _MOST_ITEMS
            if isinstance(given.get(name), list | tuple) and len(given[name]) > most:
                raise Refusal(f"not with more than {most:,} items in {name!r}")
            if name in given and not _is_allowed(given[name], attribute):
                raise Refusal(f"not with {name}={given[name]!r}; {_wanted(attribute)}")
            if name not in given and self.is_required(name):
                raise Refusal(f"not without the attribute {name!r}")
        if reason := self.objection and self.objection(given):
            raise Refusal(reason)

    def given_counts(self, node: Node) -> dict[str, int]:
        return {
            name: value if isinstance(value, int) else len(value)
            for name, value in node.attributes.items()
            if name in self.counts
        }

    def _check_operands(self, node: Node) -> None:
        counts = self.given_counts(node)
        bound: dict[str, tuple[str, ...]] = {}
        sides = (
            ("input", self.definition.inputs, node.inputs),
            ("output", self.definition.outputs, node.outputs),
        )
        for side, arguments, operands in sides:
            if len({each.count for each in arguments if each.count} - counts.keys()) > 1:
                raise Refusal(
                    "not without the lengths of its lists of operands; convert the model's source"
                )
            spread = self.spread(arguments, len(operands), counts)
            if spread is None:
                raise Refusal(f"not with {len(operands)} {side}s")
            for position, (argument, operand) in enumerate(zip(spread, operands, strict=True)):
                taken = bound.get(argument.type, self.types_of(argument))
                if operand.dtype not in taken:
                    raise Refusal(
                        f"not with {operand.dtype} as {side} {position}; "
                        f"{'cast that to' if side == 'input' else 'ask for'} {either(taken)}"
                    )
                if argument.type in self.variables and argument.type != argument.count:
                    bound[argument.type] = (operand.dtype,)
                self._check_rank(argument, operand)

    def spread(
        self, arguments: Sequence[Argument], total: int, counts: dict[str, int]
    ) -> list[Argument] | None:
        """The argument of each operand. Adds to `counts` one that the total settles."""
        unknown = [each.count for each in arguments if each.count and each.count not in counts]
        if unknown:
            known = (counts.get(each.count, 0) if each.count else 1 for each in arguments)
            count = (total - sum(known)) // len(unknown)
            if len(set(unknown)) > 1 or count < 0 or not _fits(count, self.attributes[unknown[0]]):
                return None
            counts[unknown[0]] = count
        lengths = [counts[each.count] if each.count else 1 for each in arguments]
        if sum(lengths) != total or min(lengths, default=0) < 0:
            return None
        return [each for each, n in zip(arguments, lengths, strict=True) for _ in range(n)]

    def _check_rank(self, argument: Argument, operand: Operand) -> None:
        least, most = self.ranks_of(argument)
        if operand.shape is not None and not least <= len(operand.shape) <= most:
            wanted = least if least == most else f"from {least} to {most}"
            raise Refusal(f"not with {argument.name} of rank {len(operand.shape)}; use {wanted}")


def _is_of_kind(value: Any, kind: str) -> bool:
    is_integer = isinstance(value, int) and not isinstance(value, bool)
    if kind == "shape":
        is_sequence = isinstance(value, list | tuple)
        return value is None or (is_sequence and all(_is_of_kind(x, "int") for x in value))
    return {
        "int": is_integer,
        "float": is_integer or isinstance(value, float),
        "bool": isinstance(value, int) and value in (0, 1),
        "string": isinstance(value, str | bytes | bytearray),
        "type": is_integer or (isinstance(value, str) and value in op_defs.TYPE_NUMBERS),
    }.get(kind, True)


def _fits(number: int, attribute: Attribute) -> bool:
    is_too_small = attribute.least is not None and number < attribute.least
    return not is_too_small and (attribute.most is None or number <= attribute.most)


def _is_allowed(value: Any, attribute: Attribute) -> bool:
    if attribute.is_list:
        return (
            isinstance(value, list | tuple)
            and all(_is_of_kind(each, attribute.item_kind) for each in value)
            and _fits(len(value), attribute)
        )
    if not _is_of_kind(value, attribute.kind):
        return False
    if attribute.choices:
        return (value if isinstance(value, str) else value.decode("latin-1")) in attribute.choices
    return attribute.kind != "int" or _fits(value, attribute)


def _wanted(attribute: Attribute) -> str:
    if attribute.choices:
        return f"use {either([repr(each) for each in attribute.choices])}"
    ends = (("least", attribute.least), ("most", attribute.most))
    limits = " and ".join(f"at {word} {end}" for word, end in ends if end is not None)
    return f"it takes {attribute.kind}" + f" of {limits}" * bool(limits)


def either(names: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
