"""The operands of any TensorFlow node, and the bodies of a graph, for the edits made here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import tensorflow as tf

from ..internals import op_definition


class Operand(NamedTuple):
    dtype: Any
    is_generic: bool
    """Its type is the node's attribute T."""
    place: str
    """What follows the node's name where a function refers to this result."""


def operands(node: Any) -> tuple[list[Operand], list[Operand]]:
    """The inputs and the results. A TensorFlow 1 call, which has no definition, shows none."""
    definition = op_definition(node.op)
    if definition is None:
        return [], []
    values = {each.name: each.default_value for each in definition.attr} | dict(node.attr)

    def expanded(arguments: Iterable[Any]) -> Iterator[Operand]:
        for each in arguments:
            if each.type_list_attr:
                codes = values[each.type_list_attr].list.type
            else:
                count = values[each.number_attr].i if each.number_attr else 1
                codes = [each.type or values[each.type_attr].type] * count
            for index, code in enumerate(codes):
                yield Operand(tf.as_dtype(code), each.type_attr == "T", f"{each.name}:{index}")

    return list(expanded(definition.input_arg)), list(expanded(definition.output_arg))


def type_attribute(dtype: Any) -> dict[str, Any]:
    return {"type": dtype.as_datatype_enum}


def add_node(
    nodes: Any, is_function: bool, op: str, inputs: Iterable[str], result: str, **attributes: Any
) -> str:
    """Returns the reference to its first result, which the op calls `result`."""
    name = f"tflite_ops_{len(nodes)}"
    values = {key: tf.compat.v1.AttrValue(**each) for key, each in attributes.items()}
    nodes.add(name=name, op=op, input=inputs, attr=values)
    return f"{name}:{result}:0" if is_function else f"{name}:0"


def traced_whole(function: Callable[..., Any], *dtypes: Any) -> Any:
    """For any shapes. Inlining it at thousands of places would take longer than all the runs."""
    with tf.init_scope():
        whole = tf.function(function, autograph=False, experimental_attributes={"_noinline": True})
        return whole.get_concrete_function(*(tf.TensorSpec(None, each) for each in dtypes))


def add_call(
    nodes: Any, is_function: bool, traced: Any, inputs: Iterable[str], functions: dict[str, Any]
) -> str:
    """Notes its definition in `functions`, for the graph's library."""
    name = traced.function_def.signature.name
    functions[name] = traced.function_def
    types = {
        key: {"list": {"type": [each.dtype.as_datatype_enum for each in tensors]}}
        for key, tensors in (("Tin", traced.inputs), ("Tout", traced.outputs))
    }
    callee = {"func": {"name": name}}
    return add_node(nodes, is_function, "PartitionedCall", inputs, "output", f=callee, **types)
