"""The gradients of resizes and crops. They are summed in float32."""

from __future__ import annotations

from functools import partial

from ...language import dtypes as dt
from ..drawing import Arguments, Draw
from ..native import native
from ..resampling import CUBIC, FILTER_NAMES, FILTERS, resized_images, resized_size
from ..vision import corners, crop_call

_SINGLES = {"T": (*dt.HALVES, dt.float32)}


def _is_of_other_images(call: Arguments) -> str | None:
    dy, x = call["grads"], call["original_image" if "original_image" in call else "grads"]
    if (dy.ndim, x.ndim) != (4, 4):
        return None
    is_such = dy.shape[::3] != x.shape[::3] or 0 in (*dy.shape[1:3], *x.shape[1:3])
    return "TensorFlow does not look whether a resize could give that shape" if is_such else None


_resize = partial(
    native,
    source="image/resize.cc",
    needs=("cast",),
    ranks={"grads": 4, "original_image": 4},
    differs=_is_of_other_images,
    roundings=32,
    timed=lambda d, n: _timed(d, n),
)


def _timed(d: Draw, n: int) -> Arguments:
    images = (d.values([n // 1000, side, side, 16]) for side in (8, 4))
    return dict(zip(("grads", "original_image"), images, strict=True))


@_resize("ResizeBilinearGrad", "the gradient of that resize", types=_SINGLES)
@_resize(
    "ResizeBicubicGrad", "the gradient of that resize", types={"T": (dt.float32,)}, routines=CUBIC
)
def _resized(d: Draw) -> Arguments:
    x = resized_images(d)
    return {"grads": d.values([len(x), *resized_size(d), x.shape[3]], 2), "original_image": x}


def _by_size(call: Arguments) -> Arguments:
    return {"grads": call["grads"], "size": call["original_image"].shape[1:3]}


@_resize(
    "ResizeNearestNeighborGrad",
    "the gradient of that resize",
    types=_SINGLES,
    ranks={"grads": 4, "size": 1},
    timed=lambda d, n: _by_size(_timed(d, n)),
)
def _nearest(d: Draw) -> Arguments:
    """No resize has both flags."""
    d.attributes["half_pixel_centers"] &= not d["align_corners"]
    return _by_size(_resized(d))


@_resize(
    "ScaleAndTranslateGrad",
    "the gradient of that resize",
    routines=FILTERS,
    ranks={"grads": 4, "original_image": 4, "scale": 1, "translation": 1},
    choices={"kernel_type": FILTER_NAMES},
    timed=lambda d, n: _timed(d, n) | {"scale": [2, 2], "translation": [0, 0]},
)
def _filtered(d: Draw) -> Arguments:
    moved = {"scale": 2 ** d.random.uniform(-2, 2, 2), "translation": d.random.uniform(-3, 3, 2)}
    return _resized(d) | moved


def _cropped(d: Draw, call: Arguments) -> Arguments:
    shape = [len(call["boxes"]), *call["crop_size"], call["image"].shape[3]]
    return {
        "grads": d.values(shape, 2),
        **{key: call[key] for key in ("image", "boxes", "box_ind")},
    }


def _timed_crops(d: Draw, n: int) -> Arguments:
    boxes = {"boxes": corners(d, n // 1000), "box_ind": [0] * (n // 1000)}
    return _cropped(d, {"image": d.values([1, 50, 50, 16]), "crop_size": [8, 8], **boxes})


def _with_image_size(call: Arguments) -> Arguments:
    shape = call.pop("image").shape
    return call | {"image_size": shape}


def _has_odd_boxes(call: Arguments) -> str | None:
    is_odd = call["boxes"].ndim != 2 or call["box_ind"].ndim != 1
    return (
        "TensorFlow aborts on no boxes of another rank"
        if is_odd and not call["boxes"].size
        else None
    )


_crop = partial(
    native, source="image/crop_and_resize.cc", needs=("cast",), differs=_has_odd_boxes, roundings=64
)
_CROP_RANKS = {"grads": 4, "boxes": 2, "box_ind": 1}


@_crop(
    "CropAndResizeGradImage",
    "the gradient of crops by their images",
    types=_SINGLES,
    ranks=_CROP_RANKS | {"image_size": 1},
    timed=lambda d, n: _with_image_size(_timed_crops(d, n)),
)
def _of_images(d: Draw) -> Arguments:
    return _with_image_size(_of_boxes(d))


@_crop(
    "CropAndResizeGradBoxes",
    "the gradient of crops by their boxes",
    ranks=_CROP_RANKS | {"image": 4},
    timed=_timed_crops,
)
def _of_boxes(d: Draw) -> Arguments:
    return _cropped(d, crop_call(d))
