"""Brings every kind of TensorFlow source into one form: a SavedModel in a scratch folder."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from .. import internals
from ..errors import ConversionError
from . import (
    archives,
    frozen_graphs,
    keras_files,
    keras_formats,
    keras_models,
    live_tables,
    saved_model,
)
from .declarations import DEFAULT_SIGNATURE, NOT_FROZEN, Declaration, Inputs, Outputs, saved_name
from .origins import Origins
from .saved_model import ScratchModel

_ACCEPTED = (
    "a SavedModel's folder or archive, a .keras, .h5, frozen .pb or .tflite file, a Keras model, a "
    "concrete function, a tf.function with an input signature or a tf.lite.TFLiteConverter"
)


@dataclass(frozen=True)
class Source:
    model: ScratchModel
    declarations: Mapping[str, Declaration]
    origins: Origins

    @classmethod
    def of(
        cls,
        model: ScratchModel,
        declarations: Mapping[str, Declaration] | None = None,
        functions: Iterable[Any] = (),
    ) -> Source:
        """`functions` are those that were saved, which still know their stack traces."""
        traces = (
            partial(_debug_infos, functions) if functions else saved_model.debug_infos(model.folder)
        )
        return cls(model, declarations or {}, Origins(model.named_nodes(), traces))


def save(
    source: Any,
    folder: Path,
    *,
    custom_objects: Mapping[str, Any] | None,
    safe_mode: bool,
    inputs: Inputs = None,
    outputs: Outputs = None,
) -> Source:
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if path and not path.exists():
        raise FileNotFoundError(f"no such file or folder: {path}")
    if path and frozen_graphs.is_frozen_graph(path):
        declaration = frozen_graphs.save(path, folder, inputs, outputs)
        return Source.of(ScratchModel(folder), {DEFAULT_SIGNATURE: declaration})
    if inputs or outputs:
        raise ConversionError(NOT_FROZEN)
    if internals.is_converter(source):
        return _save_converter(internals.converter_source(source), folder)
    if path:
        if not keras_formats.is_keras_file(path):
            return _copy_saved_model(path, folder)
        source = keras_files.load(path, custom_objects, safe_mode)
    if keras_models.is_keras_model(source):
        return _save_functions({DEFAULT_SIGNATURE: keras_models.trace(source)}, source, folder)
    if isinstance(source, tf.types.experimental.PolymorphicFunction):
        if source.input_signature is None:
            raise ConversionError(
                "the tf.function has no input signature; give it input_signature=, or convert "
                "its get_concrete_function(...)"
            )
        source = source.get_concrete_function()
    if isinstance(source, tf.types.experimental.ConcreteFunction):
        return _save_functions({DEFAULT_SIGNATURE: source}, None, folder)
    raise TypeError(f"cannot convert a {type(source).__name__}; the source must be {_ACCEPTED}")


def _save_converter(source: internals.ConverterSource, folder: Path) -> Source:
    if source.keras_model is not None:
        function = keras_models.trace(source.keras_model)
        return _save_functions({DEFAULT_SIGNATURE: function}, source.keras_model, folder)
    if len(source.functions) == 1:
        return _save_functions({DEFAULT_SIGNATURE: source.functions[0]}, source.owner, folder)
    if source.functions:
        functions = {each.graph.name: each for each in source.functions}
        if len(functions) < len(source.functions):
            raise ConversionError("each function names its signature, so their names must differ")
        return _save_functions(functions, source.owner, folder)
    if source.saved_model is None:
        raise ConversionError(f"the converter holds no model that we can read; give {_ACCEPTED}")
    saved_model.copy(Path(source.saved_model), folder)
    return Source.of(ScratchModel(folder, source.tags, source.signature_keys))


def _copy_saved_model(path: Path, folder: Path) -> Source:
    if archives.is_archive(path):
        with tempfile.TemporaryDirectory(dir=folder) as unpacked:
            archives.unpack_saved_model(path, Path(unpacked))
            try:
                saved_model.copy(Path(unpacked), folder, os.replace)
            except ConversionError as error:
                raise ConversionError(str(error).replace(unpacked, str(path))) from error
    elif path.is_dir() or path.name in saved_model.FILE_NAMES:
        saved_model.copy(path if path.is_dir() else path.parent, folder)
    else:
        raise ConversionError(f"{path} is not a model that we can read; give {_ACCEPTED}")
    return Source.of(ScratchModel(folder))


def _save_functions(functions: Mapping[str, Any], owner: Any, folder: Path) -> Source:
    """Saves a root of our own: saving the owner would trace all its other functions too."""
    root = tf.Module()
    root.captured = [x for each in functions.values() for x in internals.variables_of(each)]
    # A generator's `binomial` does not tell a function that it uses the state.
    owned = tf.saved_model.experimental.TrackableResource, tf.saved_model.Asset, tf.random.Generator
    known = [
        each
        for each in (tf.train.TrackableView(owner).descendants() if _is_trackable(owner) else ())
        if isinstance(each, owned)
    ]
    root.resources = live_tables.with_captured(known, functions.values())
    signatures = {key: _flattened(each) for key, each in functions.items()}
    try:
        tf.saved_model.save(
            root,
            folder,
            signatures,
            tf.saved_model.SaveOptions(experimental_custom_gradients=False),
        )
    except AssertionError as error:
        raise ConversionError(
            "the function uses a resource or a file that it does not own; convert "
            "tf.lite.TFLiteConverter.from_concrete_functions([function], the_owning_module)"
        ) from error
    declarations = {
        key: Declaration(
            {name: spec.name for name, spec in _input_specs(each).items()},
            list(_named(each.structured_outputs)),
        )
        for key, each in functions.items()
    }
    model = ScratchModel(folder, signature_keys=list(functions))
    if any(node.op in ("Variable", "VariableV2") for node in model.nodes()):
        raise ConversionError(
            "the function has TensorFlow 1 variables, whose values it does not hold; convert the "
            "folder of its SavedModel"
        )
    return Source.of(model, declarations, functions.values())


def _debug_infos(functions: Iterable[Any]) -> dict[str, Any]:
    infos = {}
    pending = [each.inference_fn for each in functions]
    while pending:
        function = pending.pop()
        if (name := function.name.decode()) not in infos:
            infos[name] = function.graph_debug_info
            pending += function.children
    return infos


def _is_trackable(owner: object) -> bool:
    if isinstance(owner, keras.Layer):
        return bool(keras.backend.backend() == "tensorflow")
    return isinstance(owner, tf.Module) or hasattr(owner, "signatures")


def _input_structure(function: Any) -> Any:
    """Arguments and keywords. A frozen or pruned function knows only its placeholders."""
    placeholders = function.inputs[: len(function.inputs) - len(function.captured_inputs)]
    flat = tuple(tf.TensorSpec(each.shape, each.dtype) for each in placeholders)
    return function.structured_input_signature or (flat, {})


def _input_specs(function: Any) -> dict[str, Any]:
    """Flat, by name. Each spec's own name is one that a SavedModel can hold."""
    leaves = tf.nest.flatten(_input_structure(function))
    if any(
        isinstance(each, tf.TypeSpec) and not isinstance(each, tf.TensorSpec) for each in leaves
    ):
        raise ConversionError(
            "a .tflite model takes plain tensors, not ragged or sparse ones; take their parts, and "
            "call tf.RaggedTensor.from_row_splits or tf.SparseTensor in the function"
        )
    specs = [each for each in leaves if isinstance(each, tf.TensorSpec)]
    placeholders = function.inputs[: len(specs)]
    # The parts of a nested argument share its name, and their specs then add their keys to it.
    choices = [
        list(map(internals.given_name, placeholders)),
        [each.name for each in specs],
        [each.op.name for each in placeholders],
    ]
    named: dict[str, Any] = {}
    for position, spec in enumerate(specs):
        candidates = (each[position] for each in choices if each.count(each[position]) == 1)
        name = next(each for each in candidates if each and each not in named)
        named[name] = tf.TensorSpec(spec.shape, spec.dtype, saved_name(name, named))
    return named


