"""Smaller constants, around activations that stay float.

The stock converter does this only while it converts, never to a file, and its float16 turns large
constants into 65504 and small ones into 0.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cache

import numpy as np

from ...model_file import ABSENT, Model, Operator, Quantization, Tensor, constant, operator, schema
from ..compatibility.older_types import dequantize

# As in the stock converter: smaller weights save too little for what they cost in accuracy.
_FEWEST_INT8_WEIGHTS = 1024
# Leaves a formula's own constants exact.
_FEWEST_FLOAT16_WEIGHTS = 16

# Ops that take int8 weights as their second input beside float activations, and quantize those on
# the fly: the axis that has a scale per index, and the op's version.
_HYBRID: dict[str, tuple[int | None, int]] = {
    "FULLY_CONNECTED": (0, 12),
    "CONV_2D": (0, 5),
    "DEPTHWISE_CONV_2D": (3, 6),
    "BATCH_MATMUL": (None, 4),
}
# Recurrent ops with such kernels: the positions of the weights, which must all be int8, and the
# version.
_RECURRENT: dict[str, tuple[Sequence[int], int]] = {
    "UNIDIRECTIONAL_SEQUENCE_LSTM": ((*range(1, 12), 16), 3),
    "UNIDIRECTIONAL_SEQUENCE_RNN": ((1, 2), 3),
}


def _is_dense_float(tensor: Tensor, fewest: int) -> bool:
    is_plain = tensor.is_constant and tensor.dtype == "float32" and tensor.stored.sparsity is None
    return is_plain and tensor.array().size >= fewest


def store_as_float16(model: Model) -> None:
    for subgraph in model.subgraphs:
        widening = []
        for tensor in subgraph.tensors:
            if _is_dense_float(tensor, _FEWEST_FLOAT16_WEIGHTS) and _fits_float16(tensor):
                narrow = constant(tensor.array(), "float16", f"{tensor.name}/float16")
                tensor.data = None
                widening.append(dequantize(narrow, tensor))
        subgraph.operators[:0] = widening


def _fits_float16(tensor: Tensor) -> bool:
    """Nothing overflows, and the largest value keeps all of float16's digits."""
    values = tensor.array()
    largest = np.abs(values).max(where=np.isfinite(values), initial=0)
    limits = np.finfo(np.float16)
    return bool(largest == 0 or limits.smallest_normal <= largest <= limits.max)


def store_as_int8(model: Model) -> None:
    as_int8 = cache(_as_int8)

    def with_int8_weights(old: Operator) -> list[Operator] | None:
        if old.is_custom or old.outputs[:1] == [] or old.outputs[0].dtype != "float32":
            return None
        if old.name in _HYBRID and _is_worth_it(old.inputs[1]):
            axis, version = _HYBRID[old.name]
            return [_hybrid(old, {1: as_int8(old.inputs[1], axis)}, version)]
        if old.name in _RECURRENT:
            positions, version = _RECURRENT[old.name]
            weights = {i: old.inputs[i] for i in positions if old.inputs[i] is not ABSENT}
            are_constant = all(_is_dense_float(each, 1) for each in weights.values())
            if are_constant and any(map(_is_worth_it, weights.values())):
                narrow = {i: as_int8(each, None) for i, each in weights.items()}
                return [_hybrid(old, narrow, version)]
        if old.name == "GATHER" and _is_worth_it(old.inputs[0]):
            return _gather_rows(old, as_int8(old.inputs[0], None))
        if old.name == "TRANSPOSE_CONV" and _is_worth_it(old.inputs[1]):
            stored, old.inputs[1] = as_int8(old.inputs[1], 0), old.inputs[1].like("weights")
            return [dequantize(stored, old.inputs[1]), old]
        return None

    for subgraph in model.subgraphs:
        subgraph.rewrite(with_int8_weights)


def _is_worth_it(weights: Tensor) -> bool:
    is_large = _is_dense_float(weights, _FEWEST_INT8_WEIGHTS)
    return is_large and bool(np.isfinite(weights.array()).all())


def _as_int8(weights: Tensor, axis: int | None) -> Tensor:
    values = weights.array()
    others = tuple(each for each in range(values.ndim) if each != axis)
    largest = np.atleast_1d(np.abs(values).max(others))
    # Any scale holds a channel of zeros, but kernels refuse a scale of zero.
    scales = np.where(largest > 1e-30, largest, largest.max() or 1) / np.float32(127)
    quantization = Quantization(tuple(scales.tolist()), (0,) * scales.size, axis or 0)
    narrow = constant(quantization.stored(values, "int8"), name=weights.name)
    narrow.quantization = quantization
    return narrow


def _hybrid(old: Operator, weights: dict[int, Tensor], version: int) -> Operator:
    inputs = [weights.get(position, each) for position, each in enumerate(old.inputs)]
    options = copy.copy(old.options)
    if old.name == "FULLY_CONNECTED":
        options = options or schema.FullyConnectedOptionsT()
        has_one_channel = (old.inputs[1].shape or ())[:1] == (1,)
        version = 9 if has_one_channel else version
    if hasattr(options, "asymmetricQuantizeInputs"):
        options.asymmetricQuantizeInputs = True
    return operator(old.name, inputs, old.outputs, options, version=max(version, old.version))


def _gather_rows(old: Operator, table: Tensor) -> list[Operator]:
    """Only the rows that are read get widened."""
    (output,) = old.outputs
    assert table.quantization
    rows = output.like(f"{output.name}/int8", dtype="int8", quantization=table.quantization)
    return [
        operator(
            "GATHER", [table, old.inputs[1]], [rows], old.options, version=max(old.version, 2)
        ),
        dequantize(rows, output),
    ]
