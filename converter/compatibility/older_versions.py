"""Older forms of builtins whose type 2.14 has, but not their version."""

from __future__ import annotations

import copy
import dataclasses

import numpy as np

from ...inspection import stock, use_of
from ...language import builder as b
from ...model_file import ABSENT, Operator, Quantization, constant, schema
from ...model_file.terms import term_of
from ..lowering.writer import write, write_before
from .native_stand_ins import as_native
from .older_types import MOVE_DATA

# The position of the bias, and the last version that does not name its type.
_INT16_WITH_BIAS = {"FULLY_CONNECTED": (2, 7), "CONV_2D": (2, 6), "TRANSPOSE_CONV": (3, 4)}
_MOST_DIMENSIONS = 5


def name_bias_type(old: Operator) -> None:
    """LiteRT refuses an int16 FULLY_CONNECTED that leaves this out, and 2.14 does not read it."""
    if old.name == "FULLY_CONNECTED" and not old.is_custom and old.inputs[0].dtype == "int16":
        old.options = old.options or schema.FullyConnectedOptionsT()
        is_narrow = any(bias.dtype == "int32" for bias in old.inputs[2:])
        old.options.quantizedBiasType = getattr(
            schema.TensorType, "INT32" if is_narrow else "INT64"
        )


def for_older_version(old: Operator) -> list[Operator] | None:
    types = [each.dtype for each in old.inputs]
    if stock.mixes_up_rows(old):
        return _on_a_matrix(old)
    if old.name in _INT16_WITH_BIAS and {"int16", "int8"} <= {*types}:
        return _with_int64_bias(old)
    is_hybrid = old.name == "FULLY_CONNECTED" and types[:2] == ["float32", "int8"]
    if is_hybrid and old.inputs[1].has_channel_scales:
        return _with_one_weight_scale(old)
    if old.name == "DYNAMIC_UPDATE_SLICE" and types[2] == "int64":
        return write_before(old, {2: term_of(old.inputs[2]).to("int32")}, version=1)
    is_deep = old.name == "TRANSPOSE" and len(old.inputs[0].shape or ()) > _MOST_DIMENSIONS
    return as_native(old) if is_deep else _with_shared_version_lowered(old)


def _with_shared_version_lowered(old: Operator) -> list[Operator] | None:
    """A stock file has one version per op, so one float16 ADD raises that of every ADD."""
    is_plain = all(
        stock.type_name(t) in stock.MEASURED_TYPES and len(t.shape or ()) <= _MOST_DIMENSIONS
        for t in old.tensors
    )
    # The versions that LiteRT has added are for new types, or for new kinds of quantization.
    is_unquantized = not any(t.quantization or t.quantization_tensors for t in old.tensors)
    is_understood = (
        old.name in (*MOVE_DATA, *_INT16_WITH_BIAS, "SOFTMAX")
        or use_of(old)
        or (is_unquantized and not stock.refusal(stock.NEWEST, old))
    )
    newest = stock.table()[stock.OLDEST, old.name].versions[-1]
    if is_plain and is_understood and old.version > newest:
        return [dataclasses.replace(old, version=newest)]
    return None


def _on_a_matrix(old: Operator) -> list[Operator] | None:
    x, (output,) = old.inputs[0], old.outputs
    if not x.shape or not output.shape:
        return None
    operands, units = [term_of(each, is_resizable=True) for each in old.inputs], output.shape[-1]
    options = {"table": old.options, "version": old.version, "keepNumDims": False}
    matrix = b.op(old.name, operands, [-1, units], output.dtype, **options)
    matrix = dataclasses.replace(matrix, quantization=output.quantization)
    return write(matrix.reshape(*operands[0].sizes[:-1], units), [output])


def _with_int64_bias(old: Operator) -> list[Operator] | None:
    position, version = _INT16_WITH_BIAS[old.name]
    new = dataclasses.replace(old, inputs=list(old.inputs), version=version)
    if position < len(old.inputs) and old.inputs[position].dtype == "int32":
        bias = old.inputs[position]
        if not bias.is_constant:
            return None
        new.inputs[position] = constant(bias.array(), "int64", bias.name)
        new.inputs[position].quantization = bias.quantization
        new.options = copy.copy(old.options)
        new.options.quantizedBiasType = schema.TensorType.INT64
    return [new]


def _with_one_weight_scale(old: Operator) -> list[Operator] | None:
    """diag(s) Q x + b = s (Q x + b / s), so each channel keeps its own scale s, in a MUL.

    Requantizing the weights to one scale would lose the small channels.
    """
    x, weights, bias = (*old.inputs, ABSENT)[:3]
    scales = weights.quantization
    if not (scales and weights.is_constant):
        return None
    if bias is not ABSENT and not bias.is_constant:
        return None
    (output,) = old.outputs
    largest = max(scales.scale)
    # A dead channel's scale can be so small that its bias over it would overflow.
    factors = np.maximum(np.array(scales.scale) / largest, 2.0**-60)
    weights = dataclasses.replace(weights, quantization=Quantization((largest,), (0,)))
    if bias is not ABSENT:
        bias = constant(bias.array() / factors, "float32", bias.name)
    operands = list(map(term_of, (x, weights, bias)))
    options = {"table": old.options, "version": 9, "fusedActivationFunction": 0}
    unscaled = b.op(old.name, operands, output.shape, **options)
    activation = getattr(old.options, "fusedActivationFunction", 0)
    operands = [unscaled, b.constant(factors, "float32")]
    return write(b.op("MUL", operands, output.shape, fusedActivationFunction=activation), [output])
