"""Turns a graph's large constants into variables, since a session copies its graph many times."""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from numpy.typing import NDArray

from ..graph.graphs import attribute
from .nodes import add_node

_LARGE = 2**16


def move_out(graph: Any) -> dict[str, NDArray[Any]]:
    """Returns the values by the names that `assignment` takes."""
    values: dict[str, NDArray[Any]] = {}
    bodies = [(graph.node, False), *((each.node_def, True) for each in graph.library.function)]
    for nodes, is_function in bodies:
        for node in [each for each in nodes if each.op == "Const"]:
            tensor = attribute(node, "value").tensor
            if tensor.ByteSize() < _LARGE:
                continue
            name = f"tflite_ops_constant_{len(values)}"
            values[name] = tf.make_ndarray(tensor)
            dtype = {"type": tensor.dtype}
            shape = {"shape": tensor.tensor_shape}
            shared = {"dtype": dtype, "shape": shape, "shared_name": {"s": name.encode()}}
            handle = add_node(nodes, is_function, "VarHandleOp", node.input, "resource", **shared)
            node.input[:] = [
                add_node(nodes, is_function, "ReadVariableOp", [handle], "value", dtype=dtype)
            ]
            node.op = "Identity"
            node.ClearField("attr")
            node.attr["T"].type = dtype["type"]
    return values


def assignment(name: str, value: NDArray[Any]) -> tuple[Any, Any]:
    """In the default graph: an op that fills the variable, and the placeholder to feed."""
    fed = tf.compat.v1.placeholder(value.dtype, value.shape)
    handle = tf.raw_ops.VarHandleOp(dtype=fed.dtype, shape=fed.shape, shared_name=name)
    return tf.raw_ops.AssignVariableOp(resource=handle, value=fed), fed
