"""Smaller constants, around activations that stay float.

The stock converter does this only while it converts, never to a file, and its float16 turns large
constants into 65504 and small ones into 0.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...model_file import (
    ABSENT,
    Operator,
    Quantization,
    Subgraph,
    Tensor,
    constant,
    operator,
    schema,
)
from ..compatibility.older_types import dequantize
from .widths import Plan, Width

# As in the stock converter: smaller weights save too little for what they cost in accuracy.
_FEWEST_INT8_WEIGHTS = 1024
# Leaves a formula's own constants exact.
_FEWEST_FLOAT16_WEIGHTS = 16
# Channels that are closer in size than this are not worth a MUL.
_EVEN_ENOUGH = 4


class Layout(NamedTuple):
    positions: Sequence[int]
    """Of the weights among the inputs. They are all int8, or none is."""
    scale_axis: int | None
    version: int | None
    """Of the kernel that takes int8 weights beside float activations, if there is one."""


LAYERS = {
    "FULLY_CONNECTED": Layout([1], 0, 12),
    "CONV_2D": Layout([1], 0, 5),
    "DEPTHWISE_CONV_2D": Layout([1], 3, 6),
    "TRANSPOSE_CONV": Layout([1], 0, None),
    "BATCH_MATMUL": Layout([1], None, 4),
    "GATHER": Layout([0], None, 2),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Layout([*range(1, 12), 16], None, 3),
    "UNIDIRECTIONAL_SEQUENCE_RNN": Layout([1, 2], None, 3),
}


def is_dense_float(tensor: Tensor, fewest: int = 1) -> bool:
    is_plain = tensor.is_constant and tensor.dtype == "float32" and tensor.stored.sparsity is None
    return is_plain and tensor.array().size >= fewest


def float16_constants(subgraph: Subgraph) -> list[Tensor]:
    read = subgraph.consumers()
    return [each for each in read if is_dense_float(each, _FEWEST_FLOAT16_WEIGHTS)]


def fits_float16(tensor: Tensor) -> bool:
    """Nothing overflows, and the largest value keeps all of float16's digits."""
    values = tensor.array()
    largest = np.abs(values).max(where=np.isfinite(values), initial=0)
    limits = np.finfo(np.float16)
    return bool(largest == 0 or limits.smallest_normal <= largest <= limits.max)


def large_weights(old: Operator) -> dict[int, Tensor]:
    """By position, those of a float layer that are worth storing as int8."""
    if old.is_custom or old.name not in LAYERS or old.outputs[0].dtype != "float32":
        return {}
    weights = {i: old.inputs[i] for i in LAYERS[old.name].positions if old.inputs[i] is not ABSENT}
    is_large = any(is_dense_float(each, _FEWEST_INT8_WEIGHTS) for each in weights.values())
    are_finite = (is_dense_float(t) and np.isfinite(peaks(t.array())) for t in weights.values())
    return weights if is_large and all(are_finite) else {}


def peaks(values: NDArray[Any], axis: int | None = None) -> NDArray[Any]:
    """The largest magnitude at each index of `axis`, in a shape that broadcasts. Copies nothing."""
    others = tuple(each for each in range(values.ndim) if each != axis)
    highest, lowest = (f(values, others, keepdims=True) for f in (np.max, np.min))
    return np.asarray(np.maximum(highest, -lowest))


def channel_sizes(old: Operator) -> NDArray[Any]:
    """How large the weights get at each index of their last axis, as a share of their scale."""
    layout = LAYERS[old.name]
    values = next(iter(large_weights(old).values())).array()
    if layout.scale_axis == 0:
        values = values / _nonzero(peaks(values, 0))
    is_by_row = old.name == "BATCH_MATMUL" and not getattr(old.options, "adjY", False)
    sizes = _nonzero(peaks(values, values.ndim - 1 - is_by_row))
    return np.asarray(sizes / sizes.max())


def can_rescale(old: Operator) -> bool:
    """Whether those channels are the last axis of its input or, for a table, of its output."""
    if old.name == "GATHER":
        rank = len(old.inputs[0].shape or ())
        return getattr(old.options, "axis", 0) % rank < rank - 1
    is_plain = old.name in ("FULLY_CONNECTED", "CONV_2D", "BATCH_MATMUL")
    if not is_plain or getattr(old.options, "adjX", False):
        return False
    return (old.inputs[0].shape or ())[-1:] == (channel_sizes(old).size,)


def _nonzero(sizes: NDArray[Any]) -> NDArray[Any]:
    """Any scale holds a channel of zeros, but kernels refuse a scale of zero."""
    return np.where(sizes > 1e-30, sizes, sizes.max() or 1)


