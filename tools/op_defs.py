"""Rewrites the snapshot of TensorFlow's OpDefs. Run it when the tested TensorFlow changes."""

from __future__ import annotations

import json
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from tflite_ops.ops.op_defs import SNAPSHOT, TYPE_NUMBERS

_FIELDS = {"int": "i", "float": "f", "bool": "b", "string": "s", "type": "type", "shape": "shape"}


def _argument(argument: Any) -> str:
    dtype = argument.type_attr or argument.type_list_attr or tf.as_dtype(argument.type).name
    count = argument.number_attr or argument.type_list_attr
    return f"{argument.name}:{count}*{dtype}" if count else f"{argument.name}:{dtype}"


def _plain(kind: str, value: Any) -> Any:
    if kind == "type":
        return tf.as_dtype(value).name
    if kind == "shape":
        return None if value.unknown_rank else [axis.size for axis in value.dim]
    return value.decode("latin-1") if kind == "string" else value


def _items(kind: str, value: Any) -> list[Any]:
    return [_plain(kind, each) for each in getattr(value.list, _FIELDS[kind])]


def _attribute(attribute: Any) -> dict[str, Any]:
    kind = attribute.type.removeprefix("list(").removesuffix(")")
    facts: dict[str, Any] = {"kind": attribute.type}
    if attribute.HasField("default_value") and kind in _FIELDS:
        value = attribute.default_value
        is_list = kind != attribute.type
        facts["default"] = (
            _items(kind, value) if is_list else _plain(kind, getattr(value, _FIELDS[kind]))
        )
    if attribute.has_minimum:
        facts["least"] = attribute.minimum
    if attribute.HasField("allowed_values"):
        choices = _items(kind, attribute.allowed_values)
        if kind == "type":
            facts["types"] = " ".join(each for each in TYPE_NUMBERS if each in choices)
        else:
            facts["choices"] = choices
    return facts


def _line(definition: Any) -> str:
    attributes = {each.name: _attribute(each) for each in definition.attr}
    columns = [
        definition.name,
        " ".join(map(_argument, definition.input_arg)),
        " ".join(map(_argument, definition.output_arg)),
        json.dumps(attributes, separators=(",", ":")),
        *["stateful"] * definition.is_stateful,
    ]
    return "\t".join(columns) + "\n"


def render() -> str:
    definitions = map(op_def_registry.get, sorted(dir(tf.raw_ops)))
    return "".join(_line(each) for each in definitions if each)


if __name__ == "__main__":
    SNAPSHOT.write_text(render(), encoding="utf-8")
