"""Wrong patterns around matrix products and convolutions."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from ..values import Value
from .arithmetic import LARGEST_MOVABLE
from .kinds import (
    ADD,
    ARITHMETIC,
    CLAMPS,
    CONVOLUTIONS,
    PRODUCTS,
    RESHAPES,
    has_constant,
    may_broadcast,
    may_end_in_transpose,
)

_MOST_WEIGHTS_READ = 2**16


def _folded_steps(x: Value) -> Iterator[Value]:
    """The run of reshapes and of arithmetic with a constant that ends in `x`, and its source."""
    yield x
    while not x.constant and (x.op in RESHAPES or (x.op in ARITHMETIC and has_constant(x))):
        x = x.computed_input
        yield x


def _transposes_first(product: Value) -> bool:
    """Or may come to, since a transpose before it is fused."""
    is_asked = product.attribute("transpose_a").b or product.attribute("adj_x").b
    return is_asked or may_end_in_transpose(product.inputs[0]) or product.op == "Einsum"


def _has_infinity(weights: Value) -> bool:
    """Trained weights have none, and reading the large ones would only cost time."""
    is_read = weights.size is not None and weights.size <= _MOST_WEIGHTS_READ
    return bool(is_read and weights.constant and np.isinf(weights.constant.value).any())


def constant_before_layer(node: Value) -> Iterator[int]:
    """It is moved into the bias, where a large one cancels and one of shape [1] does not fit."""
    *steps, _ = _folded_steps(node.inputs[0])
    operands = [x for step in steps if step.op in ARITHMETIC for x in step.inputs]
    if operands and any(map(_has_infinity, (*operands, *node.inputs[1:]))):
        yield 0
    for step in steps:
        for each in step.inputs if step.op in (*ADD, "Sub") else ():
            if each.constant and each.rank is not None and (each.rank <= 1 or each.size == 1):
                is_small = (abs(each.constant.value) <= LARGEST_MOVABLE).all()
                if each.shape == (1,) or not is_small:
                    yield 0


def constant_after_layer(node: Value) -> Iterator[int]:
    """An infinity makes NaN of the weights or bias."""
    *_, layer = _folded_steps(node)
    if layer.op not in (*PRODUCTS, *CONVOLUTIONS):
        return
    for position, x in enumerate(node.inputs):
        is_read = x.op == "Const" or node.op == "Mul"
        if x.constant and is_read and not np.isfinite(x.constant.value).all():
            yield position


def clamp_after_product(node: Value) -> Iterator[int]:
    """It is fused into a FULLY_CONNECTED, and lost when that becomes a BATCH_MATMUL."""
    for position, x in enumerate(node.inputs):
        source = x.behind(*RESHAPES, "Transpose", *ARITHMETIC)
        if source.op in PRODUCTS and not source.inputs[-1].constant:
            yield position


def operands_of_product(node: Value) -> Iterator[int]:
    if len(node.inputs) < 2:
        return
    a, b = node.inputs
    source = a.behind(*RESHAPES)
    # EMBEDDING_LOOKUP fails on the indices for which one_hot gives zeros.
    if source.op == "OneHot":
        yield 0
    # Transposing an operand of unknown rank for a dense layer never ends.
    if a.rank is None and b.constant and node.attribute("adj_x").b:
        yield 1
    # A row of ones becomes a sum, whatever was transposed or broadcast.
    if a.constant and (a.constant.value == 1).all():
        yield 0
    # One column of weights becomes a factor, and x * 0 a constant.
    if b.constant and 1 in (b.shape or ())[-2:] and not b.constant.value.any():
        yield 1
    # TensorFlow 2.18 moves even a computed vector into the layer, as if nothing were broadcast.
    for x, vector in itertools.permutations(source.inputs if source.op in (*ADD, "Mul") else (), 2):
        if vector.rank == 1 and (vector.shape == (1,) or may_broadcast(x, vector)):
            yield 0
    # Reshapes around the product are dropped, even those that it needs.
    if source is not a and not b.constant and (_transposes_first(node) or source.rank in (0, 1)):
        yield 0
    # Two products are regrouped, without the activation between them, or with a crash.
    before = a.behind("Transpose", *CLAMPS, *ADD)
    is_pair = before.op in PRODUCTS and _transposes_first(before) and _transposes_first(node)
    if is_pair and not b.constant:
        yield 0
    # A transpose and a reshape are taken for the transpose of a matrix.
    if b.op == "Reshape" and not b.constant and b.rank != 2:
        moved = b.inputs[0]
        order = moved.inputs[1].array if moved.op == "Transpose" else None
        if order is not None and list(order[:2]) == [len(order) - 2, len(order) - 1]:
            yield 1


def scale_of_zero(node: Value) -> Iterator[int]:
    """x * 0 becomes a constant, which is empty if the shape is dynamic."""
    scale = node.inputs[1].constant
    if scale and not scale.value.any():
        yield 1


def dilation(node: Value) -> Iterator[int]:
    """A convolution between SpaceToBatch and BatchToSpace is taken to be padded VALID or SAME."""
    convolution = node.inputs[0].behind(*RESHAPES, "BiasAdd", "Pad")
    spread = convolution.inputs[0].behind(*RESHAPES) if convolution.op in CONVOLUTIONS else node
    if spread.op != "SpaceToBatchND":
        return
    if set(convolution.attribute("strides").list.i) != {1}:
        yield 0
    rates, paddings, crops = (each.array for each in (*spread.inputs[1:], node.inputs[2]))
    window = convolution.inputs[1].shape
    if rates is None or paddings is None or crops is None or window is None:
        return
    reach = (np.array(window[:2][-len(rates) :]) - 1) * rates
    same = np.stack([reach // 2, reach - reach // 2], 1)
    if (paddings != crops).any() and (paddings - crops != same).any():
        yield 0
