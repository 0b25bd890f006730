"""Random crops that cover part of an object, as ImageNet's augmentation draws them."""

from __future__ import annotations

from functools import partial

from ..drawing import Arguments, Draw
from ..native import native
from .drawing import seed_attributes, seed_input
from .variates import UNIFORM

_RANKS = {"image_size": 1, "bounding_boxes": 3, "min_object_covered": 0}
_op = partial(
    native,
    source="random/crops.cc",
    routines=UNIFORM,
    needs=("cast",),
    is_random=True,
    limits={"aspect_ratio_range": (2, 2), "area_range": (2, 2), "max_attempts": (1, 10**6)},
)


def _crop(d: Draw) -> Arguments:
    corners = d.np.sort(d.random.random([d.between(1, 2), d.one_of(0, 1, 1, 3), 2, 2]), 2)
    longest = min(d.np.iinfo(d["T"]).max, d.one_of(9, 2000))
    return {
        "image_size": [*d.between(1, longest, 2), 3],
        "bounding_boxes": corners.reshape(*corners.shape[:2], 4),
        "min_object_covered": d.one_of(0, 0.1, 0.9),
        "aspect_ratio_range": d.one_of([0.75, 1.25], [0.25, 4.0], [1.0, 1.0]),
        "area_range": d.one_of([0.0625, 1.0], [0.5, 0.5], [0.25, 0.75]),
        "max_attempts": d.one_of(1, 100),
    }


def _timed(d: Draw, n: int) -> Arguments:
    boxes = d.np.tile([0.1, 0.1, 0.6, 0.9], (1, n // 4, 1))
    return {"image_size": [480, 640, 3], "bounding_boxes": boxes, "min_object_covered": 0.1}


@_op(
    "StatelessSampleDistortedBoundingBox",
    "a crop that covers part of a box, from a seed",
    ranks={**_RANKS, "seed": 1},
    timed=lambda d, n: _timed(d, n) | seed_input(d),
)
def _from_seed(d: Draw) -> Arguments:
    return _crop(d) | seed_input(d)


@_op(
    "SampleDistortedBoundingBoxV2",
    "a new crop that covers part of a box",
    ranks=_RANKS,
    timed=lambda d, n: _timed(d, n) | seed_attributes(d),
)
def _from_state(d: Draw) -> Arguments:
    return _crop(d) | seed_attributes(d)
