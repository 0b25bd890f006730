"""Makes a file that trains, of a compiled Keras model."""

from __future__ import annotations

import re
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
_TAKES_CLASSES = re.compile(r"sparse.*(categorical|entropy)", re.IGNORECASE)


def convert_trainable(model: Any, *, labels: Any = None, **options: Any) -> bytes:
    """Converts a compiled Keras model to the bytes of a .tflite file with four signatures.

    `train(x, y)` takes one step of the model's optimizer and gives the `loss`. `infer(x)` gives the
    `output`. `save(checkpoint_path)` and `restore(checkpoint_path)` keep all that `train` changes.
    The other weights become constants.

    Args:
        model: A Keras model on TensorFlow, compiled with an optimizer and a loss.
        labels: A tf.TensorSpec for the labels of each output, in the outputs' structure. By default
            they are int32 classes for a sparse cross-entropy, and else like the output. An output
            with no loss has none.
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
    label_names = _keys(labels) or outputs.names
    targets = _Named(labels, "y", [f"y_{name}" for name in label_names])
    if taken := {*inputs.names} & {*targets.names}:
        raise ConversionError(f"the input {min(taken)!r} has the name of the labels; rename it")

    def train(*given: Any) -> dict[str, Any]:
        batch, count = _in_one_batch(given), len(inputs.names)
        return _step(model, inputs.packed(batch[:count]), targets.packed(batch[count:]))

    def infer(*given: Any) -> dict[str, Any]:
        flat = tf.nest.flatten(model(inputs.packed(given), training=False))
        return dict(zip(outputs.names, flat, strict=True))

    try:
        training = _traced(train, *inputs.specs, *targets.specs)
    except (TypeError, ValueError) as error:
        raise _untraceable(error, targets.specs) from error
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
        _traced(infer, *inputs.specs),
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


def _untraceable(error: Exception, labels: list[Any]) -> ConversionError:
    # AutoGraph puts a stack trace before the cause.
    cause = " ".join(str(error).rpartition("Error: ")[2].split()).rstrip(".")
    given = ", ".join(f"{each.name} is {each.dtype.name} {each.shape}" for each in labels)
    hint = f". Here {given}; if the loss takes other labels, give labels=" if labels else ""
    return ConversionError(f"Keras cannot trace a training step: {cause}{hint}")


class _Named:
    """A structure of tensors, with the flat names that a signature needs. It skips each None."""

    def __init__(self, structure: Any, if_alone: str, names: list[str]) -> None:
        self._structure = structure
        leaves = tf.nest.flatten(structure)
        names = [if_alone] if len(leaves) == 1 else names
        if len(names) < len(leaves):
            raise ConversionError(f"labels= has {len(leaves)} specs for {len(names)} outputs")
        pairs = zip(names, leaves, strict=False)
        self.specs = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in pairs if x is not None]
        self.names = [each.name for each in self.specs]

    def packed(self, flat: Any) -> Any:
        given = iter(flat)
        return tf.nest.map_structure(lambda x: x if x is None else next(given), self._structure)


def _keys(structure: Any) -> list[str]:
    """Those of a flat mapping, in the order of its leaves."""
    is_flat = isinstance(structure, Mapping) and len(structure) == len(tf.nest.flatten(structure))
    return sorted(structure) if is_flat else []


def _output_names(model: Any, results: Any) -> list[str]:
    count = len(tf.nest.flatten(results))
    if keys := _keys(results):
        return keys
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
        if loss is None:
            return None
        if _takes_classes(loss):
            return tf.TensorSpec(output.shape[:-1], tf.int32)
        return tf.TensorSpec(output.shape, tf.float64 if output.dtype == tf.float64 else tf.float32)

    return tf.nest.pack_sequence_as(results, list(map(spec, outputs, losses * len(outputs))))


def _takes_classes(loss: Any) -> bool:
    function = getattr(loss, "func", loss)  # That of a functools.partial.
    name = loss if isinstance(loss, str) else getattr(function, "__name__", "")
    names = [name, *(each.__name__ for each in type(loss).__mro__)]
    return any(map(_TAKES_CLASSES.search, names))


def _in_one_batch(tensors: Any) -> list[Any]:
    """Refuses a lone label that would broadcast, and shows later passes that no batch does."""
    first, *others = tensors
    if not first.shape.rank or first.shape[0] is not None:
        return list(tensors)

    def fitted(x: Any) -> Any:
        if not x.shape.rank or x.shape[0] is not None:
            return x
        rest = [tf.shape(x)[axis] if n is None else n for axis, n in enumerate(x.shape)][1:]
        if rest:
            # One reshape would take transposed labels. The new axis and the gather keep both.
            rows = tf.shape(x)[0]
            x = tf.gather(tf.reshape(x, [rows, 1, *rest]), tf.range(rows))
        return tf.reshape(x, [tf.shape(first)[0], *rest])

    return [first, *map(fitted, others)]


def _step(model: Any, x: Any, y: Any) -> dict[str, Any]:
    """Keras's own `train_step` would give a mean over all the steps so far."""
    if not type(model).train_step.__module__.startswith(("keras.", "tf_keras.")):
        model.reset_metrics()
        results = dict(model.train_step(x if y is None else (x, y)))
        model.reset_metrics()  # Those that the step has only now built.
        return results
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
        while name in state:
            name += f"_{len(state)}"
        state[name] = variables[key]
    return state
