"""Recognises a GATHER that cuts a signal into evenly spaced frames, as `tf.signal.frame` does."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....language.builder import Term
from ....model_file import Operator, Tensor
from ....model_file.terms import term_of
from ..sizes import formulas
from ..sizes.formulas import Size
from ..sizes.subgraph import MISMATCHES, WHOLE, Mismatch, Sizes, fixed, kind, require


@dataclass(frozen=True)
class Framing:
    """Frame i is `signal[..., i * step : i * step + length]`, for each i below `count`."""

    signal: Term
    batch: tuple[Size, ...]
    length: int
    step: int
    count: Size
    available: Size
    """How many frames the signal has."""
    counter: Tensor | None
    """A vector with an element for each frame, unless their indices are a constant."""


def framing_of(gather: Operator, sizes: Sizes) -> Framing:
    """It may gather blocks of samples from a reshape of the signal, or single samples."""
    require(kind(gather) == "GATHER" and gather.options and not gather.options.batchDims)
    blocks, indices = gather.inputs
    require(blocks.dtype in ("float32", "float64"))
    shape = sizes.of(blocks)
    axis = range(len(shape))[gather.options.axis]
    batch, (count, *rest) = shape[:axis], sizes.of(indices)
    width, block = fixed([*rest, *(shape[axis + 1 :] or [1])])
    require(len(rest) == 1)
    hop, counter = _spacing(indices, width, sizes)
    require(hop > 0 and block > 0 and width > 0)

    signal, samples = _signal(blocks, batch, block, sizes)
    length, step = width * block, hop * block
    available = formulas.maximum(0, 1 + formulas.quotient(samples - length, step))
    return Framing(signal, batch, length, step, count, available, counter)


def _signal(blocks: Tensor, batch: tuple[Size, ...], block: int, sizes: Sizes) -> tuple[Term, Size]:
    """With the samples on one axis, and how many those are."""
    signal = blocks
    try:
        while sizes.of(signal)[:-1] != batch:
            require(sizes.is_reshape(reshape := sizes.maker(signal)))
            signal = reshape.inputs[0]
    except Mismatch:  # The stock converter joins reshapes.
        shape = fixed([*batch, sizes.of(blocks)[len(batch)] * block])
        return term_of(signal).reshape(*shape), shape[-1]
    with contextlib.suppress(*MISMATCHES):
        signal = _before_trimming(signal, block, sizes)
    return term_of(signal), sizes.of(signal)[-1]


def _spacing(indices: Tensor, width: int, sizes: Sizes) -> tuple[int, Tensor | None]:
    """The `hop` for which `indices[i, j]` is `hop * i + j`, and the vector that i comes from."""
    if indices.is_constant:
        grid = indices.array()
        hop = int(grid[1, 0])
        require((grid == hop * np.arange(len(grid))[:, None] + np.arange(width)).all())
        return hop, None
    starts, offsets = split_constant(sizes.maker(indices, "ADD"))
    require(sizes.of(starts)[1:] == (1,) and offsets.shape[-1:] == (width,))
    require(np.array_equal(offsets.ravel(), np.arange(width)))
    hop = 1
    while kind(op := sizes.maker(sizes.before_reshapes(starts), "MUL", "RANGE")) == "MUL":
        starts, factor = split_constant(op)
        hop *= factor.item()
    require(sizes.integers(op.inputs[0]) == [0])
    return hop * sizes.integers(op.inputs[2])[0], op.outputs[0]


def _before_trimming(signal: Tensor, block: int, sizes: Sizes) -> Tensor:
    """No frame reaches into a last part of a block, so that need not be cut off."""
    cut = sizes.maker(signal, "STRIDED_SLICE")
    whole = cut.inputs[0]
    *batch, last = sizes.subscript(cut)
    end = formulas.quotient(sizes.of(whole)[-1], block) * block
    require(all(each == WHOLE for each in batch) and last in (WHOLE, slice(None, end, 1)))
    return whole


def split_constant(op: Operator) -> tuple[Tensor, NDArray[Any]]:
    """The computed operand of a sum or product, and the value of the other."""
    x, y = sorted(op.inputs, key=lambda each: each.is_constant)
    require(y.is_constant and not x.is_constant)
    return x, y.array()


def window_of(product: Operator, length: Size) -> NDArray[Any]:
    """The constant by which a MUL scales each frame alike."""
    _, factor = split_constant(product)
    require(factor.size == 1 or factor.size == factor.shape[-1] == length)
    return factor.ravel()
