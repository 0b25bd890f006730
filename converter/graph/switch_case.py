"""TFLite has IF but no CASE, so `tf.switch_case` becomes a chain of two-way branches."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from .graphs import attribute

CASES = ("Case", "StatelessCase")
_INDEX = "case_branch_index"
_INT32 = tf.int32.as_datatype_enum


def to_ifs(node: Any, copy_of: Callable[[str], Any]) -> None:
    """Makes `node` a call of the chain. `copy_of` adds a copy of a function to the library."""
    branches = [_taking_index(copy_of(each.name)) for each in attribute(node, "branches").list.func]
    node.attr["Tin"].list.type.insert(0, _INT32)
    # As in TensorFlow, an index out of range takes the last branch.
    rest = branches.pop()
    for index, branch in reversed(list(enumerate(branches))):
        choice = copy_of(branch.signature.name)
        _choose(choice, node, index, branch, rest)
        rest = choice
    node.op = "StatefulPartitionedCall"
    for name in [name for name in node.attr if name not in ("Tin", "Tout", "_output_shapes")]:
        del node.attr[name]
    node.attr["f"].func.name = rest.signature.name


def _taking_index(function: Any) -> Any:
    parameters = function.signature.input_arg
    parameters.insert(0, type(function.signature).ArgDef(name=_INDEX, type=_INT32))
    # These go by position.
    for field in ("arg_attr", "resource_arg_unique_id", "attr"):
        function.ClearField(field)
    return function


def _choose(function: Any, case: Any, index: int, then: Any, otherwise: Any) -> None:
    """Gives `function` the body `then(...) if the index is this one else otherwise(...)`."""
    value = tf.compat.v1.AttrValue
    signature, add = function.signature, function.node_def.add
    del function.node_def[:]
    function.ClearField("control_ret")
    signature.control_output[:] = ["case_choice"]
    signature.is_stateful = True
    function.control_ret["case_choice"] = "case_choice"
    number = {"dtype": value(type=_INT32), "value": value(tensor=tf.make_tensor_proto(index))}
    add(name="case_number", op="Const", attr=number)
    add(
        name="case_is_chosen",
        op="Equal",
        input=[_INDEX, "case_number:output:0"],
        attr={"T": value(type=_INT32)},
    )
    add(
        name="case_choice",
        op="If",
        input=["case_is_chosen:z:0", *(each.name for each in signature.input_arg)],
        attr={
            "Tcond": value(type=tf.bool.as_datatype_enum),
            "then_branch": value(func={"name": then.signature.name}),
            "else_branch": value(func={"name": otherwise.signature.name}),
            **{name: attribute(case, name) for name in ("Tin", "Tout", "output_shapes")},
        },
    )
    for position, result in enumerate(signature.output_arg):
        function.ret[result.name] = f"case_choice:output:{position}"
