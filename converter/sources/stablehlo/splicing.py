"""Puts a call of a TensorFlow function in the place of each XlaCallModule node."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from ...errors import ConversionError
from ...graph import graphs
from ...graph.graphs import Body, Output
from ..saved_model import ScratchModel
from . import program, tracing
from .program import Block, Slot, UnsupportedOp

_MODULE = "XlaCallModule"
_PASS_THROUGH = ("Identity", "IdentityN", "EnsureShape", "PreventGradient")


def replace_modules(model: ScratchModel) -> None:
    """Only those that the signatures need: a gradient has a module of its own."""
    graph = model.meta_graph.graph_def
    for function, nodes in model.bodies().items():
        modules = {
            node.name: program.read(graphs.attribute(node, "module").s)
            for node in nodes
            if node.op == _MODULE
        }
        if not modules:
            continue
        body = Body(nodes, is_function=bool(function))
        _drop_idle_assignments(body, modules)
        for name, main in modules.items():
            node = body.nodes[name]
            traced = _traced(
                main, [each.decode() for each in graphs.attribute(node, "platforms").list.s]
            )
            graph.library.function.extend(traced.graph.as_graph_def().library.function)
            graph.library.function.append(traced.function_def)
            types = {key: {"list": graphs.attribute(node, key).list} for key in ("Tin", "Tout")}
            inputs = [each for each in node.input if not each.startswith("^")]
            body.replace(
                node, "PartitionedCall", inputs, f={"func": {"name": traced.name}}, **types
            )


def _traced(main: Block, platforms: list[str]) -> Any:
    # A module for several platforms is first told which one it is on.
    chosen = [platforms.index("CPU") if "CPU" in platforms else 0] if len(platforms) > 1 else []

    def jax(*arguments: Any) -> list[Any]:
        return tracing.run(main, [*map(tf.constant, chosen), *arguments])

    specs = [each.spec for each in main.arguments[len(chosen) :]]
    try:
        return tf.function(jax, autograph=False).get_concrete_function(*specs)
    except UnsupportedOp as error:
        raise ConversionError(str(error)) from None


def _drop_idle_assignments(body: Body, modules: Mapping[str, Block]) -> None:
    """Keras writes back each variable that is not trained, which keeps it from being frozen."""
    assignments = [node for node in body.nodes.values() if node.op == "AssignVariableOp"]
    variables = [body.inputs(node)[0] for node in assignments]
    for node in assignments:
        variable, value = body.inputs(node)
        read = body.nodes.get(_origin(body, value, modules).node)
        is_own_value = read and read.op == "ReadVariableOp" and body.inputs(read) == [variable]
        if is_own_value and variables.count(variable) == 1:
            body.replace(node, "NoOp", [])


def _origin(body: Body, value: Output, modules: Mapping[str, Block]) -> Output:
    """Goes back through the nodes that hand a value on unchanged."""
    while node := body.nodes.get(value.node):
        inputs, position = body.inputs(node), None
        if node.op in _PASS_THROUGH:
            position = value.position
        elif main := modules.get(node.name):
            position = _argument(main, main.results[value.position])
            # The node's inputs are the module's last arguments.
            position = None if position is None else position - len(main.arguments)
        if position is None:
            break
        value = inputs[position]
    return value


def _argument(block: Block, slot: Slot) -> int | None:
    """The position of the argument that `slot` is, if it is one."""
    while (op := slot.source) and op.name == "call":
        callee = op.regions[0]
        position = _argument(callee, callee.results[op.results.index(slot)])
        if position is None:
            return None
        slot = op.operands[position]
    return block.arguments.index(slot) if slot in block.arguments else None
