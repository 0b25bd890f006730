"""Every use of TensorFlow's private API. Nothing here patches it or keeps global state."""

from __future__ import annotations

import gc
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.lite.python.conversion_metadata_schema_py_generated import ModelType
from tensorflow.lite.python.convert import mlir_quantize
from tensorflow.lite.python.convert_phase import ConverterError
from tensorflow.lite.python.lite import TFLiteSavedModelConverterV2, _export_metrics
from tensorflow.lite.python.optimize.calibrator import Calibrator
from tensorflow.python.framework import op_def_registry
from tensorflow.python.ops.resource_variable_ops import ResourceVariable, UninitializedVariable
from tensorflow.python.saved_model.loader_impl import parse_saved_model_with_debug_info

__all__ = [
    "ConverterError",
    "ConverterSource",
    "FunctionDef",
    "SavedModel",
    "convert_saved_model",
    "converter_settings",
    "converter_source",
    "given_name",
    "is_converter",
    "keras_readers",
    "op_definition",
    "owner_of",
    "quantize_calibrated",
    "variables_of",
]

# What a converter object holds besides its settings.
_NOT_SETTINGS = {
    "_collected_converter_params",
    "_debug_info",
    "_metadata",
    "_saved_model_exported_names",
    "_saved_model_tags",
    "_saved_model_version",
    "_tflite_metrics",
    "_trackable_obj",
    "saved_model_dir",
}
_RIGHT_BY_DEFAULT = {
    # Ops without a builtin stay in the file, where one check names all that nobody runs.
    "allow_custom_ops": True,
    # Adding it copies the weights three times.
    "exclude_conversion_metadata": True,
    "canonicalizing_inf_as_min_max_float": False,
    # The stock lowering of lists needs static shapes, and is quadratic in their length.
    "_experimental_lower_tensor_list_ops": False,
}


def keras_readers(x: Any) -> list[Any]:
    """The layers and operations that have been called on a symbolic tensor of Keras 2 or 3."""
    nodes = x._keras_history[0]._outbound_nodes
    return [getattr(each, "operation", None) or each.layer for each in nodes]


def op_definition(name: str) -> Any:
    """The OpDef of a TensorFlow op, or None."""
    return op_def_registry.get(name)


def given_name(placeholder: Any) -> str:
    """The name of a function's input as the user wrote it, capitals and all, or ""."""
    name = placeholder.op.node_def.attr.get("_user_specified_name")
    return "" if name is None else str(name.s.decode())


def variables_of(function: Any) -> list[Any]:
    """A concrete function knows only those that it reads or assigns through their methods.

    Keras 2 gives the bare handles of an optimizer's slots to its ops.
    """
    found = list(function.variables)
    captured = {id(each) for each in function.captured_inputs if each.dtype == tf.resource}
    if others := captured - {id(getattr(each, "handle", None)) for each in found}:
        kinds = ResourceVariable, UninitializedVariable
        alive = (each for each in gc.get_objects() if issubclass(type(each), kinds))
        found += [each for each in alive if id(getattr(each, "handle", None)) in others]
    return found


def owner_of(handle: Any) -> Any:
    """The table or the variable that a resource tensor belongs to, or None if that is gone."""
    reference = getattr(handle, "_parent_trackable", None)
    return reference() if reference else None


class ConverterSource(NamedTuple):
    """What a user's converter object was made from: the first of these that is there."""

    keras_model: Any
    functions: Sequence[Any]
    owner: Any
    saved_model: str | None
    tags: Sequence[str] | None
    signature_keys: Sequence[str] | None


def is_converter(source: object) -> bool:
    return isinstance(source, TFLiteSavedModelConverterV2.__base__)


def converter_source(converter: Any) -> ConverterSource:
    return ConverterSource(
        getattr(converter, "_keras_model", None),
        getattr(converter, "_funcs", ()),
        getattr(converter, "_trackable_obj", None),
        converter.saved_model_dir,
        converter._saved_model_tags,
        converter._saved_model_exported_names,
    )


def converter_settings(converter: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(converter).items() if name not in _NOT_SETTINGS}


class _Converter(TFLiteSavedModelConverterV2):  # type: ignore[misc]
    @_export_metrics  # type: ignore[untyped-decorator]
    def convert(self) -> Any:
        """2.18 would load the model in Python too, which fails on a wrapped op with a table."""
        graph, _, _ = self._load_saved_model(self.saved_model_dir, self._saved_model_tags)
        _, self._debug_info = parse_saved_model_with_debug_info(self.saved_model_dir)
        return self._convert_from_saved_model(graph)

    def _get_original_model_type(self) -> int:
        """The stock one takes and clears a global, which another thread may just have set."""
        return int(ModelType.TF_SAVED_MODEL)

    def _optimize_tflite_model(self, model: bytes, *arguments: Any, **keywords: Any) -> Any:
        """With nothing to optimize, it would only copy the weights three times."""
        if not self.optimizations:
            return model
        return super()._optimize_tflite_model(model, *arguments, **keywords)


def convert_saved_model(
    folder: Path, tags: Sequence[str], signature_keys: Sequence[str], settings: Mapping[str, Any]
) -> bytes:
    """Runs the stock converter.

    `from_saved_model` would first load the Python objects, which is slow and which the conversion
    never reads, and it drops signatures from Keras exports.
    """
    converter = _Converter(str(folder), set(tags), list(signature_keys))
    known = {name: value for name, value in settings.items() if hasattr(converter, name)}
    for name, value in (known | _RIGHT_BY_DEFAULT).items():
        setattr(converter, name, value)
    with tf.init_scope():
        return bytes(converter.convert())


def quantize_calibrated(content: bytes, dtype: str) -> bytes:
    """Runs the stock quantizer on a model whose tensors carry their ranges. Its ends stay float."""
    if dtype == "int8":
        return bytes(mlir_quantize(content))
    # Given no samples, it keeps the ranges that the model has.
    return bytes(
        Calibrator(content).calibrate_and_quantize(
            list, tf.float32, tf.float32, True, tf.int16, tf.int64
        )
    )
