"""Respells the builtins that XNNPACK leaves to slow kernels, as when their weights change."""

from __future__ import annotations

from collections.abc import Sequence

from ....language import builder as b
from ....language.builder import Term
from ....model_file import Operator, Tensor, schema
from ....model_file.terms import inputs_of, term_of
from ...compatibility.native_stand_ins import as_native
from ...lowering.writer import write
from ..sizes.subgraph import Sizes, kind, require

_ACTIVATIONS = schema.ActivationFunctionType
_FUSED = {_ACTIVATIONS.NONE: None, _ACTIVATIONS.RELU: "RELU", _ACTIVATIONS.RELU6: "RELU6"}


def for_xnnpack(op: Operator, sizes: Sizes) -> list[Operator]:
    require(kind(op) in ("ADD_N", "FULLY_CONNECTED"))
    (x, *others), shape = inputs_of(op), op.outputs[0].shape
    if op.name == "ADD_N":
        require(len(set(map(sizes.of, op.inputs))) == 1)
        for each in others:
            x = b.op("ADD", [x, each], shape)
        return write(x, op.outputs)
    (weights,), (left, right) = others, map(sizes.of, op.inputs[:2])
    require(not op.inputs[1].is_constant and len(left) == 2 and left[1] == right[1])
    return write(b.op("BATCH_MATMUL", [x, weights], shape, adjY=True), op.outputs)


def for_our_kernels(op: Operator, sizes: Sizes) -> list[Operator] | None:
    if op.name == "BROADCAST_TO":
        return as_native(op)
    require(op.name in ("CONV_2D", "TRANSPOSE_CONV") and op.options)
    options, shape, (x, weights, *rest) = op.options, op.outputs[0].shape, inputs_of(op)
    require(options.fusedActivationFunction in _FUSED)
    window = {
        "strides": [1, options.strideH, options.strideW, 1],
        "padding": "SAME" if options.padding == schema.Padding.SAME else "VALID",
    }
    if op.name == "CONV_2D":
        require(not op.inputs[1].is_constant)
        rates = [1, options.dilationHFactor, options.dilationWFactor, 1]
        operands = [x, _transposed(op.inputs[1], [1, 2, 3, 0], sizes)]
        y = b.op("Conv2D", operands, shape, dilations=rates, **window)
    else:
        require(not (op.inputs[0].is_constant and op.inputs[1].is_constant))
        operands = [x, _transposed(op.inputs[1], [1, 2, 0, 3], sizes), rest.pop(0)]
        y = b.op("Conv2DBackpropInput", operands, shape, weights.dtype, **window)
    for bias in rest:
        if bias.value is None or bias.value.any():
            y = b.op("ADD", [y, bias], shape)
    activation = _FUSED[options.fusedActivationFunction]
    return write(b.op(activation, [y], shape) if activation else y, op.outputs)


def _transposed(weights: Tensor, order: Sequence[int], sizes: Sizes) -> Term:
    """Back in TensorFlow's order. Weights that are unpacked from a constant stay with XNNPACK."""
    if weights.is_constant:
        return b.constant(weights.array().transpose(order), weights.dtype)
    maker = sizes.maker(weights)
    require(maker.name not in ("DEQUANTIZE", "DENSIFY") and len(weights.shape or ()) == len(order))
    if maker.name == "TRANSPOSE":
        first = sizes.integers(maker.inputs[1])
        if [first[axis] for axis in order] == sorted(order):
            return term_of(maker.inputs[0])
    return b.transpose(term_of(weights), order)
