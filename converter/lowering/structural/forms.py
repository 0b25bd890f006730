"""Single ops, written out in builtins."""

from __future__ import annotations

from collections.abc import Callable

from ....model_file import schema
from .builder import Builder, CannotLower, Size, Term

_LONGEST_CUMPROD = 1024


def _size(b: Builder) -> Term:
    return b.term(b.product(b.inputs[0].sizes), "int32").to(b.old.outputs[0].dtype)


def _roll(b: Builder) -> Term:
    x = b.inputs[0]
    sizes, axes = x.sizes, b.known(2, "axis")
    shifts = b.inputs[1].reshape(len(axes))
    for position, given in enumerate(axes):
        axis = _axis(given, x)
        period = b.term(b.at_least(sizes[axis], 1), "int32")
        shift = (shifts.take(position) % period.to(shifts.tensor.dtype)).to("int32")
        x = x.take((b.range(sizes[axis]) - shift) % period, axis)
    return x


def _axis(given: int, x: Term) -> int:
    if not -len(x.shape) <= given < len(x.shape):
        raise CannotLower(f"axis {given} is out of range for rank {len(x.shape)}")
    return given % len(x.shape)


def _cumprod(b: Builder) -> Term:
    """One MUL per step. A tree of products is shorter, but overflows where the true ones do not."""
    x, attributes = b.inputs[0], b.old.attributes
    axis = _axis(b.known(1, "axis")[0], x)
    if not 0 < x.shape[axis] <= _LONGEST_CUMPROD:
        raise CannotLower(f"its axis must have a fixed length of at most {_LONGEST_CUMPROD}")
    # This fails after a resize of the axis, which the steps could not follow.
    length = x.shape[axis]
    x = x.reshape(*x.sizes[:axis], length, *x.sizes[axis + 1 :])
    direction = -1 if attributes.get("reverse") else 1
    order = range(length)[::direction]
    products = []
    if attributes.get("exclusive"):
        products = [b.full([*x.sizes[:axis], 1, *x.sizes[axis + 1 :]], 1, x.tensor.dtype)]
        order = order[:-1]
    for index in order:
        factor = x.take(b.term([index], "int32"), axis)
        products.append(products[-1] * factor if products else factor)
    return b.join(products[::direction], axis)


def _pool3d(b: Builder, builtin: str) -> Term:
    """Pools each plane, and then along the depth. A mean splits so too, with padding left out."""
    attributes = b.old.attributes
    window, strides = attributes["ksize"], attributes["strides"]
    if attributes.get("data_format", "NDHWC") != "NDHWC":
        raise CannotLower("its channels are not last")
    if {window[0], window[4], strides[0], strides[4]} != {1}:
        raise CannotLower("it pools over the batch or the channels")
    batch, depth, height, width, channels = b.inputs[0].sizes

    def pool(x: Term, size: list[int], steps: list[int]) -> Term:
        options = schema.Pool2DOptionsT()
        options.padding = getattr(schema.Padding, attributes["padding"])
        options.filterHeight, options.filterWidth = size
        options.strideH, options.strideW = steps
        return b.add(builtin, [x], [-1] * 4, options)

    planes = b.inputs[0].reshape(batch * depth, height, width, channels)
    planes = pool(planes, window[2:4], strides[2:4])
    _, down, across, _ = planes.sizes
    stacks = planes.reshape(batch, depth, down * across, channels)
    stacks = pool(stacks, [window[1], 1], [strides[1], 1])
    return stacks.reshape(batch, stacks.sizes[1], down, across, channels)


