"""Native ops written out in builtins, for `builtins_only`."""

from __future__ import annotations

from ..language import builder as b
from ..language.builder import CannotLower, Size, Term
from .composite import builtin_form

_LONGEST_CUMPROD = 1024


@builtin_form("Size")
def _size(x: Term, *, out_type: str) -> Term:
    return b.term(b.product(x.sizes), "int32").to(out_type)


@builtin_form("Roll")
def _roll(x: Term, shifts: Term, given_axes: Term) -> Term:
    sizes, axes = x.sizes, given_axes.integers("axis")
    shifts = shifts.reshape(len(axes))
    for position, given in enumerate(axes):
        axis = x.axis(given)
        period = b.term(b.maximum(sizes[axis], 1), "int32")
        shift = (shifts.take(position) % period.to(shifts.dtype)).to("int32")
        x = x.take((b.arange(sizes[axis]) - shift) % period, axis)
    return x


@builtin_form("Cumprod")
def _cumprod(x: Term, given_axis: Term, *, exclusive: bool, reverse: bool) -> Term:
    """One MUL per step. A tree of products is shorter, but overflows where the true ones do not."""
    axis = x.axis(given_axis.integers("axis")[0])
    if not 0 < x.shape[axis] <= _LONGEST_CUMPROD:
        raise CannotLower(f"its axis must have a fixed length of at most {_LONGEST_CUMPROD}")
    # This fails after a resize of the axis, which the steps could not follow.
    length = x.shape[axis]
    x = x.reshape(*x.sizes[:axis], length, *x.sizes[axis + 1 :])
    direction = -1 if reverse else 1
    order = range(length)[::direction]
    products = []
    if exclusive:
        products = [b.full([*x.sizes[:axis], 1, *x.sizes[axis + 1 :]], 1, x.dtype)]
        order = order[:-1]
    for index in order:
        factor = x.take([index], axis)
        products.append(products[-1] * factor if products else factor)
    return b.concatenate(products[::direction], axis)


@builtin_form("MaxPool3D")
def _max_pool3d(
    x: Term, *, ksize: list[int], strides: list[int], padding: str, data_format: str
) -> Term:
    return _pool3d("MAX_POOL_2D", x, ksize, strides, padding, data_format)


@builtin_form("AvgPool3D")
def _average_pool3d(
    x: Term, *, ksize: list[int], strides: list[int], padding: str, data_format: str
) -> Term:
    return _pool3d("AVERAGE_POOL_2D", x, ksize, strides, padding, data_format)


def _pool3d(
    builtin: str, x: Term, window: list[int], strides: list[int], padding: str, data_format: str
) -> Term:
    """Pools each plane, and then along the depth. A mean splits so too, with padding left out."""
    if data_format != "NDHWC":
        raise CannotLower("its channels are not last")
    if {window[0], window[4], strides[0], strides[4]} != {1}:
        raise CannotLower("it pools over the batch or the channels")
    batch, depth, height, width, channels = x.sizes

    def pool(x: Term, size: list[int], steps: list[int]) -> Term:
        fields = zip(
            ("filterHeight", "filterWidth", "strideH", "strideW"), size + steps, strict=True
        )
        return b.op(builtin, [x], [-1] * 4, padding=padding, **dict(fields))

    planes = x.reshape(batch * depth, height, width, channels)
    planes = pool(planes, window[2:4], strides[2:4])
    _, down, across, _ = planes.sizes
    stacks = planes.reshape(batch, depth, down * across, channels)
    stacks = pool(stacks, [window[1], 1], [strides[1], 1])
    return stacks.reshape(batch, stacks.sizes[1], down, across, channels)