def _flattened(function: Any) -> Any:
    """A signature takes and gives no nested structures."""

    def signature(*inputs: Any) -> dict[str, Any]:
        given = iter(inputs)
        arguments, keywords = tf.nest.map_structure(
            lambda leaf: next(given) if isinstance(leaf, tf.TensorSpec) else leaf,
            _input_structure(function),
        )
        outputs = _named(function(*arguments, **keywords))
        if not outputs:
            raise ConversionError("the function returns no tensor")
        return outputs

    return tf.function(signature, autograph=False).get_concrete_function(
        *_input_specs(function).values()
    )


def _named(outputs: Any) -> dict[str, Any]:
    """As TensorFlow names them: by key, or else "output_0" and so on."""
    if hasattr(outputs, "_asdict"):
        outputs = outputs._asdict()
    if not isinstance(outputs, Mapping):
        leaves: Sequence[Any] = [each for each in tf.nest.flatten(outputs) if each is not None]
        outputs = {f"output_{position}": each for position, each in enumerate(leaves)}
    named: dict[str, Any] = {}
    for key, value in outputs.items():
        if tf.nest.is_nested(value):
            inner = _named(value).items()
            new = {f"{key}_{name.removeprefix('output_')}": each for name, each in inner}
        else:
            new = {} if value is None else _parts(str(key), value)
        if repeated := sorted(named.keys() & new.keys()):
            raise ConversionError(f"two outputs would be named {repeated[0]!r}; rename one")
        named |= new
    return named


def _parts(name: str, output: Any) -> dict[str, Any]:
    """A file has only plain tensors. A function that was loaded has specs in their place."""
    if isinstance(output, tf.SparseTensor | tf.SparseTensorSpec):
        suffixes = ["indices", "values", "dense_shape"]
    elif isinstance(output, tf.RaggedTensor | tf.RaggedTensorSpec):
        levels = [f"row_splits_{level}" for level in range(output.ragged_rank)]
        suffixes = ["values", *(["row_splits"] if len(levels) == 1 else levels)]
    else:
        return {name: output}
    parts = tf.nest.flatten(output, expand_composites=True)
    return {f"{name}_{suffix}": part for suffix, part in zip(suffixes, parts, strict=True)}