def _patches(b: Builder) -> Term:
    """One GATHER of pixels, from the padded image."""
    x, attributes = b.inputs[0], b.old.attributes
    window, strides, rates = (attributes[name] for name in ("ksizes", "strides", "rates"))
    reaches = [(size - 1) * rate for size, rate in zip(window, rates, strict=True)]
    pads = attributes["padding"] == "SAME"
    counts: list[Size] = []
    places = []
    for axis in (1, 2):
        length, reach, stride = x.sizes[axis], reaches[axis], strides[axis]
        if pads or not reach:
            starts = b.range(length, step=stride)
        else:
            bounds = [b.term([each], "int32") for each in (0, -reach, stride)]
            options = schema.StridedSliceOptionsT()
            starts = b.add("STRIDED_SLICE", [b.range(length), *bounds], [-1], options)
        count = starts.sizes[0]
        if pads:
            # The image gets the most padding that any length needs, and the windows skip the rest.
            needed = b.at_least((count - 1) * stride + (reach + 1) - length, 0)
            starts += reach // 2 - needed // 2
        taps = b.term([tap * rates[axis] for tap in range(window[axis])], "int32")
        places.append(starts.reshape(count, 1) + taps)
        counts.append(count)
    if pads:
        amounts = b.term([[each // 2, each - each // 2] for each in reaches], "int32")
        x = b.add("PAD", [x, amounts], [-1] * 4)
    batch, *padded, channels = x.sizes
    rows = places[0].reshape(counts[0], 1, window[1], 1)
    columns = places[1].reshape(1, counts[1], 1, window[2])
    pixels = x.reshape(batch, padded[0] * padded[1], channels).take(rows * padded[1] + columns, 1)
    return pixels.reshape(batch, *counts, window[1] * window[2] * channels)


def _crop_and_resize(b: Builder) -> Term:
    image, boxes, sources, _ = b.inputs
    attributes = b.old.attributes
    batch, height, width, channels = image.sizes
    count, crop = boxes.sizes[0], b.known(3, "crop_size")

    def coordinates(axis: int, *shape: Size) -> tuple[Term, Term]:
        """Where the samples lie, rounded as TensorFlow does, and whether that is in the image."""
        start, end = (boxes.take(side, 1).reshape(count, 1) for side in (axis, axis + 2))
        last = b.term(image.sizes[1 + axis] - 1, "int32").to("float32")
        if crop[axis] > 1:
            steps = b.term(list(range(crop[axis])), "float32")
            at = start * last + steps * ((end - start) * last / (crop[axis] - 1))
        else:
            at = 0.5 * (start + end) * last
        at = at.reshape(count, *shape)
        is_inside = (at >= 0) & (at <= last)
        return b.elementwise("SELECT_V2", is_inside, at, 0), is_inside

    (y, y_inside), (x, x_inside) = coordinates(0, crop[0], 1), coordinates(1, 1, crop[1])
    pixels = image.to("float32").reshape(batch * height * width, channels)
    first_rows = sources.reshape(count, 1, 1) * height

    def sample(row: Term, column: Term) -> Term:
        return pixels.take((first_rows + row.to("int32")) * width + column.to("int32"))

    def blend(low: Term, high: Term, fraction: Term) -> Term:
        return low + (high - low) * fraction.reshape(*fraction.sizes, 1)

    top, left = b.elementwise("FLOOR", y), b.elementwise("FLOOR", x)
    if attributes.get("method") == "nearest":
        values = sample(
            top + (y - top >= 0.5).to("float32"), left + (x - left >= 0.5).to("float32")
        )
    else:
        bottom, right = b.elementwise("CEIL", y), b.elementwise("CEIL", x)
        upper, lower = (blend(sample(r, left), sample(r, right), x - left) for r in (top, bottom))
        values = blend(upper, lower, y - top)
    is_inside = (y_inside & x_inside).reshape(count, *crop, 1)
    return b.elementwise("SELECT_V2", is_inside, values, attributes.get("extrapolation_value", 0))


FORMS: dict[str, Callable[[Builder], Term]] = {
    "Size": _size,
    "Roll": _roll,
    "Cumprod": _cumprod,
    "MaxPool3D": lambda b: _pool3d(b, "MAX_POOL_2D"),
    "AvgPool3D": lambda b: _pool3d(b, "AVERAGE_POOL_2D"),
    "ExtractImagePatches": _patches,
    "CropAndResize": _crop_and_resize,
}
