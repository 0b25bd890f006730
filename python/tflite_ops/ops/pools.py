"""The native pools, and other maxima under a window."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ..language import dtypes as dt
from .drawing import Arguments, Draw
from .native import Drawer, native
from .random.drawing import seed_attributes
from .random.variates import UNIFORM


def unfit_window(given: Mapping[str, Any]) -> str | None:
    """The `objection` of an op with sliding windows, which `Sliding` has in C++."""
    is_first = given.get("data_format", "").startswith("NC")
    for name in ("strides", "ksize", "dilations", "rates"):
        sizes = list(given.get(name, [1, 1]))
        if min(sizes) < 1 or {sizes[0], sizes[1 if is_first else -1]} != {1}:
            return f"not with {name}={sizes}; use 1 or more, and 1 for the batch and the channels"
    pads = list(given.get("explicit_paddings", ()))
    outer = pads[:2] + (pads[2:4] if is_first else pads[-2:])
    if len(pads) != 8 * (given["padding"] == "EXPLICIT") or min(pads, default=0) < 0 or any(outer):
        return f"not with explicit_paddings={pads}"
    if "ksize" in given and any(pad >= given["ksize"][k // 2] for k, pad in enumerate(pads)):
        return "not with a padding that is as large as the window"
    return None


def _channels(d: Draw) -> int:
    return d.one_of(1, 2, 3, 5, 8, 20)


def _mean_by_convolution(tf: Any, x: Any, ksize: list[int], **attributes: Any) -> Any:
    """For float64, in which TensorFlow has no kernel."""
    if not x.shape.num_elements():
        return tf.raw_ops.AvgPool3D(input=tf.cast(x, tf.float32), ksize=ksize, **attributes)
    ones = tf.eye(x.shape[-1], batch_shape=ksize[1:4], dtype=x.dtype)
    return tf.nn.conv3d(x, ones, **attributes) / tf.nn.conv3d(tf.ones_like(x), ones, **attributes)


def pooled(name: str, tf: Any, input: Any, data_format: str = "", **attributes: Any) -> Any:
    """TensorFlow's CPU kernels want the channels last."""
    if not data_format.startswith("NC"):
        if name == "AvgPool3D" and input.dtype == tf.float64 and input.ndim == 5:
            return _mean_by_convolution(tf, input, **attributes)
        return getattr(tf.raw_ops, name)(**{_input_of(name): input}, **attributes)
    rank = len(data_format)
    order = [0, *range(2, rank), 1]
    moved = {key: [attributes[key][axis] for axis in order] for key in ("ksize", "strides")}
    if pads := attributes.get("explicit_paddings"):
        moved["explicit_paddings"] = [pads[2 * axis + side] for axis in order for side in (0, 1)]
    result = pooled(name, tf, tf.transpose(input, order), "", **attributes | moved)
    return tf.transpose(result, [0, rank - 1, *range(1, rank - 1)])