def as_int8(name: str, values: NDArray[Any], axis: int | None) -> Tensor:
    scales = _nonzero(peaks(values, axis)) / np.float32(127)
    steps = np.empty(values.shape, np.int8)
    # In pieces, since an embedding table in float64 would set the peak memory of a conversion.
    count = math.ceil(values.size / 2**20)
    arrays = (values, np.broadcast_to(scales, values.shape), steps)
    for real, scale, stored in zip(*(np.array_split(a, count) for a in arrays), strict=True):
        stored[...] = np.rint(np.divide(real, scale, dtype=np.float64))
    narrow = constant(steps, name=name)
    narrow.quantization = Quantization(
        tuple(scales.ravel().tolist()), (0,) * scales.size, axis or 0
    )
    return narrow


class Weights:
    """Rounds each constant once, however many plans are tried."""

    def __init__(self) -> None:
        self._float16 = cache(
            lambda t: self._shared(constant(t.array(), "float16", f"{t.name}/float16"))
        )
        self._int8 = cache(lambda t, axis: self._shared(as_int8(t.name, t.array(), axis)))
        self._rescaled: dict[tuple[Tensor, tuple[int, ...]], Tensor] = {}
        self._data: dict[object, bytes | memoryview | None] = {}

    def _shared(self, narrow: Tensor) -> Tensor:
        """Signatures with the same weights still store them once."""
        # XNNPACK's cache tells packed weights by their buffer, so the scales must agree too.
        key = narrow.data, narrow.shape, narrow.quantization
        narrow.data = self._data.setdefault(key, narrow.data)
        return narrow

    def store_as_float16(self, subgraph: Subgraph, plan: Plan) -> None:
        kept = {t for each in subgraph.operators if each in plan for t in each.inputs} | {*plan}
        widened = {t: t.like(t.name) for t in float16_constants(subgraph) if t not in kept}
        subgraph.redirect(widened)
        subgraph.operators[:0] = [dequantize(self._float16(t), new) for t, new in widened.items()]

    def store_as_int8(self, subgraph: Subgraph, plan: Plan) -> None:
        subgraph.rewrite(lambda old: self._with_int8_weights(old, plan.get(old, Width.NARROW)))

    def _with_int8_weights(self, old: Operator, width: Width) -> list[Operator] | None:
        weights = large_weights(old)
        if not weights or width == Width.FLOAT:
            return None
        axis = LAYERS[old.name].scale_axis
        sizes = channel_sizes(old) if width and can_rescale(old) else np.ones(1)
        if sizes.min() * _EVEN_ENOUGH > 1:
            return _layer(old, {i: self._int8(t, axis) for i, t in weights.items()}, width)
        # W x = (W / s)(s x). A channel with small weights and large values is then like the rest.
        ((position, tensor),) = weights.items()
        if (key := (tensor, sizes.shape)) not in self._rescaled:
            self._rescaled[key] = self._shared(as_int8(tensor.name, tensor.array() / sizes, axis))
        narrow = {position: self._rescaled[key]}
        factors = constant(sizes.ravel(), "float32", f"{tensor.name}/channel_sizes")
        x, y = old.inputs[0], old.outputs[0]
        if old.name == "GATHER":
            old.outputs = [y.like(f"{y.name}/even")]
            return [*_layer(old, narrow, width), operator("MUL", [*old.outputs, factors], [y])]
        old.inputs[0] = x.like(f"{x.name}/even")
        return [operator("MUL", [x, factors], old.inputs[:1]), *_layer(old, narrow, width)]


def _layer(old: Operator, weights: dict[int, Tensor], width: Width) -> list[Operator]:
    version = LAYERS[old.name].version
    inputs = [weights.get(position, each) for position, each in enumerate(old.inputs)]
    if version is None or (width == Width.WEIGHTS_ONLY and old.name != "GATHER"):
        for position in weights:
            old.inputs[position] = old.inputs[position].like(f"{weights[position].name}/float32")
        return [*(dequantize(each, old.inputs[i]) for i, each in weights.items()), old]
    options = copy.copy(old.options)
    if old.name == "FULLY_CONNECTED":
        options = options or schema.FullyConnectedOptionsT()
        version = version if inputs[1].has_channel_scales else 9
    if hasattr(options, "asymmetricQuantizeInputs"):
        options.asymmetricQuantizeInputs = True
    new = operator(old.name, inputs, old.outputs, options, version=max(version, old.version))
    if old.name != "GATHER":
        return [new]
    # Only the rows that are read get widened.
    (y,) = old.outputs
    new.outputs = [y.like(f"{y.name}/int8", dtype="int8", quantization=inputs[0].quantization)]
    return [new, dequantize(new.outputs[0], y)]
