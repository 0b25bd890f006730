"""Makes a TensorFlow function of a Keras model that runs on the JAX backend."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ..errors import ConversionError


def as_function(model: Any) -> Callable[[Any, dict[str, Any]], Any]:
    """Of the model's first argument and its others. It works on a copy of the weights."""
    from jax.experimental import jax2tf

    variables = _variables(model)
    copies = [tf.Variable(np.asarray(each.value)) for each in variables]

    def stateless(values: list[Any], first: Any, keywords: dict[str, Any]) -> Any:
        with keras.StatelessScope(list(zip(variables, values, strict=True))) as scope:
            outputs = model(first, **keywords, training=False)
        if len(scope.state_mapping) > len(variables):
            raise ValueError("it changes a variable that it does not own")
        return outputs, list(map(scope.get_current_value, variables))

    def call(first: Any, keywords: dict[str, Any]) -> Any:
        numbers = itertools.count()

        def symbolic(x: Any) -> str:
            """As in Keras, the inputs share their batch size."""
            names = ["batch", *(f"size{next(numbers)}" for _ in x.shape[1:])]
            return ", ".join(str(size or name) for size, name in zip(x.shape, names, strict=False))

        shapes = [None, *tf.nest.map_structure(symbolic, [first, keywords])]
        converted = jax2tf.convert(stateless, polymorphic_shapes=shapes, with_gradient=False)
        try:
            outputs, state = converted(copies, first, keywords)
        except Exception as error:  # JAX's errors about symbolic sizes have no base of their own.
            cause = str(error).strip().partition("\n")[0]
            raise ConversionError(
                f"JAX cannot trace the Keras model ({cause}); give its inputs fixed sizes, or "
                "load it with KERAS_BACKEND=tensorflow"
            ) from error
        for variable, value in zip(copies, state, strict=True):
            variable.assign(value)
        return outputs

    return call


def _variables(model: Any) -> list[Any]:
    """Keras leaves out the state of a stateful recurrent layer."""
    recurrent = [
        x for x in model._flatten_layers() if isinstance(x, keras.layers.RNN) and x.stateful
    ]
    states = [state for layer in recurrent for state in keras.tree.flatten(layer.states)]
    return list({id(each): each for each in (*model.variables, *states)}.values())
