"""Loads Keras files, and traces Keras models for inference."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from .errors import ConversionError

_SUFFIXES = (".keras", ".h5", ".hdf5")


def is_keras_file(path: Path) -> bool:
    if path.is_dir():
        return (path / "config.json").is_file() and (path / "model.weights.h5").is_file()
    return path.suffix.lower() in _SUFFIXES


def is_keras_model(source: object) -> bool:
    """Keras 2, which lives on as tf_keras, has classes of its own."""
    return isinstance(source, keras.Model) or (
        isinstance(source, tf.Module) and hasattr(source, "predict_step")
    )


def load(path: Path, custom_objects: Mapping[str, Any] | None, safe_mode: bool) -> Any:
    _check_backend()
    if path.is_file() and path.suffix == ".keras" and not zipfile.is_zipfile(path):
        raise ConversionError(f"{path} is not a Keras model: it is not a whole zip archive")
    try:
        return keras.saving.load_model(
            path, custom_objects=dict(custom_objects or {}), compile=False, safe_mode=safe_mode
        )
    except (ValueError, TypeError, KeyError, OSError, NotImplementedError) as error:
        raise ConversionError(f"cannot load {path}: {_explain(error)}") from error


def _explain(error: BaseException) -> str:
    """Keras wraps the cause in one error per level, each of which prints the configuration."""
    cause = str(error).rpartition("Exception encountered: ")[2].partition("Full object config")[0]
    cause = " ".join(cause.split())
    if "safe_mode" in cause or "unsafe_deserialization" in cause:
        return (
            "it holds a Lambda, whose code runs when it is loaded. If you trust the file, pass "
            "safe_mode=False"
        )
    if cause.startswith(("Could not locate", "Could not interpret", "Unknown ")):
        return f"{cause.partition('. ')[0]}. Pass it in custom_objects=, or --import its file"
    return cause


def _check_backend() -> None:
    if keras.backend.backend() != "tensorflow":
        raise ConversionError(
            f"Keras is using {keras.backend.backend()}; set KERAS_BACKEND=tensorflow to convert"
        )


def trace(model: Any) -> Any:
    """A concrete function of the model's inputs."""
    if isinstance(model, keras.Model):
        _check_backend()

    def serve(arguments: Mapping[str, Any]) -> Any:
        first, *others = arguments
        return model(arguments[first], **{name: arguments[name] for name in others}, **keywords)

    keywords = {"training": False}
    specs = _input_specs(model)
    # A traced dictionary loses its order, and the first argument must be passed by position.
    function = tf.function(lambda *inputs: serve(dict(zip(specs, inputs, strict=True))))
    return function.get_concrete_function(*specs.values())


def _input_specs(model: Any) -> dict[str, Any]:
    """By the name of each argument of `call`."""
    if getattr(model, "inputs", None):
        structure = model.inputs[0] if len(model.inputs) == 1 else model.inputs
        structure = model.input if isinstance(model, keras.Function) else structure
        return {"inputs": _specs(structure)}
    config = (model.get_build_config() if model.built else None) or {}
    shapes = config.get("shapes_dict") or {"inputs_shape": config.get("input_shape")}
    if not all(shapes.values()):
        raise ConversionError(
            "the Keras model has never been called, so its inputs are unknown; call it once, or "
            "convert a tf.function with an input signature that calls it"
        )
    return {
        name.removesuffix("_shape"): keras.tree.map_shape_structure(
            lambda sizes: tf.TensorSpec((None, *sizes[1:]) if sizes else (), model.input_dtype),
            shape,
        )
        for name, shape in shapes.items()
    }


def _specs(structure: Any) -> Any:
    return tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype, x.name), structure)
