"""The gradients of pools, and of other maxima under a window."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ...language import builder as b
from ...language import dtypes as dt
from ...language.builder import Term
from ..composite import composite
from ..drawing import Arguments, Draw
from ..native import native
from ..pools import dilation_call, pool_call, pooled, unfit_window

_FLOATS = {"T": dt.FLOATS}
_spreader = partial(native, source="gradients/pools.cc", per_isa=True, needs=("cast",), roundings=8)


def _pooled_shape(shape: Any, call: Arguments, padding: str) -> list[int]:
    pads = call.get("explicit_paddings") or [0] * 2 * len(shape)
    axes = zip(shape, call["ksize"], call["strides"], pads[::2], pads[1::2], strict=True)
    return [
        (size + before + after - (1 if padding == "SAME" else window)) // stride + 1
        for size, window, stride, before, after in axes
    ]


def _pulled_back(tf: Any, forward: Callable[[Any], Any], x: Any, dy: Any, *ys: Any) -> Any:
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = forward(x)
    if any(each.shape != y.shape for each in (dy, *ys)):
        raise ValueError("an operand does not have the shape of the pool's result")
    return tape.gradient(y, x, tf.cast(dy, y.dtype))


def _of_maxima(name: str, tf: Any, x: Any, y: Any, dy: Any, **attributes: Any) -> Any:
    """Through the pool, whose reference also takes the channels first."""
    return _pulled_back(tf, partial(pooled, name, tf, **attributes), x, dy, y)


def _of_means(name: str, tf: Any, shape: Any, dy: Any, **attributes: Any) -> Any:
    if shape.ndim != 1:
        raise ValueError("a shape is a vector")
    return _pulled_back(tf, partial(pooled, name, tf, **attributes), tf.zeros(shape, dy.dtype), dy)


def _operands(name: str, d: Draw, x: Any, call: Arguments) -> Arguments:
    dy = d.values(_pooled_shape(x.shape, call, d["padding"]), around=2)
    if name.startswith("Avg"):
        return call | {"orig_input_shape": x.shape, "grad": dy}
    # The largest are found again in the input, so only the shape of the pool's result counts.
    return call | {"orig_input": x, "orig_output": dy, "grad": dy}


def _pool_gradient(name: str, summary: str, axes: int, **facts: Any) -> None:
    is_mean = name.startswith("Avg")
    ranks = (
        {"orig_input_shape": 1}
        if is_mean
        else dict.fromkeys(("orig_input", "orig_output"), axes + 2)
    )

    def timed(d: Draw, n: int) -> Arguments:
        window = [1, *[2] * axes, 1]
        x = d.values([n // 1000, *[4 if axes == 3 else 8] * axes, 16])
        return _operands(name, d, x, {"ksize": window, "strides": window})

    @_spreader(
        f"{name}Grad",
        summary,
        name=f"{name[:3].lower()}_pool{'_3d' * (axes == 3)}_grad",
        ranks=ranks | {"grad": axes + 2},
        limits=dict.fromkeys(("ksize", "strides"), (axes + 2, axes + 2)),
        objection=unfit_window,
        reference=partial(_of_means if is_mean else _of_maxima, name),
        timed=timed,
        **facts,
    )
    def draw(d: Draw) -> Arguments:
        if "TInput" in d.types:
            d.types["TInput"] = d["T"]
        x, call = pool_call(d, axes)
        return _operands(name, d, (4 * x).round() if d.flag() else x, call)  # Rounding makes ties.


def _overhangs(call: Arguments) -> str | None:
    sides = zip(call["orig_input_shape"].ravel(), call["ksize"], strict=False)
    is_such = call["padding"] == "SAME" and any(size < window for size, window in sides)
    return "TensorFlow miscounts a window that is larger than the image" if is_such else None


_pool_gradient("MaxPool", "gives each window's gradient to its first largest", 2, types=_FLOATS)
_pool_gradient("MaxPool3D", "gives each window's gradient to its largest", 3)
_pool_gradient("AvgPool", "shares each window's gradient among its pixels", 2, differs=_overhangs)
_pool_gradient("AvgPool3D", "the same, in three dimensions", 3)


def _with_window_as_inputs(d: Draw) -> Arguments:
    d.attributes["data_format"] = d.attributes.get("data_format", "NHWC")
    return _operands("MaxPool", d, *pool_call(d, 2))


@composite(
    "MaxPoolGradV2",
    "MaxPoolGrad, with the window as inputs",
    draw=_with_window_as_inputs,
    types=_FLOATS,
    ranks={"orig_input": 4, "orig_output": 4, "grad": 4, "ksize": 1, "strides": 1},
    choices={"data_format": ("NHWC",)},
    roundings=8,
)
def max_pool_grad_v2(
    x: Term, y: Term, dy: Term, ksize: Term, strides: Term, *, padding: str
) -> Term:
    window = {"ksize": ksize.integers("ksize"), "strides": strides.integers("strides")}
    return b.op("MaxPoolGrad", [x, y, dy], x.shape, **window, padding=padding)


def _second_order(d: Draw) -> Arguments:
    x, call = pool_call(d, 2)
    tops = d.np.zeros(_pooled_shape(x.shape, call, d["padding"]))
    return call | {"orig_input": x, "orig_output": tops, "grad": d.values(x.shape)}


def _at_maxima(tf: Any, x: Any, y: Any, values: Any, **attributes: Any) -> Any:
    """The draws leave the pool's result at zero."""
    tops = pooled("MaxPool", tf, x, **attributes)
    if (tops.shape, x.shape) != (y.shape, values.shape):
        raise ValueError("an operand has another shape")
    return tf.raw_ops.MaxPoolGradGrad(orig_input=x, orig_output=tops, grad=values, **attributes)


