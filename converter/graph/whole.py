"""Carries any TensorFlow node through the stock converter, as a custom op of the same name."""

from __future__ import annotations

from typing import Any

from flatbuffers import flexbuffers

from ...model_file.attributes import node_attributes
from ...model_file.schema import DTYPE_CODES
from ..internals import FunctionDef, op_definition
from . import graphs


def attributes(node: Any) -> dict[str, Any]:
    """All that the op declares, with defaults, as `Operator.attributes` gives a Flex op's."""
    declared = op_definition(node.op).attr
    complete = type(node)(attr={each.name: graphs.attribute(node, each.name) for each in declared})
    return dict(node_attributes(complete.SerializeToString()))


def options(node: Any) -> bytes:
    """The custom op's. The types of its operands are left out, since its tensors have them."""
    definition, values = op_definition(node.op), attributes(node)
    operands = (*definition.input_arg, *definition.output_arg)
    implied = {each.type_attr or each.type_list_attr for each in operands}
    # Among several lists, only their attributes tell where each ends.
    if len(counts := {each.number_attr or each.type_list_attr for each in operands} - {""}) > 1:
        implied -= counts
    stored = {
        each.name: _stored(values[each.name], is_type="type" in each.type)
        for each in definition.attr
        if each.name in values and each.name not in implied
    }
    return bytes(flexbuffers.Dumps(stored)) if stored else b""


def _stored(value: Any, *, is_type: bool) -> Any:
    if isinstance(value, list | tuple):
        return [_stored(each, is_type=is_type) for each in value]
    if is_type:
        return DTYPE_CODES.get(value, value)
    is_binary = isinstance(value, str) and any("\udc80" <= each <= "\udcff" for each in value)
    return value.encode(errors="surrogateescape") if is_binary else value


def function_of(node: Any) -> Any:
    """A function of the node alone, from which the stock converter infers the results' shapes."""
    function, definition = FunctionDef(), op_definition(node.op)
    signature = function.signature
    signature.name, signature.is_stateful = f"whole_{node.op}", definition.is_stateful
    inputs, outputs = graphs.type_codes(node)
    names = [signature.input_arg.add(name=f"x{i}", type=t).name for i, t in enumerate(inputs)]
    function.node_def.add(name="node", op=node.op, input=names, attr=node.attr)
    # A static table's handle tells no shapes, so Python sets them on the node.
    is_on_table = node.op.startswith("LookupTable")
    recorded = graphs.attribute(node, "_output_shapes").list.shape if is_on_table else ()
    for i, reference in enumerate(graphs.result_references(node, "node")):
        if i < len(recorded) and not recorded[i].unknown_rank:
            shaped = function.node_def.add(name=f"shaped{i}", op="EnsureShape", input=[reference])
            shaped.attr["T"].type = outputs[i]
            shaped.attr["shape"].shape.CopyFrom(recorded[i])
            reference = f"shaped{i}:output:0"
        function.ret[signature.output_arg.add(name=f"y{i}", type=outputs[i]).name] = reference
    if definition.is_stateful:
        signature.control_output.append("node")
        function.control_ret["node"] = "node"
    return function
