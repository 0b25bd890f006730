"""TensorFlow ops that the stock converter lowers wrongly, written in ones that it gets right.

An entry looks at a node, and gives a function of its inputs, or None where the stock converter is
right. The rewrite traces that function and calls it in the node's place. An entry may also refuse.

These are repairs of the stock converter. An op that TFLite merely lacks is a composite in `ops/`,
which also serves existing files and needs no TensorFlow.
"""

from __future__ import annotations

from . import (
    fake_quantization,
    fourier,
    generators,
    layers,
    misread,
    non_max_suppression,
    optimizers,
    scatter,
    sequences,
    similarity,
    strict_lookups,
    strings,
    variables,
)
from .common import Chooser, Form

__all__ = ["FORMS", "Chooser", "Form", "fake_quantization", "strict_lookups", "table"]

FORMS: dict[str, Chooser] = {
    "Atan2": misread.atan2,
    "Cast": misread.cast,
    "ConcatV2": misread.concatenation,
    "Conv2D": layers.convolution,
    "Conv2DBackpropInput": layers.convolution,
    "Conv3D": layers.convolution,
    "Conv3DBackpropInputV2": layers.convolution,
    "DepthwiseConv2dNative": lambda x: similarity.gaussian_window(x) or layers.convolution(x),
    "EnsureShape": misread.ensure_shape,
    "Equal": lambda x: strings.comparison(x) or misread.equality(x),
    "FFT": fourier.transform_of_real,
    "GatherNd": misread.gather_nd,
    "NonMaxSuppression": non_max_suppression.non_max_suppression,
    "NonMaxSuppressionV2": non_max_suppression.non_max_suppression,
    "NonMaxSuppressionV3": non_max_suppression.non_max_suppression,
    "NonMaxSuppressionV4": non_max_suppression.non_max_suppression,
    "NonMaxSuppressionV5": non_max_suppression.non_max_suppression,
    "NotEqual": lambda x: strings.comparison(x) or misread.equality(x),
    "Range": sequences.range_of_floats,
    "ResizeBilinear": misread.bilinear_resize,
    "ResourceGatherNd": variables.gather_nd,
    "ResourceScatterAdd": scatter.into_variable,
    "ResourceScatterUpdate": scatter.into_variable,
    "RngReadAndSkip": generators.read_and_skip,
    "ScatterNd": scatter.into_zeros,
    "Slice": misread.slice_of_everything,
    "StridedSlice": misread.strided_slice,
    "Sum": misread.constant_sum,
    "TensorScatterAdd": scatter.into_tensor,
    "TensorScatterSub": scatter.into_tensor,
    "TensorScatterUpdate": scatter.into_tensor,
    "Transpose": misread.transpose,
    "Unique": sequences.unique_floats,
    **dict.fromkeys(("Add", "AddV2", "Sub", "Mul"), misread.narrow_arithmetic),
    **dict.fromkeys(("DepthToSpace", "ReverseSequence", "SpaceToDepth"), strings.by_their_places),
    **dict.fromkeys(generators.ALGORITHM_INPUTS, generators.refuse_threefry),
    **dict.fromkeys(optimizers.OPS, optimizers.apply),
}


def table(*, applies_ranges: bool) -> dict[str, Chooser]:
    """`applies_ranges` says that fake quantization is to become real quantization."""
    return FORMS | fake_quantization.WITH_RANGES if applies_ranges else FORMS
