"""TensorFlow ops that the stock converter lowers wrongly, written in ones that it gets right.

An entry looks at a node, and gives a function of its inputs, or None where the stock converter is
right. The rewrite traces that function and calls it in the node's place. An entry may also refuse.
"""

from __future__ import annotations

from . import attributes, einsum, fake_quantization, non_max_suppression, scatter, sequences
from .common import Chooser, Form

__all__ = ["FORMS", "Chooser", "Form", "table"]

FORMS: dict[str, Chooser] = {
    "Atan2": attributes.atan2,
    "Cast": attributes.cast,
    "Einsum": einsum.einsum,
    "EnsureShape": attributes.ensure_shape,
    "Equal": attributes.equality,
    "GatherNd": attributes.gather_nd,
    "NonMaxSuppression": non_max_suppression.non_max_suppression,
    "NonMaxSuppressionV2": non_max_suppression.non_max_suppression,
    "NonMaxSuppressionV3": non_max_suppression.non_max_suppression,
    "NonMaxSuppressionV4": non_max_suppression.non_max_suppression,
    "NonMaxSuppressionV5": non_max_suppression.non_max_suppression,
    "NotEqual": attributes.equality,
    "Range": sequences.range_of_floats,
    "ResourceScatterAdd": scatter.into_variable,
    "ResourceScatterUpdate": scatter.into_variable,
    "ScatterNd": scatter.into_zeros,
    "StridedSlice": attributes.strided_slice,
    "Sum": attributes.constant_sum,
    "TensorScatterAdd": scatter.into_tensor,
    "TensorScatterSub": scatter.into_tensor,
    "TensorScatterUpdate": scatter.into_tensor,
    "Unique": sequences.unique_floats,
}


def table(*, applies_ranges: bool) -> dict[str, Chooser]:
    """`applies_ranges` says that fake quantization is to become real quantization."""
    return FORMS | (fake_quantization.WITH_RANGES if applies_ranges else fake_quantization.IN_FLOAT)
