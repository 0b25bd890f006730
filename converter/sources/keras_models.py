"""Traces a Keras model for inference."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from .. import internals
from ..errors import ConversionError
from . import keras_on_jax

_DECLARE_INPUTS = (
    "declare them, as in x = keras.Input(shape, dtype=...) and keras.Model(x, model(x)), and "
    "convert that"
)


def is_keras_model(source: object) -> bool:
    """Keras 2, which lives on as tf_keras, has classes of its own."""
    return isinstance(source, keras.Model) or (
        isinstance(source, tf.Module) and hasattr(source, "predict_step")
    )


def trace(model: Any) -> Any:
    """A concrete function of the model's inputs."""
    _refuse_padded_inputs(model)
    backend = keras.backend.backend() if isinstance(model, keras.Model) else "tensorflow"
    if backend == "tensorflow":
        function = tf.function(lambda first, others: model(first, **others, training=False))
    elif backend == "jax":
        function = tf.function(keras_on_jax.as_function(model), autograph=False)
    else:
        raise ConversionError(f"Keras is using {backend}; set KERAS_BACKEND=tensorflow to convert")
    concrete = _concrete(model, function)
    # It holds its variables only weakly, and those of a model on JAX are copies.
    concrete.kept_variables = concrete.variables
    return concrete


def _refuse_padded_inputs(model: Any) -> None:
    """A file's inputs are dense. Only to a Dense layer are zeros the same as missing values."""
    for x in getattr(model, "inputs", None) or ():
        spec = getattr(x, "type_spec", None)  # Keras 2 has that in place of the flags.
        if getattr(x, "ragged", False) or isinstance(spec, tf.RaggedTensorSpec):
            kind, maker = "ragged", "tf.RaggedTensor.from_row_splits"
        elif getattr(x, "sparse", False) or isinstance(spec, tf.SparseTensorSpec):
            kind, maker = "sparse", "tf.SparseTensor"
            if {type(each).__name__ for each in internals.keras_readers(x)} == {"Dense"}:
                continue
        else:
            continue
        raise ConversionError(
            f"the Keras input {x.name!r} is {kind}, and a .tflite model takes plain tensors, whose "
            f"padding would count as data; convert a tf.function that takes the parts, calls "
            f"{maker} and then the model"
        )


def _concrete(model: Any, function: Any) -> Any:
    if getattr(model, "inputs", None):
        is_single = len(model.inputs) == 1 and hasattr(model, "add")  # A Sequential.
        specs = _specs(model.inputs[0] if is_single else model.input)
        try:
            return function.get_concrete_function(specs, {})
        except ConversionError:
            raise
        except (TypeError, ValueError) as error:
            raise ConversionError(
                f"Keras cannot trace the model: {_cause(error)}. If the layer needs fixed sizes, "
                "give keras.Input a batch_size"
            ) from error
    first, others = _argument_specs(model)
    try:
        return function.get_concrete_function(first, others)
    except (TypeError, ValueError) as error:
        raise ConversionError(
            f"the Keras model fails on {model.variable_dtype} inputs of any batch size, and Keras "
            f"does not record its real ones; {_DECLARE_INPUTS}"
        ) from error


def _cause(error: Exception) -> str:
    """Keras names the layer, and prints the cause in bold amid a stack trace."""
    found = re.findall(r"when calling (\w+)\.call\(\)\.\s+\x1b\[1m([^\x1b]*)\x1b\[0m", str(error))
    return " ".join((" fails with ".join(found[-1]) if found else str(error)).split()).rstrip(".")


def _argument_specs(model: Any) -> tuple[Any, dict[str, Any]]:
    """The first and the other arguments of a subclassed model, from the shapes of its `build`."""
    parameters = inspect.signature(model.call).parameters
    first = next(iter(parameters))
    built = (model.get_build_config() if model.built else None) or {}
    given = built.get("shapes_dict") or {first: built.get("input_shape")}
    shapes = {name.removesuffix("_shape"): each for name, each in given.items() if each is not None}
    if not shapes:
        raise ConversionError(
            f"the Keras model has never been called, so its inputs are unknown; {_DECLARE_INPUTS}"
        )
    for name, each in parameters.items():
        is_needed = each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD
        if name not in (*shapes, "training") and (is_needed or name == first):
            raise ConversionError(
                f"Keras did not record the shape of the model's argument {name!r}; "
                + _DECLARE_INPUTS
            )
    specs = {name: _shape_specs(name, each, model.variable_dtype) for name, each in shapes.items()}
    return specs.pop(first), specs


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
