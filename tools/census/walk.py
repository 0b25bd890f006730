"""Finds every public function, and gives each its case or its reason."""

from __future__ import annotations

import functools
import inspect
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from . import tables

NAMESPACES = {
    "tf.math": tf.math,
    "tf.linalg": tf.linalg,
    "tf.signal": tf.signal,
    "tf.image": tf.image,
    "tf.nn": tf.nn,
    "tf.random": tf.random,
    "tf.strings": tf.strings,
    "tf.sparse": tf.sparse,
    "tf.ragged": tf.ragged,
    "tf.lookup": tf.lookup,
    "tf.lookup.experimental": tf.lookup.experimental,
    "tf": tf,
    "keras.ops": keras.ops,
    "keras.layers": keras.layers,
}
KERAS_ARRAYS = "keras.ops, array functions"

_OF_CLASSES = ("keras.layers", "tf.lookup", "tf.lookup.experimental")
_KERAS_ARRAY_MODULES = ("numpy", "core")
_FIRST = ("x", "x1", "input", "input_tensor", "array", "features", "logits")
# A function needs no entry if all its required parameters are here.
_INPUT_FOR_PARAMETER = {
    **dict.fromkeys(_FIRST, "x"),
    **dict.fromkeys(("y", "x2"), "y"),
    **dict.fromkeys(("image", "images"), "image"),
}


class Entry(NamedTuple):
    name: str
    group: str
    """Its row in the coverage table."""
    text: str
    """As in the tables, or empty if it has neither a case nor a reason."""
    same_as: str
    """The name under which it is tried, since a function may have several."""

    @property
    def is_left_out(self) -> bool:
        return self.text.startswith(tables.LEFT_OUT)

    @property
    def is_random(self) -> bool:
        return self.text.startswith(tables.RANDOM)


def function_named(name: str) -> Any:
    namespace, _, member = name.rpartition(".")
    return getattr(NAMESPACES[namespace], member)


def _public(namespace: str) -> dict[str, Any]:
    return {
        name: each
        for name, each in inspect.getmembers(NAMESPACES[namespace], callable)
        if not name.startswith("_") and (namespace in _OF_CLASSES or not inspect.isclass(each))
    }


def _by_signature(function: Any) -> str:
    required = [
        each.name
        for each in inspect.signature(function).parameters.values()
        if each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD
    ]
    if inspect.isclass(function) or not required or set(required) - _INPUT_FOR_PARAMETER.keys():
        return ""
    return f"f({', '.join(_INPUT_FOR_PARAMETER[each] for each in required)})"


def _group(namespace: str, function: Any) -> str:
    if namespace != "keras.ops":
        return namespace.removesuffix(".experimental")
    is_array = function.__module__.rpartition(".")[2] in _KERAS_ARRAY_MODULES
    return KERAS_ARRAYS if is_array else "keras.ops, the others"


@functools.cache
def entries() -> dict[str, Entry]:
    first: dict[Any, tuple[str, str]] = {}
    found = {}
    for namespace in NAMESPACES:
        texts, functions = tables.read(namespace), _public(namespace)
        for member in sorted(functions, key=lambda each: each not in texts):
            name, function = f"{namespace}.{member}", functions[member]
            text = texts.get(member) or _by_signature(function)
            found[name] = Entry(
                name, _group(namespace, function), *first.setdefault(function, (text, name))
            )
    return dict(sorted(found.items()))