@builtin_form("ExtractImagePatches")
def _patches(
    x: Term, *, ksizes: list[int], strides: list[int], rates: list[int], padding: str
) -> Term:
    """One GATHER of pixels, from the padded image."""
    reaches = [(size - 1) * rate for size, rate in zip(ksizes, rates, strict=True)]
    pads = padding == "SAME"
    counts: list[Size] = []
    places = []
    for axis in (1, 2):
        length, reach, stride = x.sizes[axis], reaches[axis], strides[axis]
        if pads or not reach:
            starts = b.arange(length, step=stride)
        else:
            starts = b.arange(length)[0:-reach:stride]
        count = starts.sizes[0]
        if pads:
            # The image gets the most padding that any length needs, and the windows skip the rest.
            needed = b.maximum((count - 1) * stride + (reach + 1) - length, 0)
            starts += reach // 2 - needed // 2
        taps = b.term([tap * rates[axis] for tap in range(ksizes[axis])], "int32")
        places.append(starts.reshape(count, 1) + taps)
        counts.append(count)
    if pads:
        x = b.pad(x, [(each // 2, each - each // 2) for each in reaches])
    batch, *padded, channels = x.sizes
    rows = places[0].reshape(counts[0], 1, ksizes[1], 1)
    columns = places[1].reshape(1, counts[1], 1, ksizes[2])
    pixels = x.reshape(batch, padded[0] * padded[1], channels).take(rows * padded[1] + columns, 1)
    return pixels.reshape(batch, *counts, ksizes[1] * ksizes[2] * channels)


def _resized_axis(
    images: Term, size: Term, axis: int, align_corners: bool
) -> tuple[Size, Term, Term]:
    """The number of outputs, that of pixels, and the pixels from one output to the next."""
    count = size.take(axis - 1) if size.value is None else size.integers("size")[axis - 1]
    old, new = (b.term(each, "int32").to("float32") for each in (images.sizes[axis], count))
    step = old / new
    if align_corners:
        step = b.where((old > 1) & (new > 1), (old - 1) / b.maximum(new - 1, 1), step)
    return count, old, step


@builtin_form("ResizeNearestNeighbor")
def _resize_nearest(
    images: Term, size: Term, *, align_corners: bool, half_pixel_centers: bool
) -> Term:
    for axis in (1, 2):
        count, old, step = _resized_axis(images, size, axis, align_corners)
        at = b.arange(count).to("float32")
        at = (at + 0.5 if half_pixel_centers else at) * step
        below = b.elementwise("FLOOR", at)
        nearest = b.where(at - below >= 0.5, below + 1, below) if align_corners else below
        images = images.take(b.minimum(nearest, old - 1).to("int32"), axis)
    return images


@builtin_form("ResizeBilinear")
def _resize_bilinear(
    images: Term, size: Term, *, align_corners: bool, half_pixel_centers: bool
) -> Term:
    """Gathers before it casts, so that it reads no more of a frame than it needs."""

    def neighbours(axis: int) -> tuple[Term, Term, Term]:
        """The pixels before and after each output, and its share of the way between them."""
        count, old, step = _resized_axis(images, size, axis, align_corners)
        at = b.arange(count).to("float32")
        at = (at + 0.5) * step - 0.5 if half_pixel_centers else at * step
        below, above = b.elementwise("FLOOR", at), b.elementwise("CEIL", at)
        low, high = (b.minimum(b.maximum(x, 0), old - 1).to("int32") for x in (below, above))
        return low, high, (at - below).reshape(count, *[1] * (3 - axis))

    (top, bottom, down), (left, right, across) = neighbours(1), neighbours(2)

    def blended(rows: Term) -> Term:
        first, second = (rows.take(each, 2).to("float32") for each in (left, right))
        return first + (second - first) * across

    upper, lower = (blended(images.take(each, 1)) for each in (top, bottom))
    return upper + (lower - upper) * down


@builtin_form("AdjustContrastv2")
def _adjust_contrast(images: Term, factor: Term) -> Term:
    # One axis at a time, since a stock sum of a million terms is far off.
    means = b.reduce("MEAN", b.reduce("MEAN", images, [-3], keep_dims=True), [-2], keep_dims=True)
    return (images - means) * factor.to(images.dtype) + means


@builtin_form("CropAndResize")
def _crop_and_resize(
    image: Term,
    boxes: Term,
    sources: Term,
    crop_size: Term,
    *,
    method: str,
    extrapolation_value: float,
) -> Term:
    batch, height, width, channels = image.sizes
    count, crop = boxes.sizes[0], crop_size.integers("crop_size")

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
        return b.where(is_inside, at, 0), is_inside

    (y, y_inside), (x, x_inside) = coordinates(0, crop[0], 1), coordinates(1, 1, crop[1])
    pixels = image.to("float32").reshape(batch * height * width, channels)
    first_rows = sources.reshape(count, 1, 1) * height

    def sample(row: Term, column: Term) -> Term:
        return pixels.take((first_rows + row.to("int32")) * width + column.to("int32"))

    def blend(low: Term, high: Term, fraction: Term) -> Term:
        return low + (high - low) * fraction.reshape(*fraction.sizes, 1)

    top, left = b.elementwise("FLOOR", y), b.elementwise("FLOOR", x)
    if method == "nearest":
        values = sample(
            top + (y - top >= 0.5).to("float32"), left + (x - left >= 0.5).to("float32")
        )
    else:
        bottom, right = b.elementwise("CEIL", y), b.elementwise("CEIL", x)
        upper, lower = (blend(sample(r, left), sample(r, right), x - left) for r in (top, bottom))
        values = blend(upper, lower, y - top)
    is_inside = (y_inside & x_inside).reshape(count, *crop, 1)
    return b.where(is_inside, values, extrapolation_value)