@composite(
    "MaxPoolGradGrad",
    "the gradient of MaxPoolGrad: the value at each window's first largest",
    draw=_second_order,
    types=_FLOATS,
    ranks=dict.fromkeys(("orig_input", "orig_output", "grad"), 4),
    choices={"data_format": ("NHWC",)},
    reference=_at_maxima,
)
def max_pool_grad_grad(
    x: Term, y: Term, values: Term, *, ksize: list[int], strides: list[int], padding: str
) -> Term:
    window = {"ksize": ksize, "strides": strides, "padding": padding}
    kinds = [(dtype, [-1] * 4) for dtype in (x.dtype, "int64")]
    _, places = b.ops("MaxPoolWithArgmax", [x], kinds, **window, include_batch_in_index=True)
    fit = b.all_of([b.have_one_shape(x, values), b.have_one_shape(y, places)])
    flat = b.checked(values, fit, "its operands' shapes do not fit each other").reshape(-1)
    return flat.take(places)


def _with_places(d: Draw) -> Arguments:
    shape = [d.between(1, 3), *d.between(1, 4, 3)]
    size = d.np.prod(shape[1:])
    starts = size * d.np.arange(shape[0]).reshape(-1, 1, 1, 1) * d["include_batch_in_index"]
    return {
        "input": d.values(shape),
        "grad": d.values(shape, around=2),
        "argmax": starts + d.integers(0, size - 1, shape),
        "ksize": [1, *d.between(1, 3, 2), 1] if d["padding"] == "SAME" else [1] * 4,
        "strides": [1, 2 if shape[1] == 1 else 1, 1, 1],
    }


def _is_outside_its_image(call: Arguments) -> str | None:
    places, x = call["argmax"], call["input"]
    is_far = places.size and not 0 <= places.min() <= places.max() < x.size
    return "TensorFlow passes over places that no pool gave" if is_far else None


@composite(
    "MaxPoolGradWithArgmax",
    "adds each window's gradient at the given place",
    draw=_with_places,
    differs=_is_outside_its_image,
    types={"T": dt.FLOATS, "Targmax": (dt.int64,)},
    ranks={"input": 4, "grad": 4, "argmax": 4},
    roundings=8,
)
def max_pool_grad_with_argmax(
    x: Term, dy: Term, argmax: Term, *, include_batch_in_index: bool
) -> Term:
    fit = b.all_of([b.have_one_shape(dy, argmax), b.same_sizes(dy.sizes[::3], x.sizes[::3])])
    places = b.checked(argmax, fit, "its operands' shapes do not fit each other").to("int32")
    if not include_batch_in_index:
        starts = b.arange(x.sizes[0]) * b.product(x.sizes[1:])
        places += starts.reshape(x.sizes[0], 1, 1, 1)
    size = b.term(b.product(x.sizes), "int32")
    places = b.checked(places, places >= 0, "")
    return b.op("UnsortedSegmentSum", [dy, places, size], [-1]).reshape_like(x)


