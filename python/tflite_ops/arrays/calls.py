"""Turns an op into a function, which sends arrays, tensors and traced values their own ways."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, cast

import numpy as np

from ..language import dtypes as dt
from ..language.expr import Expr, TraceError, constant
from ..ops.definition import Op
from ..ops.stub import docstring
from . import applying, keras_names
from .promotion import unsupported
from .shortcuts import with_direct_way


@cache
def function_for(op: Op) -> Callable[..., Any]:
    function = with_direct_way(op, partial(_dispatch, op))
    is_own = op.group == "own"
    function.__module__ = op.body.__module__ if is_own else "tflite_ops.math"
    function.__qualname__ = op.body.__qualname__ if is_own else op.name
    function.__doc__ = docstring(op)
    # Tells a tf.function that calls this not to rewrite it.
    function.__dict__["autograph_info__"] = None
    (keras_names.register_own if is_own else keras_names.register)(function)
    return function


def _dispatch(op: Op, inputs: Sequence[Any], keywords: Mapping[str, Any], out: Any) -> Any:
    attributes = {name: _checked(op, name, value) for name, value in keywords.items()}
    if type(out) is tuple and len(out) == 1:  # As a ufunc takes it.
        (out,) = out
    is_traced = any(isinstance(each, Expr) for each in (*inputs, *attributes.values()))
    if not is_traced and not any(map(_is_tensor, inputs)):
        return applying.apply(op, inputs, attributes, out)
    if out is not None:
        raise TypeError(f"{op.name} takes out= only with arrays; use the value that it returns")
    if is_traced:
        return _traced(op, inputs, attributes)
    from ..converter import tensors

    return tensors.apply(op, inputs, attributes)


def _checked(op: Op, name: str, value: Any) -> Any:
    if name not in op.attributes:
        return _output_type(op, value)
    if isinstance(op.attributes[name], bool):
        if isinstance(value, bool | np.bool_):
            return bool(value)
        raise TypeError(f"{op.name}'s {name} must be True or False, got {value!r}")
    if isinstance(value, Expr):
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, numbers.Real):
        return float(value)
    raise TypeError(f"{op.name}'s {name} must be one fixed number, got {type(value).__name__}")


def _output_type(op: Op, value: Any) -> dt.DType:
    name = str(getattr(value, "name", value))  # TensorFlow's and NumPy's types have a name.
    name = name if name in dt.BY_NAME else np.dtype(value).name
    if name not in dt.BY_NAME:
        raise TypeError(f"{op.name} cannot give {name}")
    return dt.BY_NAME[name]


def _is_tensor(value: Any) -> bool:
    """A tensor can only exist once its library has been imported."""
    if isinstance(value, np.ndarray | float):
        return False
    tf, keras = sys.modules.get("tensorflow"), sys.modules.get("keras")
    return bool(
        (tf and tf.is_tensor(value))
        or (keras and isinstance(value, keras.KerasTensor | keras.Variable))
    )


def _traced(op: Op, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> Expr:
    everything = [each for each in (*inputs, *attributes.values()) if isinstance(each, Expr)]
    number_type = _number_type(everything)
    operands = []
    for each, example in zip(inputs, op.signatures[-1].inputs, strict=True):
        if not isinstance(each, Expr | numbers.Real | np.bool_):
            raise TraceError(
                f"{op.name} got a {type(each).__name__} inside an op, where only inputs, "
                "attributes and single numbers exist; pass it as another input"
            )
        is_condition = example is dt.bool_ and isinstance(each, bool | np.bool_)
        dtype = dt.bool_ if is_condition else number_type
        operands.append(each if isinstance(each, Expr) else constant(cast(float, each), dtype))
    given = tuple(each.dtype for each in operands)
    if op.takes_output_dtype and given == (attributes["dtype"],):
        return operands[0]
    if op.takes_output_dtype and attributes["dtype"] in dt.HALVES:
        raise TraceError("an op computes half types in float32; cast its result outside the op")
    if not any(signature.inputs == given for signature in op.signatures):
        raise TraceError(unsupported(op, [dtype.name for dtype in given]))
    # A body expects its float attributes traced, unless it has a form of its own for the default.
    traced = {
        name: constant(value, number_type)
        for name, value in attributes.items()
        if isinstance(value, float)
        and not (name in op.tuning.specialized and value == op.attributes[name])
    }
    return op(*operands, **{**attributes, **traced})


def _number_type(values: Sequence[Expr]) -> dt.DType:
    """The type that plain numbers take: in where(x > 0, 1, 0), that of x."""
    found = next((each.dtype for each in values if each.dtype is not dt.bool_), None)
    operands = [operand for each in values for operand in each.operands]
    return found or (_number_type(operands) if operands else dt.float32)
