"""Traces a Keras model for inference."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from .errors import ConversionError


def is_keras_model(source: object) -> bool:
    """Keras 2, which lives on as tf_keras, has classes of its own."""
    return isinstance(source, keras.Model) or (
        isinstance(source, tf.Module) and hasattr(source, "predict_step")
    )


def trace(model: Any) -> Any:
    """A concrete function of the model's inputs."""
    if isinstance(model, keras.Model) and keras.backend.backend() != "tensorflow":
        raise ConversionError(
            f"Keras is using {keras.backend.backend()}; set KERAS_BACKEND=tensorflow to convert"
        )
    function = tf.function(lambda inputs: model(inputs, training=False))
    return function.get_concrete_function(_input_specs(model))


def _input_specs(model: Any) -> Any:
    if getattr(model, "inputs", None):
        is_single = len(model.inputs) == 1 and hasattr(model, "add")  # A Sequential.
        return _specs(model.inputs[0] if is_single else model.input)
    shapes = ((model.get_build_config() if model.built else None) or {}).get("input_shape")
    first, *others = inspect.signature(model.call).parameters.values()
    needs_others = any(
        p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD and p.name != "training"
        for p in others
    )
    if shapes is None or needs_others:
        cause = "takes several arguments" if needs_others else "has never been called"
        raise ConversionError(
            f"the Keras model {cause}, so its inputs are unknown; convert a tf.function with an "
            "input signature that calls it"
        )
    return _shape_specs(first.name, shapes, model.input_dtype)


def _shape_specs(name: str, shapes: Any, dtype: str) -> Any:
    """With any batch size."""
    if isinstance(shapes, Mapping):
        return {key: _shape_specs(key, each, dtype) for key, each in shapes.items()}
    if all(isinstance(size, int | None) for size in shapes):
        return tf.TensorSpec([None, *shapes[1:]] if shapes else [], dtype, name)
    return [_shape_specs(f"{name}_{i}", each, dtype) for i, each in enumerate(shapes)]


def _specs(structure: Any) -> Any:
    """Callers know the inputs by their keys, or else by the names of their layers."""
    if isinstance(structure, Mapping) and not any(map(tf.nest.is_nested, structure.values())):
        return {key: tf.TensorSpec(x.shape, x.dtype, key) for key, x in structure.items()}
    return tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype, x.name), structure)
