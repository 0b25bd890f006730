"""Makes a SavedModel's graph restore the variables that its signatures read.

`tf.saved_model.load` goes by the Python objects, but the stock converter runs the graph's restore
op. Keras 3 puts each variable into the graph twice: the signatures read the first, and that op
fills only the second, a copy. The stock converter then takes whatever lies in memory for weights.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..errors import ConversionError

_HANDLE = "VarHandleOp"


def restore_originals(meta_graph: Any) -> None:
    """Points the restore op at the variables whose copies it would fill."""
    nodes = {node.name: node for node in meta_graph.graph_def.node}
    restore = _restore_call(meta_graph)
    if restore is None:
        return
    originals = {}
    for node in nodes.values():
        if node.op == "AssignVariableOp":
            copy, value = node.input[0], nodes[node.input[1].partition(":")[0]]
            if value.op == "ReadVariableOp" and value.input[0] not in restore.input:
                originals[copy] = value.input[0]
    restore.input[:] = [originals.get(name, name) for name in restore.input]


def check_restored(meta_graph: Any, needed: Iterable[Any]) -> None:
    """Refuses a graph in which one of these nodes is a variable that gets no value."""
    restore = _restore_call(meta_graph)
    if restore is None:
        return
    for node in needed:
        if node.op == _HANDLE and node.name not in restore.input:
            raise ConversionError(
                f"the SavedModel holds no value for the variable {node.name!r}; convert the model "
                "or the function that it was saved from"
            )


def _restore_call(meta_graph: Any) -> Any:
    """The node that TensorFlow 2 restores with, which takes each variable as an input."""
    name = meta_graph.saver_def.restore_op_name.partition(":")[0]
    calls = (node for node in meta_graph.graph_def.node if node.op == "StatefulPartitionedCall")
    return next((node for node in calls if node.name == name), None)
