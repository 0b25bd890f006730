"""Users' composites in a SavedModel, which needs neither the op's kernel nor its library."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from ...model_file.attributes import node_attributes
from ...ops import own_composites
from ...ops.own_composites import OwnComposite
from ..errors import ConversionError
from ..graph import graphs
from ..graph.graphs import Body, Output
from ..graph.library import Library
from ..internals import op_definition
from ..sources.saved_model import ScratchModel
from . import tracing


def make_loadable(model: ScratchModel) -> None:
    """The ops that TensorFlow can run stay for now, so the check holds their composites to them."""
    if spell_out(model, only_unknown=True):
        graphs.drop_unreachable(model.meta_graph.graph_def)
        model.write()


def spell_out(model: ScratchModel, *, only_unknown: bool = False) -> bool:
    """Says if it changed the graph."""
    graph = model.meta_graph.graph_def
    speller = _Speller(model, only_unknown)
    for name, nodes in model.bodies().items():
        function = speller.library.functions.get(name)
        speller.spell_out(function, nodes)
    stored = {each.signature.name for each in graph.library.function}
    new = [each for name, each in speller.library.functions.items() if name not in stored]
    graph.library.function.extend(new)
    return bool(new)


class _Speller:
    def __init__(self, model: ScratchModel, only_unknown: bool) -> None:
        self._graph = model.meta_graph.graph_def
        self.library = Library(self._graph.library)
        self._saved = {op.name: op for op in model.meta_graph.meta_info_def.stripped_op_list.op}
        self._only_unknown = only_unknown

    def spell_out(self, function: Any, nodes: Sequence[Any], callers: tuple[str, ...] = ()) -> None:
        """`function` is None for the main graph. A composite may use the op that it stands for."""
        chosen = {
            node.name: own
            for node in nodes
            if (own := own_composites.find(node.op))
            and node.op not in callers
            and not (self._only_unknown and op_definition(node.op))
        }
        if not chosen:
            return
        body = Body(
            (function.node_def if function else self._graph.node), is_function=bool(function)
        )
        for node in body.in_order():
            if node.name in chosen:
                self._replace(function, body, node, chosen[node.name], callers)
        body.relink()
        for name, reference in list(function.ret.items()) if function else ():
            function.ret[name] = body.relinked(reference)

    def _replace(
        self, function: Any, body: Body, node: Any, own: OwnComposite, callers: tuple[str, ...]
    ) -> None:
        definition = op_definition(node.op) or self._saved.get(node.op)
        operands = [self._operand(function, body, each, own) for each in body.inputs(node)]
        traced = tracing.trace(own, operands, _attributes(node, definition, own), node.name)
        starts = _starts(node, definition, traced, own, _result_names(function, body, node))
        inputs = [
            r for r, x in zip(node.input, operands, strict=False) if isinstance(x, tf.TensorSpec)
        ]
        inputs += [_captured(body, node, each, own) for each in traced.captured_inputs]

        new = self.library.copy(self.library.add_traced(traced))
        for each in (new, *graphs.reachable(new.node_def, self.library.functions).values()):
            self.spell_out(each, each.node_def, (*callers, node.op))
        body.replace_with_call(node, new.signature, inputs, starts)
        shapes = {"shape": [each.shape.as_proto() for each in traced.outputs]}
        if None in graphs.shapes(node):
            node.attr["_output_shapes"].CopyFrom(tf.compat.v1.AttrValue(list=shapes))

    def _operand(self, function: Any, body: Body, source: Output, own: OwnComposite) -> Any:
        """The value of a constant, and a spec for anything else."""
        maker = body.nodes.get(source.node)
        if maker is None:
            position = [each.name for each in function.signature.input_arg].index(source.node)
            shape = dict(enumerate(graphs.parameter_shapes(function))).get(position)
            return tracing.spec(shape, function.signature.input_arg[position].type)
        if maker.op == "Const":
            return tf.make_ndarray(graphs.attribute(maker, "value").tensor)
        if op_definition(maker.op) is None:
            raise ConversionError(
                f"{own.name} reads {maker.op} at {maker.name!r}, which TensorFlow does not know; "
                "give that op a composite too"
            )
        shape = dict(enumerate(graphs.shapes(maker))).get(source.position)
        return tracing.spec(
            shape, tf.as_dtype(graphs.type_codes(maker)[1][source.position]).base_dtype
        )


def _attributes(node: Any, definition: Any, own: OwnComposite) -> dict[str, Any]:
    """Those that only repeat the operands' types and number are given if they are asked for."""
    declared = getattr(definition, "attr", ())
    values = {each.name: each.default_value for each in declared if each.HasField("default_value")}
    values |= {name: each for name, each in node.attr.items() if not name.startswith("_")}
    implied = {name for name, each in values.items() if each.HasField("type") or each.list.type}
    implied |= {each.number_attr for each in getattr(definition, "input_arg", ())}
    kept = {name: values[name] for name in values.keys() - (implied - tracing.wanted(own))}
    return dict(sorted(node_attributes(type(node)(attr=kept).SerializeToString())))


def _result_names(function: Any, body: Body, node: Any) -> set[str]:
    """Those by which a function reads the node's results."""
    references = [each for reader in body.nodes.values() for each in reader.input]
    references += function.ret.values() if function else ()
    parts = (each.split(":") for each in references)
    return {each[1] for each in parts if each[0] == node.name and len(each) == 3}


def _starts(
    node: Any, definition: Any, traced: Any, own: OwnComposite, read: set[str]
) -> Mapping[str, int]:
    """Where each of the op's named results is among those of the traced function."""
    results, got = traced.structured_outputs, [each.dtype.name for each in traced.outputs]
    if isinstance(results, dict):
        starts = {name: position for position, name in enumerate(sorted(results))}
        if missing := sorted(read - starts.keys()):
            raise ConversionError(
                f"{own.place}: the composite for {own.name} returns no {missing[0]!r}"
            )
        if read:
            return starts
        raise ConversionError(f"{own.place}: the composite for {own.name} must return a list here")
    if definition is None:
        if read and len(got) > 1:
            raise ConversionError(
                f"{own.place}: the SavedModel does not say in which order {own.name} has its "
                f"outputs; return a dict, with the keys {', '.join(sorted(read))}"
            )
        return dict.fromkeys(read, 0)
    expected = list(map(graphs.type_name, graphs.type_codes(node, definition)[1]))
    if got != expected:
        raise ConversionError(
            f"{own.place}: the composite for {own.name} returns ({', '.join(got)}), but the op at "
            f"{node.name!r} has the outputs ({', '.join(expected)})"
        )
    return graphs.first_positions(node, definition)


def _captured(body: Body, node: Any, value: Any, own: OwnComposite) -> str:
    """A constant node for a tensor that the composite closes over."""
    if value.dtype == tf.resource:
        raise ConversionError(
            f"{own.place}: the composite for {own.name} uses a variable or a table; use constants"
        )
    holder, reference = body.add(f"{node.name}/captured", [])
    body.replace_with_constant(holder, value.numpy(), value.dtype.name)
    return reference
