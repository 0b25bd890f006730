"""Recognises an inverse transform of frames, their window, and `tf.signal.overlap_and_add`.

With S steps to a frame, TensorFlow pads F frames to [F + S, S, step] and swaps the first two axes.
Reading that as rows of F + S - 1 shifts each row by one more step, and the rows are then summed.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....language import builder as b
from ....model_file import Operator, Subgraph, Tensor
from ....model_file.terms import term_of
from ..sizes.subgraph import MISMATCHES, WHOLE, Sizes, fixed, kind, require
from .framing import split_constant, window_of
from .fusion import Fusion


def inverse_fusions(subgraph: Subgraph, sizes: Sizes) -> Iterator[Fusion]:
    readers = subgraph.consumers()
    for op in subgraph.operators:
        with contextlib.suppress(*MISMATCHES):
            require(kind(op) == "SUM")
            yield _fusion(op, readers, sizes)


def _fusion(total: Operator, readers: Mapping[Tensor, Sequence[Operator]], sizes: Sizes) -> Fusion:
    frames, step = _overlapped(total, sizes)
    transform, window = _windowed_transform(frames, sizes)
    *batch, count, length = sizes.of(frames)
    samples = (count - 1) * step + length

    result = total.outputs[0]
    while len(sizes.of(result)) != len(batch) + 1:
        (reshape,) = readers[result]
        require(sizes.is_reshape(reshape))
        result = reshape.outputs[0]
    require(list(sizes.of(result)[:-1]) == batch)
    last = WHOLE if sizes.of(result)[-1] == samples else slice(None, samples, 1)
    try:
        (cut,) = readers[result]
        require(sizes.subscript(cut) == (*[WHOLE] * len(batch), last))
        result = cut.outputs[0]
    except MISMATCHES:
        require(last == WHOLE)

    operands = [term_of(transform.inputs[0]), b.constant(window, result.dtype)]
    (n,) = sizes.integers(transform.inputs[1])
    fused = b.op("InverseStft", operands, result.shape, result.dtype, frame_step=step, fft_length=n)
    return Fusion(transform, result, fused)


def _overlapped(total: Operator, sizes: Sizes) -> tuple[Tensor, int]:
    """The frames that this SUM adds up, and the step between them."""
    *batch, segments, rows, width = sizes.of(total.inputs[0])
    (step,) = fixed([width])
    rank = len(batch)
    require(sizes.integers(total.inputs[1]) in ([-3], [rank]))

    cut = sizes.maker(sizes.before_reshapes(total.inputs[0]), "STRIDED_SLICE")
    require(sizes.of(cut.inputs[0]) == (*batch, (rows + 1) * segments, step))
    require(sizes.subscript(cut) == (*[WHOLE] * rank, slice(None, rows * segments, 1), WHOLE))

    swap = sizes.maker(sizes.before_reshapes(cut.inputs[0]), "TRANSPOSE")
    require(sizes.of(swap.inputs[0]) == (*batch, rows + 1, segments, step))
    require(sizes.integers(swap.inputs[1]) == [*range(rank), rank + 1, rank, rank + 2])

    pad = sizes.maker(sizes.before_reshapes(swap.inputs[0]))
    require(sizes.of(pad.outputs[0]) == (*batch, rows + 1, segments * step))
    require(sizes.zero_padding(pad)[:-1] == [*[0] * rank, segments])
    return pad.inputs[0], step


def _windowed_transform(frames: Tensor, sizes: Sizes) -> tuple[Operator, NDArray[Any]]:
    """The IRFFT that they come from, through crops, zero padding and constant factors."""
    outer, (length,) = sizes.of(frames)[:-1], fixed(sizes.of(frames)[-1:])
    window = np.ones(length)
    while kind(op := sizes.maker(frames)) != "IRFFT":
        frames = split_constant(op)[0] if kind(op) == "MUL" else op.inputs[0]
        (width,) = fixed(sizes.of(frames)[-1:])
        require(sizes.of(frames)[:-1] == outer)
        if kind(op) == "MUL":
            require(sizes.of(op.outputs[0]) == sizes.of(frames))
            window[:width] *= window_of(op, width)[:length]
        elif kind(op) == "STRIDED_SLICE":
            *others, last = sizes.subscript(op)
            require(others == [WHOLE] * len(outer) and isinstance(last, slice))
            require(last == slice(None, last.stop, 1))
        else:
            sizes.zero_padding(op)
            window[width:] = 0
    return op, window