def _timed_pool(name: str, axes: int, d: Draw, n: int) -> Arguments:
    shape = [n // 1000, *[4 if axes == 3 else 8] * axes, 16]
    window = [1, *[2] * axes, 1]
    return {_input_of(name): d.values(shape), "ksize": window, "strides": window}


def _input_of(name: str) -> str:
    return "value" if name == "AvgPool" else "input"


def pool_call(d: Draw, axes: int) -> tuple[Any, Arguments]:
    """An input, and the attributes of a window that fits it."""
    shape = [d.between(1, 2), *d.between(3, 9, axes), _channels(d)]
    window = [1, *d.between(1, 5 if d["padding"] == "SAME" else 3, axes), 1]
    # With a longer stride, TensorFlow's own kernels disagree. That has a test of its own.
    strides = [1, *(d.between(1, min(size + 1, 3)) for size in window[1:-1]), 1]
    order = [0, axes + 1, *range(1, axes + 1)] if "NC" in d["data_format"] else range(axes + 2)
    shape, window, strides = ([x[axis] for axis in order] for x in (shape, window, strides))
    values = d.values(shape, around=d.one_of(3, -3), spread=0.5)
    call = {"ksize": window, "strides": strides}
    if d["padding"] == "EXPLICIT":
        call["explicit_paddings"] = [x for size in window for x in d.between(0, size - 1, 2)]
    return values, call


def _pool(name: str, summary: str, axes: int, **facts: Any) -> None:
    @native(
        name,
        summary,
        source="nn/pools.cc",
        per_isa=True,
        needs=("cast",),
        ranks={_input_of(name): axes + 2},
        limits=dict.fromkeys(("ksize", "strides"), (axes + 2, axes + 2)),
        objection=unfit_window,
        reference=partial(pooled, name),
        timed=partial(_timed_pool, name, axes),
        **facts,
    )
    def draw(d: Draw) -> Arguments:
        values, call = pool_call(d, axes)
        return {_input_of(name): values, **call}


_pool(
    "MaxPool",
    "the largest under a window",
    2,
    types={"T": dt.FLOATS},
    choices={"data_format": ("NHWC", "NCHW")},
)
_pool("AvgPool", "the mean under a window", 2, roundings=16, is_relative=True)
_pool("MaxPool3D", "the largest under a window in three dimensions", 3)
_pool("AvgPool3D", "the mean under a window in three dimensions", 3, roundings=16, is_relative=True)


def _timed_images(d: Draw, n: int) -> list[Any]:
    """A photograph, and the features of a network."""
    sides = {channels: max(round((n / channels) ** 0.5), 3) for channels in (3, 64)}
    return [d.values([1, side, side, channels]) for channels, side in sides.items()]


def _maxima(name: str, summary: str, window: str, **facts: Any) -> Callable[[Drawer], Drawer]:
    limits = dict.fromkeys((window, "strides"), (4, 4))
    return native(
        name,
        summary,
        source="nn/maxima.cc",
        per_isa=True,
        needs=("cast",),
        limits=limits,
        objection=unfit_window,
        **facts,
    )


def _images(d: Draw, least_side: int) -> list[int]:
    return [d.between(1, 2), d.between(least_side, 9), d.one_of(least_side, 8, 41), _channels(d)]


@_maxima(
    "Dilation2D",
    "the largest sum of a pixel and a filter under a window",
    "rates",
    ranks={"input": 4, "filter": 3},
    timed=lambda d, n: [
        {"input": x, "filter": d.values([3, 3, x.shape[3]]), "strides": [1] * 4, "rates": [1] * 4}
        for x in _timed_images(d, n)
    ],
)
def dilation_call(d: Draw) -> Arguments:
    shape = _images(d, 5)
    weights = d.values([*d.between(1, 3, 2), shape[3]])
    return {
        "input": d.values(shape),
        "filter": weights // 4 if "int" in d["T"] else weights,
        "strides": [1, *d.between(1, 2, 2), 1],
        "rates": [1, *d.between(1, 2, 2), 1],
    }


@_maxima(
    "MaxPoolWithArgmax",
    "the largest under a window, and where it is",
    "ksize",
    types={"T": dt.FLOATS},
    ranks={"input": 4},
    timed=lambda d, n: [
        {"input": x, "ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1]} for x in _timed_images(d, n)
    ],
)
def _with_places(d: Draw) -> Arguments:
    return {
        "input": d.values(_images(d, 3)).round(d.one_of(0, 7)),  # Few digits make ties.
        "ksize": [1, *d.between(1, 3, 2), 1],
        "strides": [1, *d.between(1, 3, 2), 1],
    }


def _unfit_ratio(given: Mapping[str, Any]) -> str | None:
    ratio = list(given["pooling_ratio"])
    if not all(each >= 1 for each in ratio) or (ratio[0], ratio[3]) != (1, 1):
        return (
            f"not with pooling_ratio={ratio}; use 1 or more, and 1 for the batch and the channels"
        )
    if not given.get("deterministic") and (given.get("seed") or given.get("seed2")):
        return "not with a seed, unless it is deterministic"
    return None


def _whole_ratios(call: Arguments) -> Arguments:
    """Without a seed, only these have one right result."""
    ratios = [int(each) for each in call["pooling_ratio"]]
    value = call["value"].repeat(ratios[1], 1).repeat(ratios[2], 2)
    return {"value": value, "pooling_ratio": [*map(float, ratios)]}


def _is_left_to_chance(call: Arguments) -> str | None:
    pairs = zip(call["value"].shape, call["pooling_ratio"], strict=False)
    is_even = call["deterministic"] or not any(size % ratio for size, ratio in pairs)
    return None if is_even else "without a seed, each call has its own grid"


_fractional = partial(
    native,
    source="nn/fractional_pools.cc",
    routines=UNIFORM,
    is_random=True,
    needs=("cast",),
    types={"T": (dt.float32, dt.float64)},
    ranks={"value": 4},
    limits={"pooling_ratio": (4, 4)},
    objection=_unfit_ratio,
    differs=_is_left_to_chance,
    timed=lambda d, n: [
        {"value": x, "pooling_ratio": [1, 1.44, 1.44, 1], "deterministic": True, "seed": 1}
        for x in _timed_images(d, n)
    ],
)


@_fractional("FractionalMaxPool", "the largest in each cell of a random grid")
@_fractional("FractionalAvgPool", "the mean in each cell of a random grid", roundings=16)
def _grids(d: Draw) -> Arguments:
    ratios = [1.0, *(d.one_of(1.0, 1.25, 1.44, 2.0, 2.9) for _ in range(2)), 1.0]
    call = {"value": d.values(_images(d, 3), around=1), "pooling_ratio": ratios}
    if d["deterministic"]:
        return call | seed_attributes(d)
    d.attributes["pseudo_random"] = False
    return _whole_ratios(call)
