"""Without data nothing can be measured, so the graph and its weights must tell what is risky."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ...model_file import Operator, Subgraph, Tensor
from ..compatibility.older_types import MOVE_DATA
from ..uses import Use
from .activations import WEIGHTED
from .weights import (
    LAYERS,
    can_rescale,
    channel_sizes,
    float16_constants,
    is_dense_float,
    large_weights,
)
from .widths import Reason, Width

# These give the smallest values of their first input as much weight as the largest.
_COMPRESSORS = ("log", "log1p", "pow")
# fmt: off
_PASS_ON_SIZES = MOVE_DATA | {
    "ABS", "ADD", "DIV", "MAXIMUM", "MINIMUM", "MUL", "RELU", "SQRT", "SQUARE", "SUB",
}
# fmt: on
# A channel this far below the others is left with 4 steps of int8.
_MOST_UNEVEN = 32
# A larger bias cancels an offset in the input, and so would not cancel the offset's rounding.
_LARGEST_BIAS = 16
_BEFORE_LOG = "as it works on a spectrum or leads to a log, where small values matter"
_UNEVEN = "as its channels differ widely in scale"
_RAW = "as it works on the raw input, whose range is unknown"
_OFFSET = "as it may cancel a large offset in the input"


def for_dynamic(subgraph: Subgraph) -> Iterator[Reason]:
    before_log, readers = _layers_before_a_log(subgraph), subgraph.consumers()
    spectra = _spectra(subgraph)
    for each in subgraph.operators:
        weights = list(large_weights(each).values())
        if not weights:
            continue
        # A filter bank only adds, but a Fourier basis must cancel to many digits.
        if each in before_log and any(tensor.array().min() < 0 for tensor in weights):
            yield each, Width.FLOAT, _BEFORE_LOG
        elif each in before_log or each.inputs[0] in spectra:
            yield each, Width.WEIGHTS_ONLY, _BEFORE_LOG
        elif _has_large_bias(each, readers):
            yield each, Width.FLOAT, _OFFSET
        elif _is_uneven(each):
            if each.name == "DEPTHWISE_CONV_2D":
                yield each, Width.WEIGHTS_ONLY, _UNEVEN
            else:
                yield each, Width.RESCALED if can_rescale(each) else Width.FLOAT, _UNEVEN


def for_float16(subgraph: Subgraph) -> Iterator[Reason]:
    before_log, narrowed = _layers_before_a_log(subgraph), set(float16_constants(subgraph))
    raw, readers = set(subgraph.inputs), subgraph.consumers()
    for each in subgraph.operators:
        constants = [tensor for tensor in each.inputs if tensor in narrowed]
        is_raw = not raw.isdisjoint(each.inputs)
        if each.name in _PASS_ON_SIZES | {"CAST"} and is_raw and not large_weights(each):
            raw.update(each.outputs)
            # A mean, a deviation or a window. Vectors take little room.
            vectors = (t for t in constants if t.array().size == max(t.shape or ()))
            yield from ((each, Width.FLOAT, _RAW) for each in vectors)
        elif not constants or each.name not in LAYERS:
            continue
        elif each in before_log and constants[0].array().min() < 0:
            yield each, Width.FLOAT, _BEFORE_LOG
        elif is_raw and _has_large_bias(each, readers):
            raw.update(each.outputs)
            yield each, Width.FLOAT, _OFFSET
        elif is_raw and _has_subnormal_channel(constants[0]):
            yield each, Width.FLOAT, _UNEVEN


def _is_uneven(layer: Operator) -> bool:
    """One small weight may meet a large input. In a table, large columns crowd out the rest."""
    sizes = channel_sizes(layer)
    return bool((np.median(sizes) if layer.name == "GATHER" else sizes.min()) * _MOST_UNEVEN < 1)


def _has_subnormal_channel(weights: Tensor) -> bool:
    values = weights.array()
    sizes = np.abs(values).reshape(-1, values.shape[-1]).max(0)
    return bool(((sizes > 0) & (sizes < np.finfo(np.float16).smallest_normal)).any())


def _has_large_bias(layer: Operator, readers: Mapping[Tensor, Sequence[Operator]]) -> bool:
    if layer.name not in WEIGHTED:
        return False
    sums = (each for each in readers[layer.outputs[0]] if each.name in ("ADD", "SUB"))
    biases = [*layer.inputs[2:], *(tensor for each in sums for tensor in each.inputs)]
    # The lower quartile, so that a mask is not taken for one.
    sizes = (
        np.quantile(np.abs(t.array()), 0.25, method="lower") for t in biases if is_dense_float(t)
    )
    return any(size > _LARGEST_BIAS for size in sizes)


def _spectra(subgraph: Subgraph) -> set[Tensor]:
    found: set[Tensor] = set()
    for each in subgraph.operators:
        is_reached = _passes_on(each) and not found.isdisjoint(each.inputs)
        if is_reached or each.name in ("COMPLEX_ABS", "REAL", "IMAG", "Stft"):
            found.update(each.outputs)
    return found


def _layers_before_a_log(subgraph: Subgraph) -> set[Operator]:
    layers = set()
    compressed: set[Tensor] = set()
    for each in reversed(subgraph.operators):
        is_reached = not compressed.isdisjoint(each.outputs)
        if _compresses(each):
            compressed.add(each.inputs[0])
        elif is_reached and _passes_on(each):
            compressed.update(each.inputs)
        elif is_reached and each.name in LAYERS:
            layers.add(each)
            # Behind a filter bank may be a Fourier transform that is written as a layer.
            if not any(is_dense_float(t) and t.array().min() < 0 for t in each.inputs[1:2]):
                compressed.add(each.inputs[0])
    return layers


def _passes_on(operator: Operator) -> bool:
    return operator.name in _PASS_ON_SIZES or operator.name == "POW"


def _compresses(operator: Operator) -> bool:
    use = Use.of(operator)
    if use is None or use.op.name not in _COMPRESSORS:
        return False
    exponents = operator.inputs[1:]
    return not any(t.is_constant and (t.array() >= 0.5).all() for t in exponents)
