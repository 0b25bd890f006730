"""A SavedModel's functions, and the marks that make the stock converter keep one whole.

It turns a call of a function that is marked `tfl_fusable_op` into one custom op, without looking
inside. Each call gets a function of its own, as shapes and constants differ between calls.
"""

from __future__ import annotations

import itertools
from typing import Any

import tensorflow as tf

from ..internals import FunctionDef
from ..uses import (
    MARK_ATTRIBUTE,
    NODE_ATTRIBUTE,
    OPTIONS_ATTRIBUTE,
    STATE_ATTRIBUTE,
    Attributes,
    mark,
    read_mark,
)
from . import graphs, whole


class Library:
    def __init__(self, library: Any) -> None:
        self.functions = {each.signature.name: each for each in library.function}
        self._numbers = itertools.count()

    def copy(self, function: Any) -> Any:
        new = FunctionDef()
        new.CopyFrom(function)
        new.signature.name = f"{function.signature.name}_use{next(self._numbers)}"
        self.functions[new.signature.name] = new
        return new

    def add_traced(self, concrete_function: Any) -> Any:
        for each in concrete_function.graph.as_graph_def(add_shapes=True).library.function:
            self.functions.setdefault(each.signature.name, each)
        function = FunctionDef()
        function.CopyFrom(concrete_function.function_def)
        graphs.record_shapes(function, concrete_function.graph)
        return function

    def wrapper(self, function: Any, node: Any, name: str, attributes: Attributes) -> str:
        """A copy of `function` that the stock converter makes the custom op `name`."""
        new = self.copy(function)
        implements = tf.compat.v1.NameAttrList(name=name)
        implements.attr["tfl_fusable_op"].b = True
        implements.attr[MARK_ATTRIBUTE].s = mark(name, attributes).encode()
        implements.attr[NODE_ATTRIBUTE].s = node.name.encode()
        new.attr["_implements"].func.CopyFrom(implements)
        return str(new.signature.name)

    def wrapper_of(self, node: Any) -> str:
        """A function that the stock converter makes the custom op with this node's meaning."""
        name = self.wrapper(whole.function_of(node), node, node.op, {})
        function = self.functions[name]
        carried = function.attr.get("_implements").func.attr
        carried[OPTIONS_ATTRIBUTE].s = whole.options(node).hex().encode()
        carried[STATE_ATTRIBUTE].b = function.signature.is_stateful
        return name

    def implemented_by(self, node: Any, attribute: str = "_implements") -> str:
        """What the function that a node calls says that it stands for, or ""."""
        if node.op not in graphs.CALLS:
            return ""
        value = self.functions[graphs.attribute(node, "f").func.name].attr.get(attribute)
        return "" if value is None else str(value.s.decode(errors="replace"))

    def mark_of(self, node: Any) -> tuple[str, Attributes] | None:
        return read_mark(self.implemented_by(node))
