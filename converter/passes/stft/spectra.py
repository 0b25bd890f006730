"""Follows frames through their window, transform, magnitude or power, and filter bank."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....language import builder as b
from ....model_file import ABSENT, Operator, Subgraph, Tensor
from ....model_file.terms import term_of
from ..sizes.formulas import Size
from ..sizes.subgraph import MISMATCHES, WHOLE, Mismatch, Sizes, fixed, kind, require
from .framing import Framing, framing_of, window_of
from .fusion import Fusion

_OUTPUTS = ("complex", "magnitude", "power")
# What an op makes of what its input holds.
_STEPS = {
    ("COMPLEX_ABS", "complex"): "magnitude",
    ("ABS", "complex"): "magnitude",
    ("REAL", "complex"): "real",
    ("IMAG", "complex"): "imaginary",
    ("SQUARE", "real"): "real squared",
    ("SQUARE", "imaginary"): "imaginary squared",
    ("SQUARE", "magnitude"): "power",
    ("SQRT", "power"): "magnitude",
}
# A mel bank reads each bin twice. For a dense matrix, the stock product is faster.
_MOST_WEIGHTS_PER_BIN = 8


@dataclass(frozen=True, eq=False)
class _Stage:
    """A tensor's elements, in the order of `shape` whatever its own shape is."""

    framing: Framing
    window: NDArray[Any]
    count: Size
    width: int
    holds: str = "frames"
    cuts: tuple[slice, ...] = ()
    """The frames that are kept."""
    transform: Operator | None = None
    fft_length: int = 0
    bank: NDArray[Any] | None = None
    """[bins, bands]."""
    bias: Tensor = ABSENT

    @property
    def shape(self) -> tuple[Size, ...]:
        return (*self.framing.batch, self.count, self.width)


def forward_fusions(subgraph: Subgraph, sizes: Sizes) -> Iterator[Fusion]:
    """Those that take in the most come first."""
    stages: dict[Tensor, _Stage] = {}
    for op in subgraph.operators:
        with contextlib.suppress(*MISMATCHES):
            (result,) = op.outputs
            stages[result] = _after(op, stages, sizes)
    for result, stage in reversed(stages.items()):
        with contextlib.suppress(*MISMATCHES):
            yield _fusion(stage, result, sizes.of(result))


def _after(op: Operator, stages: Mapping[Tensor, _Stage], sizes: Sizes) -> _Stage:
    name = kind(op)
    if name == "GATHER":
        return _first(framing_of(op, sizes))
    x = next((each for each in op.inputs[: 1 + (name == "MUL")] if each in stages), None)
    if x is None:
        raise Mismatch
    stage = stages[x]
    if sizes.is_reshape(op):
        return stage
    if name == "STRIDED_SLICE":
        return _with_fewer_frames(stage, op, sizes)
    require(stage.bank is None and sizes.of(x)[-1] == stage.width)
    if stage.holds == "frames":
        return _towards_transform(stage, op, sizes)
    if name in ("FULLY_CONNECTED", "BATCH_MATMUL"):
        return _filtered(stage, op)
    if name == "ADD" and (other := stages.get(op.inputs[1])):
        require({stage.holds, other.holds} == {"real squared", "imaginary squared"})
        require(stage.transform is other.transform and stage.cuts == other.cuts)
        require(sizes.of(x) == sizes.of(op.inputs[1]))
        return replace(stage, holds="power")
    if name == "POW" and op.inputs[1].is_constant:
        name = {2.0: "SQUARE", 0.5: "SQRT"}.get(op.inputs[1].array().item(), name)
    elif name == "MUL" and op.inputs[0] is op.inputs[1]:
        name = "SQUARE"
    require((name, stage.holds) in _STEPS)
    return replace(stage, holds=_STEPS[name, stage.holds])


def _first(framing: Framing) -> _Stage:
    count, available = framing.count, framing.available
    stage = _Stage(framing, np.ones(framing.length), count, framing.length)
    if isinstance(count, int) and isinstance(available, int):
        # The kernel computes every frame, which must not be mostly in vain.
        require(count <= available <= 2 * count)
    else:
        require(framing.counter)
    return stage


def _with_fewer_frames(stage: _Stage, op: Operator, sizes: Sizes) -> _Stage:
    """As Whisper drops its last frame."""
    *batch, cut, bins = sizes.subscript(op)
    require(stage.transform and sizes.of(op.inputs[0]) == stage.shape)
    require([*batch, bins] == [WHOLE] * (len(stage.shape) - 1) and isinstance(cut, slice))
    require(all(isinstance(each, int | None) for each in (cut.start, cut.stop, cut.step)))
    return replace(stage, cuts=(*stage.cuts, cut), count=sizes.of(op.outputs[0])[-2])


def _towards_transform(stage: _Stage, op: Operator, sizes: Sizes) -> _Stage:
    name = kind(op)
    if name == "MUL":
        factor = window_of(op, stage.width)
        return replace(stage, window=stage.window * factor[: len(stage.window)])
    if name in ("RFFT", "RFFT2D"):
        *rows, length = sizes.integers(op.inputs[1])
        require(not rows or (*rows, sizes.of(op.inputs[0])[-2]) == (1, 1))
        require(0 < length <= stage.width)
        bins = length // 2 + 1
        return replace(stage, holds="complex", transform=op, fft_length=length, width=bins)
    *others, zeros = fixed(sizes.zero_padding(op))
    require(zeros >= 0 and not any(others))
    return replace(stage, width=stage.width + zeros)


def _filtered(stage: _Stage, op: Operator) -> _Stage:
    weights, bias = [*op.inputs[1:], ABSENT][:2]
    require(stage.holds in ("magnitude", "power") and weights.dtype == op.inputs[0].dtype)
    require(not getattr(op.options, "adjX", False) and (bias is ABSENT or bias.is_constant))
    is_transposed = op.name == "FULLY_CONNECTED" or getattr(op.options, "adjY", False)
    bank = weights.array().T if is_transposed else weights.array()
    bins, bands = bank.shape
    is_used = bank != 0
    spans = (bins - is_used[::-1].argmax(0) - is_used.argmax(0)) * is_used.any(0)
    require(bins == stage.width and spans.sum() <= _MOST_WEIGHTS_PER_BIN * bins)
    return replace(stage, bank=bank, bias=bias, width=bands)


def _fusion(stage: _Stage, result: Tensor, wanted: tuple[Size, ...]) -> Fusion:
    if stage.transform is None or stage.holds not in _OUTPUTS:
        raise Mismatch
    framing = stage.framing
    real = framing.signal.dtype
    tables = [b.constant(each, real) for each in (stage.window, stage.bank) if each is not None]
    y = b.op(
        "Stft",
        [framing.signal, *tables],
        [n if isinstance(n, int) else -1 for n in (*framing.batch, framing.available, stage.width)],
        result.dtype,
        frame_step=framing.step,
        fft_length=stage.fft_length,
        spectrum=stage.holds,
    )
    if framing.count != framing.available:
        counter = framing.counter
        count = term_of(counter).sizes[0] if counter else fixed([framing.count])[0]
        y = y.take(b.arange(count), -2)
    for cut in stage.cuts:
        y = y[..., cut, :]
    if stage.bias is not ABSENT:
        bias = stage.bias.array()
        y += b.constant(bias.flat[0] if (bias == bias.flat[0]).all() else bias, real)
    if wanted != stage.shape:
        y = y.reshape(*fixed(wanted))
    return Fusion(stage.transform, result, y)
