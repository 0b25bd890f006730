"""Makes a file that trains, of a compiled Keras model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from .errors import ConversionError
from .graph import variable_writes
from .graph.graphs import Body
from .internals import variables_of
from .pipeline import convert
from .sources import keras_models

_PATH = tf.TensorSpec([], tf.string, "checkpoint_path")


def convert_trainable(model: Any, *, labels: Any = None, **options: Any) -> bytes:
    """Converts a compiled Keras model to the bytes of a .tflite file with four signatures.

    `train(x, y)` takes one step of the model's optimizer and gives the `loss`. `infer(x)` gives the
    `output`. `save(checkpoint_path)` and `restore(checkpoint_path)` keep all that `train` changes.
    The other weights become constants.

    Args:
        model: A Keras model on TensorFlow, compiled with an optimizer and a loss.
        labels: A tf.TensorSpec for the labels of each output, in the outputs' structure. By default
            they are int32 classes for a sparse loss, and else like the output.
        **options: Those of `convert`, except `builtins_only` and the integer modes of `quantize`.

    Raises:
        ConversionError: The model cannot train, or `convert` refuses it.
    """
    _check_options(options)
    functions = trace_signatures(model, labels)
    return convert(tf.lite.TFLiteConverter.from_concrete_functions(functions, model), **options)


def trace_signatures(model: Any, labels: Any = None) -> list[Any]:
    """The concrete functions `infer`, `train`, `save` and `restore`."""
    _check_can_train(model)
    forward = keras_models.trace(model)
    (first, others), _ = forward.structured_input_signature
    if others:
        raise ConversionError(
            f"Keras trains a model of one argument, and {min(others)!r} is another"
        )
    inputs = _Named(first, "x", [each.name for each in tf.nest.flatten(first)])
    results = forward.structured_outputs
    outputs = _Named(results, "output", _output_names(model, results))
    if labels is None and model.loss:
        labels = _label_specs(model, results, outputs.names)
    targets = _Named(labels, "y", [f"y_{name}" for name in outputs.names])

    def train(*given: Any) -> dict[str, Any]:
        batch, count = _in_one_batch(given), len(inputs.names)
        return _step(model, inputs.packed(batch[:count]), targets.packed(batch[count:]))

    def infer(*given: Any) -> dict[str, Any]:
        flat = tf.nest.flatten(model(inputs.packed(given), training=False))
        return dict(zip(outputs.names, flat, strict=True))

    training = _traced(train, *inputs.specs(), *targets.specs())
    state = _state_of(training)
    names, whole = list(state), [""] * len(state)

    def save(path: Any) -> dict[str, Any]:
        values = [each.read_value() for each in state.values()]
        tf.raw_ops.SaveV2(prefix=path, tensor_names=names, shape_and_slices=whole, tensors=values)
        return {_PATH.name: path}

    def restore(path: Any) -> dict[str, Any]:
        dtypes = [each.dtype for each in state.values()]
        values = tf.raw_ops.RestoreV2(
            prefix=path, tensor_names=names, shape_and_slices=whole, dtypes=dtypes
        )
        for variable, value in zip(state.values(), values, strict=True):
            variable.assign(value)
        return {_PATH.name: path}

    return [
        _traced(infer, *inputs.specs()),
        training,
        _traced(save, _PATH),
        _traced(restore, _PATH),
    ]


def _check_options(options: Mapping[str, Any]) -> None:
    if options.get("builtins_only"):
        raise ConversionError("checkpoints need our library, which builtins_only rules out")
    if options.get("quantize") in ("int8", "int16x8"):
        raise ConversionError(
            "training needs float activations; quantize='dynamic' makes the frozen weights smaller"
        )


def _check_can_train(model: Any) -> None:
    if not keras_models.is_keras_model(model):
        raise TypeError(f"cannot train a {type(model).__name__}; give a compiled Keras model")
    if isinstance(model, keras.Model) and keras.backend.backend() != "tensorflow":
        raise ConversionError(
            f"Keras is using {keras.backend.backend()}; set KERAS_BACKEND=tensorflow to train"
        )
    if getattr(model, "optimizer", None) is None:
        raise ConversionError("the model has no optimizer; call its compile(optimizer, loss) first")
    if model.built and not model.trainable_weights:
        raise ConversionError("the model has no trainable weights")


class _Named:
    """A structure of tensors, with the flat names that a signature needs."""

    def __init__(self, structure: Any, if_alone: str, names: list[str]) -> None:
        self._structure = structure
        self._leaves = [] if structure is None else tf.nest.flatten(structure)
        self.names = [if_alone] if len(self._leaves) == 1 else names[: len(self._leaves)]
        if len(self.names) < len(self._leaves):
            raise ConversionError(f"labels= has {len(self._leaves)} specs for {len(names)} outputs")

    def specs(self) -> list[Any]:
        pairs = zip(self._leaves, self.names, strict=True)
        return [tf.TensorSpec(each.shape, each.dtype, name) for each, name in pairs]

    def packed(self, flat: Any) -> Any:
        return tf.nest.pack_sequence_as(self._structure, list(flat)) if flat else None


def _output_names(model: Any, results: Any) -> list[str]:
    count = len(tf.nest.flatten(results))
    if isinstance(results, Mapping) and len(results) == count:
        return sorted(results)
    layers = list(getattr(model, "output_names", None) or ())
    return layers if len(set(layers)) == count else [f"output_{i}" for i in range(count)]


def _label_specs(model: Any, results: Any, names: list[str]) -> Any:
    outputs, losses = tf.nest.flatten(results), model.loss
    if isinstance(losses, Mapping) and losses.keys() <= set(names):
        losses = [losses.get(name) for name in names]
    losses = tf.nest.flatten(losses)
    if len(losses) not in (1, len(outputs)):
        raise ConversionError("the model's losses do not pair up with its outputs; give labels=")

    def spec(output: Any, loss: Any) -> Any:
        name = loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)
        if name.lower().startswith("sparse") and "sparsemax" not in name.lower():
            return tf.TensorSpec(output.shape[:-1], tf.int32)
        return tf.TensorSpec(output.shape, tf.float64 if output.dtype == tf.float64 else tf.float32)

    return tf.nest.pack_sequence_as(results, list(map(spec, outputs, losses * len(outputs))))


def _in_one_batch(tensors: Any) -> list[Any]:
    """Refuses a lone label that would broadcast, and shows later passes that no batch does."""
    first, *others = tensors
    if not first.shape.rank or first.shape[0] is not None:
        return list(tensors)

    def fitted(x: Any) -> Any:
        if not x.shape.rank or x.shape[0] is not None:
            return x
        rest = [tf.shape(x)[axis] if n is None else n for axis, n in enumerate(x.shape)][1:]
        return tf.reshape(x, [tf.shape(first)[0], *rest])

    return [first, *map(fitted, others)]


def _step(model: Any, x: Any, y: Any) -> dict[str, Any]:
    """Keras's own `train_step` would give a mean over all the steps so far."""
    if not type(model).train_step.__module__.startswith(("keras.", "tf_keras.")):
        return dict(model.train_step(x if y is None else (x, y)))
    optimizer, is_keras_3 = model.optimizer, isinstance(model, keras.Model)
    with tf.GradientTape() as tape:
        loss = model.compute_loss(x, y, model(x, training=True))
        scaled = optimizer.scale_loss(loss) if is_keras_3 else loss
    weights = model.trainable_weights
    if is_keras_3:
        optimizer.apply(tape.gradient(scaled, weights), weights)
    else:
        optimizer.minimize(loss, weights, tape=tape)
    return {"loss": loss}


def _traced(function: Any, *specs: Any) -> Any:
    return tf.function(function).get_concrete_function(*specs)


def _state_of(function: Any) -> dict[str, Any]:
    """The variables that a concrete function may change, by their names in a checkpoint."""
    graph = function.graph.as_graph_def()
    variables = {id(each.handle): each for each in variables_of(function)}
    handles = {
        inner.op.name: id(outer)
        for outer, inner in function.graph.captures
        if id(outer) in variables
    }
    written = variable_writes.written(
        graph, Body(graph.node, is_function=False).in_order(), handles
    )
    state: dict[str, Any] = {}
    for key in filter(written.__contains__, handles.values()):
        name = variables[key].name.removesuffix(":0")
        state[f"{name}_{len(state)}" if name in state else name] = variables[key]
    return state
