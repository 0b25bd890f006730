"""Sliding windows that TFLite has under another name, or with fewer axes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ..language import builder as b
from ..language import dtypes as dt
from ..language.builder import CannotLower, Size, Term
from .composite import composite
from .drawing import Arguments, Draw
from .record import at_least


def _positions(size: Size, reach: Size, stride: int, padding: str) -> Size:
    """How many places a window of that reach takes."""
    return b.maximum(size + stride - (1 if padding == "SAME" else reach), 0) // stride


def _inner(name: str, values: Sequence[int], count: int) -> Sequence[int]:
    if len(values) != count + 2 or (values[0], values[-1]) != (1, 1) or min(values) < 1:
        raise CannotLower(f"its {name} are not {count} positive numbers between two ones")
    return values[1:-1]


def _volumes(d: Draw) -> Arguments:
    window, strides = d.between(1, 3, 3), d.between(1, 4, 3)
    shape = [d.between(1, 2), *(size + d.between(0, 4) for size in window), d.between(1, 3)]
    return {"input": d.values(shape), "ksizes": [1, *window, 1], "strides": [1, *strides, 1]}


@composite(
    "ExtractVolumePatches",
    "the voxels under a sliding window, as channels",
    draw=_volumes,
    timed=lambda d, n: {
        "input": d.values([max(n // 4096, 1), 8, 8, 8, 1 if n < 4096 else 4]),
        "ksizes": [1, 2, 2, 2, 1],
        "strides": [1] * 5,
    },
    ranks={"input": 5},
)
def volume_patches(x: Term, *, ksizes: list[int], strides: list[int], padding: str) -> Term:
    """Patches of each plane, and then of those along the depth."""
    window, steps = _inner("ksizes", ksizes, 3), _inner("strides", strides, 3)
    if padding == "SAME" and any(step > size + 1 for size, step in zip(window, steps, strict=True)):
        # TensorFlow centres windows that leave some of the input over.
        sides = zip(x.sizes[1:4], window, steps, strict=True)
        spare = (b.maximum((side - 1) % step + 1 - size, 0) for side, size, step in sides)
        x = x[(slice(None), *(slice(each // 2, None) for each in spare))]
    batch, depth, height, width, channels = x.sizes

    def patches(images: Term, size: Sequence[int], step: Sequence[int]) -> Term:
        count, *sides, inner = images.sizes
        places = [_positions(*each, padding) for each in zip(sides, size, step, strict=True)]
        return b.op(
            "ExtractImagePatches",
            [images],
            [count, *places, inner * b.product(size)],
            ksizes=[1, *size, 1],
            strides=[1, *step, 1],
            rates=[1] * 4,
            padding=padding,
        )

    planes = patches(x.reshape(batch * depth, height, width, channels), window[1:], steps[1:])
    _, down, across, inner = planes.sizes
    stacks = planes.reshape(batch, depth, down * across, inner)
    stacks = patches(stacks, [window[0], 1], [steps[0], 1])
    return stacks.reshape(batch, stacks.sizes[1], down, across, stacks.sizes[3])


def _convolution(d: Draw) -> Arguments:
    is_explicit = d["padding"] == "EXPLICIT"
    count = 2 if is_explicit else d.between(2, 3)
    window, strides = d.between(1, 3, count), d.between(1, 2, count)
    rates = d.between(1, 2, count) if strides == [1, 1] else [1] * count
    groups, (depth, filters) = d.between(1, 2), d.between(1, 3, 2)
    batch = d.between(1, 3, d.between(1, 2))
    return {
        "input": d.values([*batch, *(2 * n + d.between(0, 3) for n in window), groups * depth]),
        "filter": d.values([*window, depth, groups * filters]),
        "strides": [1, *strides, 1],
        "dilations": [1, *rates, 1],
        "explicit_paddings": [0, 0, *d.between(0, 2, 4), 0, 0] * is_explicit,
        "batch_dims": len(batch),
        "groups": groups,
    }


def _group_by_group(tf: Any, input: Any, filter: Any, groups: int, **options: Any) -> Any:
    """TensorFlow's kernel for a CPU takes only one, and aborts on an input of another rank."""
    if input.ndim != filter.ndim - 1 + options["batch_dims"] or filter.ndim not in (4, 5):
        raise ValueError("the ranks of the input and the filter do not fit")
    pairs = zip(tf.split(input, groups, -1), tf.split(filter, groups, -1), strict=True)
    return tf.concat([tf.raw_ops.Conv(input=x, filter=w, **options) for x, w in pairs], -1)


def _has_empty_batches(call: Arguments) -> str | None:
    is_such = call["batch_dims"] > 1 and not call["input"].size
    return "TensorFlow leaves the batch axes of an empty result joined" if is_such else None


