"""Keeps a graph that is run for a check from touching anything outside itself."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tensorflow as tf

from ...ops.checkpoints import RESTORES, SAVES
from ..graph.graphs import attribute
from ..internals import op_definition
from .nodes import add_node, type_attribute
from .verdicts import CannotCheck

# The stateful ops whose state is the session's own. Any other counts as having an effect.
_CONTAINED = re.compile(
    "Var|Assign|^Resource|^Scatter|CountUpTo|Table|Vocab|TensorArray|^Stack|Random|^Rng|Multinomial"
    "|TruncatedNormal|Sample|Fractional|^(Assert|If|While|Case|StatefulPartitionedCall"
    "|CheckNumerics.*|XlaCallModule|Timestamp|Empty|Mutex.*|ConsumeMutexLock|DestroyResourceOp)$"
)
_PASS_ON_FIRST_INPUT = re.compile("Print$|DebugIdentity")


def confine_checkpoints(
    graph: Any, running: Iterable[Any], functions: Iterable[Any], path: Path
) -> bool:
    """Gives `path` to each Save and Restore among these, and says if there is one."""
    bodies = [(graph.node, running, False), *((x.node_def, x.node_def, True) for x in functions)]
    found = [
        (body, node, is_function)
        for body, nodes, is_function in bodies
        for node in nodes
        if node.op in SAVES + RESTORES
    ]
    text = {
        "dtype": type_attribute(tf.string),
        "value": {"tensor": tf.make_tensor_proto(bytes(path))},
    }
    for body, node, is_function in found:
        # In TensorFlow 1, a control input is what keeps a constant inside a loop or a branch.
        after = [] if is_function else [f"^{node.input[0].partition(':')[0]}"]
        node.input[0] = add_node(body, is_function, "Const", after, "output", **text)
    return bool(found)


def remove_effects(nodes: Iterable[Any]) -> None:
    """Drops printing and writing, but for checkpoints, which must have been confined.

    Raises CannotCheck if a result depends on such an op.
    """
    for node in nodes:
        definition = op_definition(node.op)
        if definition is None or _CONTAINED.search(node.op) or node.op in SAVES + RESTORES:
            continue
        if _PASS_ON_FIRST_INPUT.match(node.op):
            _become(node, "Identity", node.input[:1], kept="T")
        elif not definition.output_arg:
            _become(node, "NoOp", [])
        elif definition.is_stateful or "PyFunc" in node.op:
            if "Tout" not in node.attr or attribute(node, "Tout").list.type:
                raise CannotCheck(
                    f"{node.op} at {node.name!r} may have an effect outside the model"
                )
            _become(node, "NoOp", [])


def _become(node: Any, op: str, inputs: Iterable[str], kept: str = "") -> None:
    """It keeps its control inputs, which order the writes of variables."""
    waits = [each for each in node.input if each.startswith("^")]
    node.input[:] = [*inputs, *waits]
    node.op = op
    for name in set(node.attr) - {kept}:
        del node.attr[name]