def _cells(d: Draw, shape: list[int]) -> Arguments:
    rows, columns = (
        d.np.linspace(0, n, n * 2 // 3 + 1).round().astype(int).tolist() for n in shape[1:3]
    )
    return {
        "out_backprop": d.values([shape[0], len(rows) - 1, len(columns) - 1, shape[3]], around=2),
        "row_pooling_sequence": rows,
        "col_pooling_sequence": columns,
    }


def _of_largest_in_cells(d: Draw, shape: list[int]) -> Arguments:
    call, x = _cells(d, shape), d.values(shape).astype("float32")
    y = x
    for axis, edges in enumerate([call["row_pooling_sequence"], call["col_pooling_sequence"]], 1):
        ends = (min(end + d["overlapping"], shape[axis]) for end in edges[1:])
        cells = (y.take(range(*each), axis) for each in zip(edges, ends, strict=False))
        y = d.np.stack([each.max(axis) for each in cells], axis)
    return call | {"orig_input": x, "orig_output": y}


def _of_means_of_cells(d: Draw, shape: list[int]) -> Arguments:
    return _cells(d, shape) | {"orig_input_tensor_shape": shape}


def _on_a_grid(
    name: str, summary: str, call: Callable[[Draw, list[int]], Arguments], ranks: dict[str, int]
) -> None:
    edges = {"row_pooling_sequence": 1, "col_pooling_sequence": 1}

    @_spreader(
        name,
        summary,
        types={"T": (dt.float32, dt.float64)},
        ranks=ranks | edges | {"out_backprop": 4},
        reference=partial(_of_largest if "Max" in name else _of_mean, name),
        timed=lambda d, n: call(d, [n // 1000, 8, 8, 16]),
    )
    def draw(d: Draw) -> Arguments:
        return call(d, [d.between(1, 2), *d.between(3, 9, 2), d.one_of(1, 3, 8, 20)])


def _of_largest(
    name: str, tf: Any, x: Any, y: Any, dy: Any, rows: Any, columns: Any, **options: Any
) -> Any:
    return _on_a_sound_grid(name, tf, x, y, dy, rows, columns, **options)


def _of_mean(
    name: str, tf: Any, shape: Any, dy: Any, rows: Any, columns: Any, **options: Any
) -> Any:
    return _on_a_sound_grid(name, tf, shape, dy, rows, columns, **options)


def _on_a_sound_grid(name: str, tf: Any, *operands: Any, overlapping: bool) -> Any:
    """TensorFlow's kernels abort, or read past the end, on edges that no pool gave."""
    first, *_, dy, rows, columns = (each.numpy() for each in operands)
    shape = first.shape if "Max" in name else first.ravel().tolist()
    ranks = ("Max" in name or first.ndim == 1, len(shape), dy.ndim, rows.ndim, columns.ndim)
    if ranks != (True, 4, 4, 1, 1) or any(x.shape != dy.shape for x in operands[1:-2]):
        raise ValueError("an operand has another shape")
    if dy.shape != (shape[0], len(rows) - 1, len(columns) - 1, shape[3]):
        raise ValueError("the gradient does not have one value for each cell")
    for edges, size in ((rows, shape[1]), (columns, shape[2])):
        if edges[0] or edges[-1] != size or (edges[1:] <= edges[:-1]).any():
            raise ValueError("the edges do not divide the image")
    function = getattr(tf.raw_ops, name)
    return function.__wrapped__(*operands, overlapping=overlapping)


_on_a_grid(
    "FractionalMaxPoolGrad",
    "gives each cell's gradient to its first largest",
    _of_largest_in_cells,
    {"orig_input": 4, "orig_output": 4},
)
_on_a_grid(
    "FractionalAvgPoolGrad",
    "shares each cell's gradient among its pixels",
    _of_means_of_cells,
    {"orig_input_tensor_shape": 1},
)


def _with_gradient(d: Draw, call: Arguments) -> Arguments:
    sides = zip(call["filter"].shape[:2], call["rates"][1:3], strict=True)
    window = {"ksize": [1, *((size - 1) * rate + 1 for size, rate in sides), 1]}
    shape = _pooled_shape(call["input"].shape, call | window, d["padding"])
    # On quarters, the sums are exact in every type, so the same pixel wins.
    exact = {name: (4 * call[name]).round() / 4 for name in ("input", "filter")}
    return call | exact | {"out_backprop": d.values(shape, around=2)}


_dilation = partial(
    native,
    source="gradients/dilations.cc",
    needs=("cast",),
    types=_FLOATS,
    ranks={"input": 4, "filter": 3, "out_backprop": 4},
    limits=dict.fromkeys(("rates", "strides"), (4, 4)),
    objection=unfit_window,
    roundings=16,
    timed=lambda d, n: _with_gradient(
        d,
        {
            "input": d.values([n // 1000, 8, 8, 16]),
            "filter": d.values([3, 3, 16]),
            **dict.fromkeys(("strides", "rates"), (1,) * 4),
        },
    ),
)


@_dilation("Dilation2DBackpropInput", "gives each window's gradient to the pixel that won")
@_dilation("Dilation2DBackpropFilter", "gives each window's gradient to the weight that won")
def _dilated(d: Draw) -> Arguments:
    return _with_gradient(d, dilation_call(d))
