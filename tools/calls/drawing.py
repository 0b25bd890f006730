"""Draws an op's calls until they cover its record, and spoils some."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from tflite_ops.ops.drawing import Draw
from tflite_ops.ops.record import Record

from .call import Call, ListOf, Refused
from .models import Case
from .tables import TableCall

_MOST_ROUNDS = 400
_SMALL = 600
# Past every drawn size, and still harmless as a size.
_FAR = 200


@dataclass
class Drawn:
    """Every call that was drawn is in one of these."""

    accepted: list[Case] = field(default_factory=list)
    refused: list[tuple[Call, str]] = field(default_factory=list)
    """With TensorFlow's message."""
    different: list[tuple[Call, str]] = field(default_factory=list)
    """With the record's reason for differing from TensorFlow."""

    def add(self, call: Call) -> bool:
        """Whether it is accepted."""
        if reason := call.op.differs and call.op.differs(call.arguments):
            self.different.append((call, reason))
            return False
        try:
            self.accepted.append((call, call.expected()))
        except Refused as error:
            self.refused.append((call, str(error)))
            return False
        return True


def _listed_values(op: Record) -> dict[str, tuple[Any, ...]]:
    """Of each type, flag and choice."""
    listed: dict[str, tuple[Any, ...]] = {
        name: tuple(each for each in types if each != "variant")  # No array is a list of lists.
        for name, types in op.variables.items()
    }
    for name, attribute in op.attributes.items():
        if attribute.kind == "bool":
            listed[name] = (False, True)
        elif attribute.kind == "type":
            listed[name] = op.types_for(name)
        elif attribute.choices:
            listed[name] = attribute.choices
    # The draw itself gives the types of such operands.
    return {name: values for name, values in listed.items() if name not in op.type_lists}


def _draw_with(op: Record, seed: Any, chosen: dict[str, Any]) -> Draw:
    is_type = {name: op.definition.attributes[name].item_kind == "type" for name in chosen}
    types = {name: value for name, value in chosen.items() if is_type[name]}
    attributes = {name: value for name, value in chosen.items() if not is_type[name]}
    return Draw(seed, types, attributes, op.data_variable)


def _values_in(call: Call) -> dict[str, Any]:
    pairs = zip(call.op.definition.inputs, call.inputs, strict=True)
    counts = {argument.count: len(value) for argument, value in pairs if argument.count}
    defaults = {name: each.default for name, each in call.op.attributes.items()}
    return defaults | counts | call.attributes | call.all_types


@cache
def draw_calls(op: Record, rounds: int = 30, seed: int = 0) -> Drawn:
    """At least `rounds` accepted calls, with each listed value and two of any other attribute."""
    random = np.random.default_rng([seed, zlib.crc32(op.custom_name.encode())])
    listed = _listed_values(op)
    unseen = {name: list(values) for name, values in listed.items()}
    seen: dict[str, set[str]] = {name: set() for name in op.attributes if name not in listed}
    drawn = Drawn()
    for _ in range(max(_MOST_ROUNDS, 4 * rounds)):
        options = {name: unseen[name] or values for name, values in listed.items()}
        chosen = {name: values[random.integers(len(values))] for name, values in options.items()}
        draw = _draw_with(op, random.integers(2**32), chosen)
        call = (TableCall if op.family == "tables" else Call).drawn(op, draw, op.draw(draw))
        # An empty result would prove little about a type.
        if drawn.add(call) and any(_array(y).size for y in [*drawn.accepted[-1][1], *_lists(call)]):
            values = _values_in(call)
            unseen = {name: [x for x in left if x != values[name]] for name, left in unseen.items()}
            seen = {name: found | {repr(values[name])} for name, found in seen.items()}
        missing = [f"{name}={left[0]!r}" for name, left in unseen.items() if left]
        missing += [f"two values of {name}" for name, found in seen.items() if len(found) < 2]
        if not missing and len(drawn.accepted) >= rounds:
            return drawn
    last = "; it refused {}: {}".format(*drawn.refused[-1]) if drawn.refused else ""
    raise AssertionError(f"TensorFlow accepts too few draws of {op.custom_name}: {missing}{last}")


def _lists(call: Call) -> list[Any]:
    """An op that makes an empty list has only its inputs to show."""
    kinds = [each.type for each in call.op.definition.outputs]
    return call.operands if kinds[:1] == ["variant"] else []


def _array(value: Any) -> Any:
    return value.rows if isinstance(value, ListOf) else value


def spoil_calls(op: Record, count: int = 24, seed: int = 0) -> Drawn:
    """Calls that are one step from good ones."""
    random = np.random.default_rng([seed, 1])
    good = [
        (call, results)
        for call, results in draw_calls(op, seed=seed).accepted
        if all(_array(y).size for y in results) or _lists(call)
    ]
    good.sort(key=lambda case: max([_SMALL, *(_array(x).size for x in case[0].operands)]))
    spoiled = [bad for call, _ in good[:8] for bad in _spoiled(call, random)]
    drawn = Drawn()
    for place in random.permutation(len(spoiled))[:count]:
        drawn.add(spoiled[place])
    return drawn


def _spoiled(call: Call, random: np.random.Generator) -> Iterator[Call]:
    for place, argument in enumerate(call.op.definition.inputs):
        value = call.inputs[place]
        if argument.type in ("variant", "resource") or (isinstance(value, list) and not value):
            continue
        x = value[-1] if isinstance(value, list) else value
        changed = [x[None]]
        if x.size and x.ndim:
            changed += [x[0, ...], np.delete(x, -1, random.integers(x.ndim))]
        if (
            x.size
            and x.dtype.kind == "i"
            and x.itemsize > 1
            and argument.type != call.op.data_variable
        ):
            for far in (_FAR, -_FAR):
                changed.append(x.copy())
                changed[-1].flat[random.integers(x.size)] = far
        for each in changed:
            inputs = list(call.inputs)
            inputs[place] = [*value[:-1], each] if isinstance(value, list) else each
            yield replace(call, inputs=inputs)


def timed_calls(op: Record, size: int) -> list[Call]:
    """In the usual types, and with default attributes."""
    assert op.timed
    chosen = {}
    for name, values in _listed_values(op).items():
        attribute = op.definition.attributes[name]
        usual = (attribute.default, "float32", "int32", values[0])
        chosen[name] = next(each for each in usual if each in values)
    draw = _draw_with(op, 0, chosen)
    timed = op.timed(draw, size)
    return [Call.drawn(op, draw, each) for each in (timed if isinstance(timed, list) else [timed])]
