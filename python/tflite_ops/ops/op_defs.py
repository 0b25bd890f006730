"""The signature of every TensorFlow op, from a snapshot that `python -m tools.op_defs` writes.

A line has the name, the inputs, the outputs and the attributes, with tabs between. An operand is
`name:type`, or `name:count*type` for a list. Either word may be the name of an attribute.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ..language import dtypes as dt

SNAPSHOT = Path(__file__).with_name("op_defs.tsv")
TYPE_NUMBERS = {each.name: each.c_enum for each in dt.ALL} | {
    "string": 5,
    "resource": 14,
    "variant": 15,
}
"""The types that TensorFlow and TFLite share, each with its `TfLiteType`."""


@dataclass(frozen=True)
class Argument:
    name: str
    type: str
    """A type's name, or the attribute that gives it."""
    count: str | None = None
    """The attribute that gives the length of a list of tensors."""


@dataclass(frozen=True)
class Attribute:
    kind: str
    """As in an OpDef: "int", "list(shape)" and so on."""
    has_default: bool = False
    default: Any = None
    least: int | None = None
    """The least value of an integer, or the least length of a list."""
    most: int | None = None
    choices: tuple[str, ...] | None = None
    """The strings or the types that it may be."""

    @property
    def item_kind(self) -> str:
        return self.kind.removeprefix("list(").removesuffix(")")

    @property
    def is_list(self) -> bool:
        return self.kind != self.item_kind


@dataclass(frozen=True)
class OpDef:
    name: str
    inputs: tuple[Argument, ...]
    outputs: tuple[Argument, ...]
    attributes: Mapping[str, Attribute]
    is_stateful: bool = False


def arguments(text: str) -> tuple[Argument, ...]:
    def argument(word: str) -> Argument:
        name, _, rest = word.partition(":")
        count, _, dtype = rest.rpartition("*")
        return Argument(name, dtype, count or None)

    return tuple(map(argument, text.split()))


def _attribute(facts: dict[str, Any]) -> Attribute:
    choices = facts["types"].split() if "types" in facts else facts.get("choices")
    return Attribute(
        facts["kind"],
        "default" in facts,
        facts.get("default"),
        facts.get("least"),
        choices=None if choices is None else tuple(choices),
    )


@cache
def _lines() -> dict[str, str]:
    lines = SNAPSHOT.read_text(encoding="utf-8").splitlines()
    return {line.partition("\t")[0]: line for line in lines}


@cache
def find(name: str) -> OpDef | None:
    if name not in _lines():
        return None
    _, inputs, outputs, described, *is_stateful = _lines()[name].split("\t")
    attributes = {key: _attribute(facts) for key, facts in json.loads(described).items()}
    return OpDef(name, arguments(inputs), arguments(outputs), attributes, bool(is_stateful))