@composite(
    "Conv",
    "a convolution in two or three dimensions",
    draw=_convolution,
    types={"T": dt.FLOATS},
    ranks={"input": at_least(4), "filter": (4, 5)},
    choices={"data_format": ("CHANNELS_LAST",)},
    reference=_group_by_group,
    differs=_has_empty_batches,
    roundings=32,
)
def conv(
    x: Term,
    weights: Term,
    *,
    strides: list[int],
    padding: str,
    explicit_paddings: list[int],
    dilations: list[int],
    batch_dims: int,
    groups: int,
) -> Term:
    count = weights.rank - 2
    *window, depth, filters = weights.sizes
    if x.rank != batch_dims + count + 1:
        raise CannotLower("its filter is not of its input's rank")
    if groups < 1:
        raise CannotLower(f"its filters cannot be in {groups} groups")
    steps = _inner("strides", strides, count)
    rates = _inner("dilations", dilations or [1] * (count + 2), count)
    fits = b.same_sizes([x.sizes[-1], filters % groups], [depth * groups, 0])
    fits = b.all_of([fits, b.product(weights.sizes) > 0])
    x = b.checked(x, fits, "its filter is empty, or does not fit its channels and groups")
    batch = x.sizes[:batch_dims]
    x = x.reshape(b.product(batch), *x.sizes[batch_dims:-1], depth * groups)
    if padding == "EXPLICIT":
        if len(explicit_paddings) != 2 * x.rank or min(explicit_paddings) < 0:
            raise CannotLower("it does not have two paddings for each axis")
        amounts = list(zip(explicit_paddings[::2], explicit_paddings[1::2], strict=True))
        x, padding = b.pad(x, amounts), "VALID"
    sides = x.sizes[1:-1]
    places = [
        _positions(side, (size - 1) * rate + 1, step, padding)
        for side, size, rate, step in zip(sides, window, rates, steps, strict=True)
    ]
    if x.dtype == "float64" or (groups > 1 and count == 3):
        options = {"strides": strides, "dilations": [1, *rates, 1], "padding": padding}
        y = b.op(f"Conv{count}D", [x, weights], [b.product(batch), *places, filters], **options)
        return y.reshape(*batch, *y.sizes[1:])
    axes = "DHW"[-count:]
    operands = [
        x,
        b.transpose(weights, [3, 0, 1, 2]) if count == 2 else weights,
        b.constant([0] * filters, x.dtype)
        if isinstance(filters, int)
        else b.full([filters], 0, x.dtype),
    ]
    y = b.op(
        f"CONV_{count}D",
        operands,
        [b.product(batch), *places, filters],
        padding=padding,
        **{f"stride{axis}": step for axis, step in zip(axes, steps, strict=True)},
        **{f"dilation{axis}Factor": rate for axis, rate in zip(axes, rates, strict=True)},
    )
    return y.reshape(*batch, *y.sizes[1:])


def _blocks(d: Draw, name: str) -> Arguments:
    """Sizes that the blocks divide, once they are padded."""
    block = d.between(1, 3, d.between(1, 4))
    margins = d.between(0, 1, (len(block), 2))
    counts, rest = d.between(3, 4, len(block)), d.between(1, 3, d.between(0, 1))
    if name == "crops":
        shape = [d.between(1, 2) * d.np.prod(block), *counts]
    else:
        sides = (n * size - sum(pair) for n, size, pair in zip(counts, block, margins, strict=True))
        shape = [d.between(1, 2), *sides]
    return {"input": d.values([*shape, *rest]), "block_shape": block, name: margins}


def _block_and_margins(x: Term, block: Term, margins: Term) -> list[tuple[int, Size, Size]]:
    """For each axis after the batch that has blocks."""
    sizes = block.integers("block_shape")
    if margins.shape != (len(sizes), 2) or len(sizes) >= x.rank or min(sizes, default=1) < 1:
        raise CannotLower("its blocks do not fit its input and its margins")
    flat = margins.to("int32").reshape(2 * len(sizes))
    ends: Sequence[Size] = (
        [flat.take(k) for k in range(2 * len(sizes))]
        if margins.value is None
        else margins.integers("margins")
    )
    return list(zip(sizes, ends[::2], ends[1::2], strict=True))


_blockwise = partial(
    composite, whole=False, types={"T": dt.FLOATS}, ranks={"input": (2, 6), "block_shape": 1}
)


@_blockwise(
    "SpaceToBatchND",
    "moves blocks of pixels into the batch, along any number of axes",
    draw=lambda d: _blocks(d, "paddings"),
)
def space_to_batch(x: Term, block: Term, paddings: Term) -> Term:
    """One axis at a time, so no tensor has more axes than the builtins take."""
    sizes = list(x.sizes)
    for axis, (size, before, after) in reversed(
        [*enumerate(_block_and_margins(x, block, paddings), 1)]
    ):
        outer, inner = b.product(sizes[:axis]), b.product(sizes[axis + 1 :])
        length = sizes[axis] + before + after
        fits = b.all_of([b.minimum(before, after) >= 0, b.equal(length % size, 0)])
        x = b.checked(x, fits, "a padding is negative, or its blocks do not divide a padded size")
        x = b.pad(x.reshape(outer, sizes[axis], inner), [(0, 0), (before, after), (0, 0)])
        sizes[0], sizes[axis] = sizes[0] * size, length // size
        x = b.transpose(x.reshape(outer * sizes[axis], size, inner), [1, 0, 2])
    return x.reshape(*sizes)


@_blockwise("BatchToSpaceND", "the inverse of that", draw=lambda d: _blocks(d, "crops"))
def batch_to_space(x: Term, block: Term, crops: Term) -> Term:
    sizes = list(x.sizes)
    for axis, (size, before, after) in enumerate(_block_and_margins(x, block, crops), 1):
        length = sizes[axis] * size
        fits = [
            b.minimum(before, after) >= 0,
            length >= before + after,
            b.equal(sizes[0] % size, 0),
        ]
        x = b.checked(
            x, b.all_of(fits), "a crop is out of range, or its blocks do not divide its batch"
        )
        sizes[0] = sizes[0] // size
        outer, inner = b.product(sizes[:axis]), b.product(sizes[axis + 1 :])
        x = b.transpose(x.reshape(size, outer * sizes[axis], inner), [1, 0, 2])
        sizes[axis] = length - before - after
        kept = [outer, sizes[axis], inner]
        x = b.op(
            "SLICE",
            [x.reshape(outer, length, inner), b.vector([0, before, 0]), b.vector(kept)],
            kept,
        )
    return x.reshape(*sizes)
