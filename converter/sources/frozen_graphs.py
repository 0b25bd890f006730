"""Makes a SavedModel of a frozen GraphDef, which does not say what its inputs and outputs are."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import message, text_format

from ..errors import ConversionError
from ..graph.graphs import Body
from ..internals import SavedModel
from . import initializers
from .declarations import DEFAULT_SIGNATURE, Declaration, Inputs, Outputs, Shape, saved_name
from .saved_model import FILE_NAMES

_SUFFIXES = (".pb", ".pbtxt")
_PLACEHOLDERS = ("Placeholder", "PlaceholderWithDefault")
_VARIABLES = ("VarHandleOp", "VariableV2", "Variable")
_MOST_CANDIDATES = 20


def is_frozen_graph(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in _SUFFIXES and path.name not in FILE_NAMES


def save(path: Path, folder: Path, inputs: Inputs, outputs: Outputs) -> Declaration:
    """Without `outputs`, takes the one result. Any placeholder that they need is an input."""
    definition = _read(path)
    graph = _imported(path, definition)
    results = {name: _tensor(graph, name) for name in _names(outputs) or [_only_result(graph)]}
    fed = {name: _tensor(graph, name) for name in _names(inputs)}
    shapes = inputs if isinstance(inputs, Mapping) else {}
    for name, tensor in fed.items():
        _feed(definition, tensor, shapes.get(name))
    ends = [*map(_fed_name, fed.values()), *(each.name for each in results.values())]
    main = Body(definition.node, is_function=False)
    needed = main.leading_to(ends)
    fillers = filter(initializers.fills_table, definition.node)
    filling = [x.name for x in fillers if main.inputs(x)[0].node in needed and x.name not in needed]
    needed |= main.leading_to(filling)
    for position in reversed(range(len(definition.node))):
        if definition.node[position].name not in needed:
            del definition.node[position]

    graph = _imported(path, definition)
    placeholders = {name: graph.get_tensor_by_name(_fed_name(x)) for name, x in fed.items()}
    for op in graph.get_operations():
        if op.type in _VARIABLES:
            raise ConversionError(
                f"{path} is not frozen: it lacks the value of the variable {op.name!r}; convert a "
                "SavedModel, or freeze it with convert_variables_to_constants"
            )
        if op.type == "Placeholder" and op.outputs[0] not in set(placeholders.values()):
            if fed:
                raise ConversionError(f"the outputs also need {op.name!r}; {_candidates(graph)}")
            placeholders[op.name] = op.outputs[0]
    results = {name: graph.get_tensor_by_name(each.name) for name, each in results.items()}
    return _write(definition, folder, placeholders, results, filling)


def _read(path: Path) -> Any:
    definition = tf.compat.v1.GraphDef()
    content = path.read_bytes()
    try:
        try:
            definition.ParseFromString(content)
        except message.DecodeError:
            # tf.io.write_graph writes text by default, whatever the file is called.
            definition = text_format.Parse(content, tf.compat.v1.GraphDef())
    except (text_format.ParseError, UnicodeDecodeError):
        definition.Clear()
    if not definition.node:
        raise ConversionError(f"{path} is not a frozen GraphDef, or is damaged")
    for node in definition.node:
        # These name devices and nodes of the training run, and shapes that `inputs` may change.
        node.device = ""
        for name in ("_class", "_output_shapes"):
            node.attr.pop(name, None)
    return definition


def _imported(path: Path, definition: Any) -> Any:
    with tf.Graph().as_default() as graph:
        try:
            tf.graph_util.import_graph_def(definition, name="")
        except (ValueError, tf.errors.OpError) as error:
            cause = str(error).partition("\n")[0].partition(" in binary running")[0]
            raise ConversionError(
                f"TensorFlow cannot build the graph in {path}: {cause}"
            ) from error
    return graph


def _names(given: Inputs) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _tensor(graph: Any, name: str) -> Any:
    try:
        return graph.get_tensor_by_name(name if ":" in name else f"{name}:0")
    except (KeyError, ValueError):
        raise ConversionError(f"the graph has no tensor {name!r}; {_candidates(graph)}") from None


def _results(graph: Any) -> list[Any]:
    """Of the nodes that nothing reads."""
    ends = (op for op in graph.get_operations() if not any(x.consumers() for x in op.outputs))
    return [op.outputs[0] for op in ends if op.outputs and op.inputs and op.type != "Switch"]


def _only_result(graph: Any) -> str:
    results = _results(graph)
    if len(results) != 1 or len(results[0].op.outputs) != 1:
        raise ConversionError(f"a frozen graph does not name its outputs; {_candidates(graph)}")
    return str(results[0].op.name)


def _candidates(graph: Any) -> str:
    def listed(tensors: Sequence[Any]) -> str:
        shown = [
            f"{x.name.removesuffix(':0')!r} ({x.dtype.name}, shape {x.shape})"
            for x in tensors[:_MOST_CANDIDATES]
        ]
        more = len(tensors) - len(shown)
        return (", ".join(shown) or "none") + (f" and {more} more" if more else "")

    inputs = [op.outputs[0] for op in graph.get_operations() if op.type in _PLACEHOLDERS]
    outputs = [each for result in _results(graph) for each in result.op.outputs]
    return (
        f"the candidates for inputs= (--input-node) are {listed(inputs)}, and for outputs= "
        f"(--output-node) {listed(outputs)}"
    )


def _fed_name(tensor: Any) -> str:
    """Of the placeholder that stands for it."""
    if len(tensor.op.outputs) == 1:
        return str(tensor.name)
    return f"{tensor.op.name}/fed_{tensor.value_index}:0"


def _feed(definition: Any, tensor: Any, sizes: Shape) -> None:
    """Cuts the graph at `tensor`. A size of None or -1 is dynamic."""
    shape = tensor.shape
    if sizes is not None:
        shape = tf.TensorShape([None if size == -1 else size for size in sizes])
    name = _fed_name(tensor).removesuffix(":0")
    with tf.Graph().as_default():
        placeholder = tf.compat.v1.placeholder(tensor.dtype, shape).op.node_def
    placeholder.name = name
    spellings = (tensor.name, tensor.name.removesuffix(":0"))
    for node in definition.node:
        node.input[:] = [name if each in spellings else each for each in node.input]
    replaced = next((node for node in definition.node if node.name == name), None)
    (definition.node.add() if replaced is None else replaced).CopyFrom(placeholder)


def _write(
    definition: Any,
    folder: Path,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    filling: Sequence[str],
) -> Declaration:
    """`filling` are the nodes that fill its lookup tables."""

    def info(tensor: Any) -> Any:
        dtype, shape = tensor.dtype.as_datatype_enum, tensor.shape.as_proto()
        return tf.compat.v1.TensorInfo(name=tensor.name, dtype=dtype, tensor_shape=shape)

    inputs, outputs = (
        {name.removesuffix(":0"): each for name, each in ends.items()} for ends in (inputs, outputs)
    )
    names: dict[str, str] = {}
    for name in inputs:
        names[name] = saved_name(name, names)
    signature = tf.compat.v1.saved_model.build_signature_def(
        {names[name]: info(each) for name, each in inputs.items()},
        {name: info(each) for name, each in outputs.items()},
    )
    saved = SavedModel(saved_model_schema_version=1)
    saved.meta_graphs.add(
        meta_info_def={"tags": ["serve"]},
        graph_def=definition,
        signature_def={DEFAULT_SIGNATURE: signature},
    )
    if filling:
        saved.meta_graphs[0].collection_def[initializers.MAIN_OP].node_list.value.extend(filling)
    (folder / FILE_NAMES[0]).write_bytes(saved.SerializeToString())
    return Declaration(names, list(outputs))
