"""The native ops for windows, crops and detections."""

from __future__ import annotations

from typing import Any

from .drawing import Arguments, Draw
from .native import native


def _per_axis(d: Draw, most: int, count: int) -> list[int]:
    return [1, *d.between(1, most, count), 1]


def _channels(d: Draw) -> int:
    return d.one_of(1, 2, 3, 5, 8, 20)


@native(
    "ExtractImagePatches",
    "the pixels under a sliding window, as channels",
    source="image/patches.cc",
    per_isa=True,
    ranks={"images": 4},
    limits=dict.fromkeys(("ksizes", "strides", "rates"), (4, 4)),
    timed=lambda d, n: {
        "images": d.values([n // 1000, 6, 6, 3]),
        "ksizes": [1, 3, 3, 1],
        "strides": [1] * 4,
        "rates": [1] * 4,
    },
)
def _patches(d: Draw) -> Arguments:
    return {
        "images": d.values([d.between(1, 2), *d.between(1, 13, 2), _channels(d)]),
        "ksizes": _per_axis(d, 4, 2),
        "strides": _per_axis(d, 3, 2),
        "rates": _per_axis(d, 3, 2),
    }


def corners(d: Draw, *shape: int) -> Any:
    starts = d.random.uniform(0, 0.7, (*shape, 2))
    return d.np.concatenate([starts, starts + d.random.uniform(0.05, 0.3, starts.shape)], -1)


@native(
    "CropAndResize",
    "boxes of images, resampled to one size",
    source="image/crop_and_resize.cc",
    per_isa=True,
    needs=("cast",),
    ranks={"image": 4, "boxes": 2, "box_ind": 1, "crop_size": 1},
    timed=lambda d, n: {
        "image": d.values([1, 50, 50, 16]),
        "boxes": corners(d, n // 1000),
        "box_ind": [0] * (n // 1000),
        "crop_size": [8, 8],
    },
)
def crop_call(d: Draw) -> Arguments:
    batch, count = d.between(1, 3), d.one_of(0, 1, 5, 5)
    # Eighths land exactly on pixels and edges. Either kind may be flipped, or outside the image.
    boxes = d.one_of(d.random.uniform(-0.2, 1.2, (count, 4)), d.integers(-1, 9, (count, 4)) / 8)
    return {
        "image": d.values([batch, *d.between(1, 9, 2), d.one_of(1, 2, 3, 4, 6, 8, 19)]),
        "boxes": boxes,
        "box_ind": d.between(0, batch - 1, count),
        "crop_size": d.between(1, 9, 2),
        "extrapolation_value": d.one_of(0.0, -2.5),
    }


_LIMITS = ("max_output_size_per_class", "max_total_size", "iou_threshold", "score_threshold")


@native(
    "CombinedNonMaxSuppression",
    "the best boxes of each class that do not overlap",
    source="image/non_max_suppression.cc",
    per_isa=True,
    ranks={"boxes": 4, "scores": 3} | dict.fromkeys(_LIMITS, 0),
    differs=lambda x: "TensorFlow aborts on scores of a low rank" if x["scores"].ndim < 3 else None,
    timed=lambda d, n: {
        "boxes": corners(d, 1, n // 20, 1),
        "scores": d.random.uniform(0, 1, (1, n // 20, 20)),
        **dict(zip(_LIMITS, (100, 100, 0.45, 0.9), strict=True)),
    },
)
def _detections(d: Draw) -> Arguments:
    batch, count = d.between(1, 2), d.one_of(0, 1, 9, 60, 400, 1500)
    classes = d.one_of(1, 2, 5, 8, 19)
    centres = d.random.uniform(0, 1, (batch, count, d.one_of(1, classes), 2))
    halves = d.random.uniform(-0.1, d.one_of(0.1, 0.5, 3), centres.shape)
    return {
        "boxes": d.np.concatenate([centres - halves, centres + halves], -1).round(d.one_of(1, 6)),
        # Few digits make many ties.
        "scores": d.random.uniform(-0.2, 1, (batch, count, classes)).round(d.one_of(0, 1, 2, 7)),
        "max_output_size_per_class": d.one_of(1, 3, 20, 100),
        "max_total_size": d.one_of(1, 10, 100, 300),
        "iou_threshold": d.one_of(0, 0.3, 0.5, 1),
        "score_threshold": d.one_of(-d.np.inf, 0, 0.5, 0.97),
    }
