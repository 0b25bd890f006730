"""Calls a user's composite on the operands of one op."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from ...model_file.graph import Shape
from ...ops.own_composites import OwnComposite
from ..errors import ConversionError
from ..sources.origins import users_line


def spec(shape: Shape, dtype: Any, name: str | None = None) -> Any:
    return tf.TensorSpec(shape and [None if size < 0 else size for size in shape], dtype, name)


def wanted(own: OwnComposite) -> set[str]:
    """The names of its parameters."""
    return set(inspect.signature(own.body).parameters)


def trace(
    own: OwnComposite, operands: Sequence[Any], attributes: Mapping[str, Any], node: str
) -> Any:
    """A concrete function of those operands that are specs. The others are constants' values.

    Its `structured_outputs` are a list of tensors, or a dict if the composite returns one.
    """
    where = f"the composite for {own.name} at {node!r}"
    try:
        inspect.signature(own.body).bind(*operands, **attributes)
    except TypeError as error:
        given = ", ".join(attributes) or "none"
        raise ConversionError(
            f"{own.place}: {where} does not fit the op, which has {len(operands)} inputs and "
            f"these attributes: {given} ({error})"
        ) from None

    def spelled(*fed: Any) -> Any:
        rest = iter(fed)
        inputs = [next(rest) if isinstance(x, tf.TensorSpec) else tf.constant(x) for x in operands]
        results = own.body(*inputs, **attributes)
        if isinstance(results, Mapping):
            return {name: tf.convert_to_tensor(each) for name, each in results.items()}
        if results is None:
            raise ValueError("it returns nothing")
        several = results if isinstance(results, list | tuple) else [results]
        return list(map(tf.convert_to_tensor, several))

    specs = [each for each in operands if isinstance(each, tf.TensorSpec)]
    try:
        return tf.function(spelled, autograph=False).get_concrete_function(*specs)
    except Exception as error:
        frames = ((x.filename, x.lineno or 0) for x in traceback.extract_tb(error.__traceback__))
        cause = str(error).strip().partition("\n")[0]
        raise ConversionError(
            f"{users_line(frames) or own.place}: {where} failed: {type(error).__name__}: {cause}"
        ) from error
