"""The native convolutions, for the nodes that no builtin takes, and their gradients."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ..language import dtypes as dt
from .drawing import Arguments, Draw
from .native import Drawer, native
from .nodes import Node
from .pools import unfit_window

_PARTS = ("input", "filter", "out_backprop")


def _call(d: Draw, wanted: str, shapes: list[list[int]], **attributes: Any) -> Arguments:
    """`shapes` are those of the three parts, of which one is `wanted`."""
    parts = dict(zip(_PARTS, shapes, strict=True))
    sizes = parts.pop(wanted)
    given = {} if wanted == "out_backprop" else {f"{wanted}_sizes": sizes}
    return {name: d.values(shape) for name, shape in parts.items()} | given | attributes


def _drawn(axes: int, wanted: str, is_depthwise: bool, d: Draw) -> Arguments:
    window, strides, rates = d.between(1, 3, axes), d.between(1, 3, axes), d.between(1, 2, axes)
    if is_depthwise:
        groups, depth, filters = 1, d.one_of(1, 3, 5, 20, 70), d.one_of(1, 1, 3)
    else:
        groups, depth = d.one_of(1, 1, 2, 3), d.one_of(1, 2, 5, 19)
        filters = groups * d.one_of(1, 2, 7, 35)
    pads = d.between(0, 2, (axes, 2)) if d["padding"] == "EXPLICIT" else [[0, 0]] * axes
    reaches = [(size - 1) * rate + 1 for size, rate in zip(window, rates, strict=True)]
    sides = [reach + d.between(0, 4) for reach in reaches]
    sides[-1] += d.one_of(0, 0, 40)
    places = [
        (side + sum(pair) - (1 if d["padding"] == "SAME" else reach)) // stride + 1
        for side, pair, reach, stride in zip(sides, pads, reaches, strides, strict=True)
    ]
    batch = d.between(1, 2)
    shapes = [
        [batch, *sides, groups * depth],
        [*window, depth, filters],
        [batch, *places, filters * (depth if is_depthwise else 1)],
    ]
    call = _call(d, wanted, shapes, strides=[1, *strides, 1], dilations=[1, *rates, 1])
    if d["padding"] == "EXPLICIT":
        call["explicit_paddings"] = [0, 0, *pads[0], *pads[1], 0, 0]
    return call


def _timed(axes: int, wanted: str, is_depthwise: bool, d: Draw, n: int) -> list[Arguments]:
    """A first layer, an inner one, and one with a stride."""

    def call(channels: int, filters: int, stride: int) -> Arguments:
        side = max(round((n / filters) ** (1 / axes)), 2)
        shapes = [
            [1, *[side * stride] * axes, channels],
            [*[3] * axes, channels, 1 if is_depthwise else filters],
            [1, *[side] * axes, channels if is_depthwise else filters],
        ]
        return _call(d, wanted, shapes, strides=[1, *[stride] * axes, 1], padding="SAME")

    return [call(3, 16, 1), call(64, 64, 1), call(32, 32, 2)]


def _plainly(tf: Any, x: Any, w: Any, is_depthwise: bool, **attributes: Any) -> Any:
    """Without groups, dilations or strides, which not all of TensorFlow's kernels take."""
    axes = x.ndim - 2
    strides, rates = attributes["strides"], attributes.get("dilations", [1] * x.ndim)
    for axis, rate in enumerate(rates[1:-1]):
        spread = tf.eye((w.shape[axis] - 1) * rate + 1, dtype=w.dtype)[::rate]
        w = tf.experimental.numpy.moveaxis(tf.tensordot(w, spread, [[axis], [0]]), -1, axis)
    pads = attributes.get("explicit_paddings") or [0] * 2 * x.ndim
    for axis in range(1, axes + 1) if attributes["padding"] == "SAME" else ():
        total = max(w.shape[axis - 1] - 1 - (x.shape[axis] - 1) % strides[axis], 0)
        pads[2 * axis : 2 * axis + 2] = total // 2, total - total // 2
    x = tf.pad(x, tf.reshape(pads, [-1, 2]))
    options = {"strides": [1] * x.ndim, "padding": "VALID"}
    if is_depthwise:
        y = tf.raw_ops.DepthwiseConv2dNative(input=x, filter=w, **options)
    else:
        groups, op = max(x.shape[-1] // w.shape[-2], 1), getattr(tf.raw_ops, f"Conv{axes}D")
        pairs = zip(tf.split(x, groups, -1), tf.split(w, groups, -1), strict=True)
        y = tf.concat([op(input=a, filter=b, **options) for a, b in pairs], -1)
    return y[tuple(slice(None, None, stride) for stride in strides)]


def _reference(name: str, axes: int, wanted: str) -> Callable[..., Any]:
    """TensorFlow's own kernel where that is right, so that the timed calls are its too."""
    is_depthwise = name.startswith("Depthwise")
    names = [f"{part}_sizes" if part == wanted else part for part in _PARTS]

    def reference(tf: Any, x: Any, w: Any, y: Any = None, **attributes: Any) -> Any:
        given = {key: each for key, each in zip(names, (x, w, y), strict=True) if each is not None}
        shapes = [
            tf.get_static_value(each).tolist() if part == wanted else list(each.shape)
            for part, each in zip(_PARTS, (x, w), strict=False)
        ]
        if not all(isinstance(each, list) and len(each) == axes + 2 for each in shapes):
            raise ValueError("the input or the filter has another rank")
        is_dilated = max(attributes.get("dilations", [1])) > 1
        is_uneven = is_depthwise and len({*attributes["strides"][1:-1]}) > 1
        # In three dimensions, TensorFlow shifts SAME windows that leave much of the input over.
        steps = zip(attributes["strides"][1:], shapes[1][:axes], strict=False)
        is_sparse = axes == 3 and any(stride > size + 1 for stride, size in steps)
        if not (is_dilated or is_uneven or is_sparse or shapes[0][-1] != shapes[1][-2]):
            return getattr(tf.raw_ops, name)(**given, **attributes)
        if 0 in shapes[1][:-1] or min(min(each) for each in shapes) < 0:
            raise ValueError("the filter is empty, or a size is negative")
        if y is None:
            return _plainly(tf, x, w, is_depthwise, **attributes)
        parts, place = [x, w], _PARTS.index(wanted)
        parts[place] = tf.zeros(parts[place], y.dtype)
        with tf.GradientTape() as tape:
            tape.watch(parts[place])
            result = _plainly(tf, parts[0], parts[1], is_depthwise, **attributes)
        if result.shape != y.shape:
            raise ValueError("out_backprop has another shape than the result")
        return tape.gradient(result, parts[place], y)

    return reference


def _convolution(name: str, summary: str, axes: int, wanted: str, **facts: Any) -> Drawer:
    kind = (axes, wanted, name.startswith("Depthwise"))

    def draw(d: Draw) -> Arguments:
        return _drawn(*kind, d)

    ranks = dict.fromkeys(_PARTS, axes + 2)
    del ranks[wanted]
    return native(
        name,
        summary,
        source="nn/convolutions.cc",
        per_isa=True,
        needs=("cast",),
        types={"T": dt.FLOATS},
        ranks=ranks | ({} if wanted == "out_backprop" else {f"{wanted}_sizes": 1}),
        choices={"data_format": ("NHWC" if axes == 2 else "NDHWC",)},
        limits=dict.fromkeys(("strides", "dilations"), (axes + 2, axes + 2)),
        objection=unfit_window,
        reference=_reference(name, axes, wanted),
        roundings=32,
        timed=partial(_timed, *kind),
        **facts,
    )(draw)


def _may_have_groups(node: Node) -> bool:
    """CONV_3D has none, and cannot be prepared while the channels are unknown."""
    x, weights = (each.shape or (-1, -1) for each in node.inputs)
    return x[-1] != weights[-2]


def _has_open_channels(node: Node) -> bool:
    """Likewise for the transposed builtins. Their groups show only in the result."""
    _, weights, y = (each.shape or (-1, -1) for each in node.inputs)
    channels = (node.outputs[0].shape or (-1,))[-1]
    return y[-1] != weights[-1] or channels not in (-1, weights[-2])


_convolution("Conv2D", "a convolution of images", 2, "out_backprop")
_convolution("Conv2DBackpropInput", "the transpose of that", 2, "input", whole=_has_open_channels)
_convolution("Conv2DBackpropFilter", "the gradient of its filter", 2, "filter")
_convolution("Conv3D", "a convolution of volumes", 3, "out_backprop", whole=_may_have_groups)
_convolution("Conv3DBackpropInputV2", "the transpose of that", 3, "input", whole=_has_open_channels)
_convolution("Conv3DBackpropFilterV2", "the gradient of its filter", 3, "filter")
_convolution("DepthwiseConv2dNative", "a convolution of each channel alone", 2, "out_backprop")
_convolution("DepthwiseConv2dNativeBackpropInput", "the transpose of that", 2, "input")
_convolution("DepthwiseConv2dNativeBackpropFilter", "the gradient of its filter", 2, "filter")
