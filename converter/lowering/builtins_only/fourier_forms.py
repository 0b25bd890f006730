"""The FFT ops in builtins, one axis at a time, and the short-time transforms around them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from ....language import builder as b
from ....language.builder import CannotLower, Term
from ....ops.composite import builtin_form
from .dft import Parts, transform

Form = Callable[[Term, Sequence[int], Sequence[int]], Term]
"""Takes the input, the axes, and the transform's length along each."""


def _forward(x: Term, axes: Sequence[int], lengths: Sequence[int]) -> Term:
    return _along_each(Parts.of(x), axes, lengths).joined()


def _inverse(x: Term, axes: Sequence[int], lengths: Sequence[int]) -> Term:
    z = _along_each(Parts.of(x).swapped(), axes, lengths).swapped()
    return z.each(lambda part: part * (1 / math.prod(lengths))).joined()


def _real_forward(x: Term, axes: Sequence[int], lengths: Sequence[int]) -> Term:
    n = lengths[-1]

    def half(rows: Parts) -> Parts:
        return transform(rows, n).each(lambda part: part[:, : n // 2 + 1])

    return _along_each(_along(Parts(x), axes[-1], n, half), axes[:-1], lengths[:-1]).joined()


def _real_inverse(x: Term, axes: Sequence[int], lengths: Sequence[int]) -> Term:
    """Each bin that has a mirror image counts twice, and the sum's real part is the result."""
    n, bins = lengths[-1], lengths[-1] // 2 + 1
    once = b.constant(1 / math.prod(lengths), "float32")
    scale = b.where(b.equal(b.arange(bins) * 2 % n, 0), once, 2 * once.value)

    def whole(rows: Parts) -> Parts:
        padding = [(0, 0), (0, n - bins)]
        return transform(rows.each(lambda part: b.pad(part * scale, padding)), n)

    z = _along_each(Parts.of(x).swapped(), axes[:-1], lengths[:-1])
    return _along(z, axes[-1], bins, whole).swapped().real


def _along_each(z: Parts, axes: Sequence[int], lengths: Sequence[int]) -> Parts:
    for axis, n in zip(axes, lengths, strict=True):
        z = _along(z, axis, n, functools.partial(transform, n=n))
    return z


def _along(z: Parts, axis: int, n: int, of_rows: Callable[[Parts], Parts]) -> Parts:
    """Applies a function on rows to an axis, which is first cropped or padded to n."""
    like = z.real
    axis = like.axis(axis)
    before, after = like.sizes[:axis], like.sizes[axis + 1 :]
    outer, inner = b.product(before), b.product(after)
    # A sound may be shorter than a frame. On no rows 2.14 would crash, so it gets a spare one.
    may_be_empty = -1 in like.shape

    def as_rows(x: Term) -> Term:
        size = x.shape[axis]
        # This fails after a resize of a fixed axis, which the tables could not follow.
        x = x.reshape(outer, x.sizes[axis] if size < 0 else size, inner)
        if size < n:
            x = b.pad(x, [(0, 0), (0, n - max(size, 0)), (0, 0)])
        if not 0 <= size <= n:
            x = x[:, :n]
        rows = (b.transpose(x, [0, 2, 1]) if after else x).reshape(-1, n)
        return b.pad(rows, [(0, 1), (0, 0)]) if may_be_empty else rows

    def restored(rows: Term) -> Term:
        width = rows.shape[1]
        if may_be_empty:
            rows = b.op(
                "SLICE", [rows, b.vector([0, 0]), b.vector([outer * inner, width])], rows.shape
            )
        x = b.transpose(rows.reshape(outer, inner, width), [0, 2, 1]) if after else rows
        shape = (*like.shape[:axis], width, *like.shape[axis + 1 :])
        return b.op("RESHAPE", [x, b.vector([*before, width, *after])], shape)

    return of_rows(z.each(as_rows)).each(restored)


def _written(
    form: Form, rank: int | None, x: Term, fft_length: Term | None = None, axes: Term | None = None
) -> Term:
    if x.dtype not in ("float32", "complex64"):
        raise CannotLower(f"the stock runtimes have no {x.dtype} arithmetic")
    chosen = axes.integers("axes") if axes is not None else range(-(rank or 0), 0)
    if fft_length is None:
        lengths = [x.shape[x.axis(axis)] for axis in chosen]
    else:
        lengths = fft_length.integers("fft_length")
    if not chosen or len(lengths) != len(chosen) or min(lengths) < 1:
        raise CannotLower("each axis that it transforms must have a fixed length of 1 or more")
    return form(x, chosen, lengths)


_FORMS = {"FFT": _forward, "IFFT": _inverse, "RFFT": _real_forward, "IRFFT": _real_inverse}
_RANKS = {"": 1, "2D": 2, "3D": 3, "ND": None}

for _name, _form in _FORMS.items():
    for _suffix, _rank in _RANKS.items():
        builtin_form(_name + _suffix)(functools.partial(_written, _form, _rank))


@builtin_form("Stft")
def _stft(
    x: Term, window: Term, bank: list[Term], *, frame_step: int, fft_length: int, spectrum: str
) -> Term:
    """`convert` does not fuse for `builtins_only`, but its source may be a file that is fused."""
    length, batch = _length_of(window), x.sizes[:-1]
    starts = b.arange(b.maximum(x.sizes[-1] - length + 1, 0), step=frame_step)
    rows = x.reshape(b.product(batch), x.sizes[-1])
    frames = rows.take(b.expand_dims(starts, 1) + b.arange(length), 1) * window
    y = _written(_real_forward, 1, frames, b.vector([fft_length]))
    if spectrum != "complex":
        y = b.op("COMPLEX_ABS", [y], y.shape, "float32")
        y = y * y if spectrum == "power" else y
    for each in bank:
        shape = (*y.shape[:2], each.shape[1])
        y = b.op("FULLY_CONNECTED", [y, b.transpose(each, [1, 0])], shape, keepNumDims=True)
    return y.reshape(*batch, *y.sizes[1:])


@builtin_form("InverseStft")
def _inverse_stft(z: Term, window: Term, *, frame_step: int, fft_length: int) -> Term:
    """Row k holds the k-th step of each frame. Read as shorter rows, it moves on by k steps."""
    length, (*batch, count, _) = _length_of(window), z.sizes
    rows, steps = b.product(batch), -(-length // frame_step)
    frames = _written(_real_inverse, 1, z, b.vector([fft_length])).reshape(rows, count, fft_length)
    kept = min(length, fft_length)
    padding = [(0, 0), (0, steps), (0, steps * frame_step - kept)]
    padded = b.pad(frames[..., :kept] * window[:kept], padding)
    pieces = b.transpose(padded.reshape(rows, count + steps, steps, frame_step), [0, 2, 1, 3])
    shorter = (count + (steps - 1)) * frame_step
    shifted = pieces.reshape(rows, -1)[:, : steps * shorter].reshape(rows, steps, shorter)
    samples = (count - 1) * frame_step + length
    return b.reduce("SUM", shifted, [1])[:, :samples].reshape(*batch, samples)


def _length_of(window: Term) -> int:
    if window.shape[0] < 1:
        raise CannotLower("its window must have a fixed length of 1 or more")
    return window.shape[0]
