"""Users' composites in a .tflite file: each use is converted on its own, and then spliced in."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from ... import model_file
from ...inspection import node_name
from ...model_file import ABSENT, Model, ModelError, Operator, Signature, Tensor, operator
from ...model_file.schema import DTYPE_CODES
from ...model_file.terms import term_of
from ...ops.own_composites import OwnComposite
from ..compatibility.older_types import dequantize
from ..errors import ConversionError
from ..lowering.writer import write
from . import tracing

# The keyword for options that are not a FlexBuffer map, such as a C struct.
_RAW_OPTIONS = "custom_options"
_NAMES_A_TYPE = re.compile(r"T\w*|\w*type")
_SUBGRAPH_INDEX = "SubgraphIndex"


def spell_out(
    model: Model,
    uses: Mapping[Operator, OwnComposite],
    folder: Path,
    convert: Callable[[Path], bytes],
) -> None:
    """`folder` is for a SavedModel with a signature for each use, which `convert` is given."""
    keys = {old: f"{re.sub(r'[^A-Za-z0-9]', '_', old.name)}_{i}" for i, old in enumerate(uses)}
    functions = {keys[old]: _traced(old, own) for old, own in uses.items()}
    root = tf.Module()
    root.captured = [variable for each in functions.values() for variable in each.variables]
    tf.saved_model.save(root, folder, functions)
    try:
        pieces = model_file.load(convert(folder))
    except ConversionError as error:
        names = ", ".join(sorted({own.name for own in uses.values()}))
        raise ConversionError(f"in the composites for {names}: {error}") from error

    def spliced(old: Operator) -> list[Operator] | None:
        if old not in keys:
            return None
        signature = pieces.signatures[keys[old]]
        _adopt_callees(model, pieces, signature.subgraph.operators)
        return _in_place_of(old, signature)

    for subgraph in list(model.subgraphs):
        subgraph.rewrite(spliced)
        subgraph.drop_unused()


def _real_type(tensor: Tensor) -> str:
    return "float32" if tensor.quantization else tensor.dtype


def _traced(old: Operator, own: OwnComposite) -> Any:
    """A signature, whose inputs and outputs are named after their positions."""
    operands = []
    for position, tensor in enumerate(each for each in old.inputs if each is not ABSENT):
        value = term_of(tensor).value
        is_fed = value is None
        operands.append(
            tracing.spec(tensor.shape, _real_type(tensor), f"x{position}") if is_fed else value
        )
    traced = tracing.trace(own, operands, _attributes(old, own), node_name(old))
    _check_results(old, own, traced.structured_outputs)

    def signature(*inputs: Any) -> dict[str, Any]:
        return {f"y{position}": each for position, each in enumerate(traced(*inputs))}

    specs = [each for each in operands if isinstance(each, tf.TensorSpec)]
    return tf.function(signature, autograph=False).get_concrete_function(*specs)


def _attributes(old: Operator, own: OwnComposite) -> dict[str, Any]:
    """Those that only repeat the operands' types are given, by name, if they are asked for."""
    wanted = tracing.wanted(own)
    if _RAW_OPTIONS in wanted:
        return {_RAW_OPTIONS: bytes(old.custom_options)}
    try:
        given = old.attributes
    except ModelError:
        raise ConversionError(
            f"{own.place}: the options of {old.name} at {node_name(old)!r} are not a FlexBuffer "
            f"map; give its composite a parameter {_RAW_OPTIONS}, which gets their bytes"
        ) from None
    types = {key: x.dtype for x in old.tensors for key in (x.dtype, DTYPE_CODES.get(x.dtype))}
    attributes = {}
    for name, value in given.items():
        is_type = _NAMES_A_TYPE.fullmatch(name) and type(value) in (int, str) and value in types
        is_count = name == "N" and value == len(old.inputs)
        if name in wanted or not (is_type or is_count or name.startswith("_")):
            attributes[name] = types[value] if is_type and name[0] == "T" else value
    return attributes


def _check_results(old: Operator, own: OwnComposite, results: Any) -> None:
    """It also gives a shape to an output that has none, since another composite may read it."""
    problem = f"{own.place}: the composite for {own.name} at {node_name(old)!r} returns"
    if isinstance(results, dict):
        raise ConversionError(f"{problem} a dict, but outputs in a .tflite file have no names")
    if len(results) != len(old.outputs):
        raise ConversionError(f"{problem} {len(results)} tensors, not {len(old.outputs)}")
    for result, output in zip(results, old.outputs, strict=True):
        expected = tracing.spec(output.shape, _real_type(output))
        if not expected.is_compatible_with(result):
            raise ConversionError(
                f"{problem} {result.dtype.name} {result.shape}, but the file has "
                f"{expected.dtype.name} {expected.shape}"
            )
        if output.shape is None and result.shape.rank is not None:
            output.shape = tuple(-1 if size is None else size for size in result.shape)


def _adopt_callees(model: Model, pieces: Model, operators: list[Operator]) -> None:
    """Moves the bodies of loops and branches over. Each has only one caller, once converted."""
    for each in operators:
        for field in [x for x in vars(each.options or each) if x.endswith(_SUBGRAPH_INDEX)]:
            callee = pieces.subgraphs[getattr(each.options, field)]
            setattr(each.options, field, len(model.subgraphs))
            model.subgraphs.append(callee)
            _adopt_callees(model, pieces, callee.operators)


def _in_place_of(old: Operator, signature: Signature) -> list[Operator]:
    graph = signature.subgraph
    for tensor in graph.tensors:
        tensor.name = f"{node_name(old)}/{tensor.name}"
    places: dict[Tensor, Tensor] = {}
    before, after = [], []
    for position, tensor in enumerate(each for each in old.inputs if each is not ABSENT):
        if (inner := signature.inputs.get(f"x{position}")) and tensor.quantization:
            before.append(dequantize(tensor, inner))
        elif inner:
            places[inner] = tensor
    computed = graph.producers()
    for position, tensor in enumerate(old.outputs):
        inner = signature.outputs[f"y{position}"]
        if inner in computed and inner not in places and not tensor.quantization:
            places[inner] = tensor
        else:
            after.append((inner, tensor))
    graph.redirect(places)
    for each in graph.operators:
        each.outputs = [places.get(tensor, tensor) for tensor in each.outputs]
    last = [step for inner, tensor in after for step in _stored(places.get(inner, inner), tensor)]
    return [*before, *graph.operators, *last]


def _stored(value: Tensor, output: Tensor) -> list[Operator]:
    if output.quantization:
        return [operator("QUANTIZE", [value], [output])]
    return write(term_of(value), [output])
