"""The native ops that select boxes of one class, and that draw boxes."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from ..language import dtypes as dt
from ..language.expr import Expr
from ..language.routine import Routine
from .drawing import Arguments, Draw
from .elementwise.exponential import exp
from .native import native
from .vision import corners


def decay(squares: Expr) -> Expr:
    """What soft suppression leaves of a score, by its squared overlaps over sigma."""
    return exp(-0.5 * squares)


_selection = partial(
    native,
    source="image/select_boxes.cc",
    per_isa=True,
    needs=("cast",),
    routines=(Routine(decay, (dt.float32,)),),
    # The indices are exact. This has halves compared in float32.
    roundings=8,
)
_APART = "the best boxes that do not overlap"
_RANKS = {"boxes": 2, "scores": 1, "max_output_size": 0}
_THRESHOLDS = {"iou_threshold": 0, "score_threshold": 0}


def _scores(d: Draw) -> Arguments:
    """Few digits make many ties."""
    scores = d.random.uniform(-0.2, 1, d.one_of(0, 1, 9, 60, 400)).round(d.one_of(0, 1, 2, 7))
    return {"scores": scores, "max_output_size": d.one_of(0, 1, 5, 40, 500)}


def _least_score(d: Draw) -> Arguments:
    return {"score_threshold": d.one_of(-d.np.inf, 0, 0.5)}


def _many(d: Draw, size: int, **more: Any) -> Arguments:
    boxes, scores = corners(d, size // 10), d.random.uniform(0, 1, size // 10)
    return {"boxes": boxes, "scores": scores, "max_output_size": 100, "iou_threshold": 0.5} | more


_many_scored = partial(_many, score_threshold=0.3)


@_selection("NonMaxSuppression", _APART, name="non_max_suppression_v1", ranks=_RANKS, timed=_many)
@_selection("NonMaxSuppressionV2", _APART, ranks=_RANKS | {"iou_threshold": 0}, timed=_many)
def _boxes(d: Draw) -> Arguments:
    if "T_threshold" in d.types:
        d.types["T_threshold"] = d["T"]
    arguments = _scores(d)
    centres = d.random.uniform(0, 1, (len(arguments["scores"]), 2))
    halves = d.random.uniform(-0.1, d.one_of(0.1, 0.5), centres.shape)
    boxes = d.np.concatenate([centres - halves, centres + halves], -1).round(d.one_of(1, 6))
    return arguments | {"boxes": boxes, "iou_threshold": d.one_of(0.0, 0.3, 0.5, 1.0)}


@_selection("NonMaxSuppressionV3", _APART, ranks=_RANKS | _THRESHOLDS, timed=_many_scored)
@_selection(
    "NonMaxSuppressionV4",
    f"{_APART}, and their count",
    builtin="NON_MAX_SUPPRESSION_V4",
    outdoes_builtin=True,
    ranks=_RANKS | _THRESHOLDS,
    timed=_many_scored,
)
def _scored_boxes(d: Draw) -> Arguments:
    return _boxes(d) | _least_score(d)


@_selection(
    "NonMaxSuppressionV5",
    "the best boxes, with scores that overlaps may lower",
    ranks=_RANKS | _THRESHOLDS | {"soft_nms_sigma": 0},
    timed=partial(_many_scored, soft_nms_sigma=0.5),
)
def _softened_boxes(d: Draw) -> Arguments:
    arguments = _scored_boxes(d) | {"soft_nms_sigma": d.one_of(0, 0.5, 2)}
    if arguments["soft_nms_sigma"]:
        # Which of two equal scores is the higher after they decay is a matter of rounding.
        arguments["scores"] = d.random.uniform(-0.2, 1, d.np.shape(arguments["scores"]))
    return arguments


@_selection(
    "NonMaxSuppressionWithOverlaps",
    "the best boxes, by a matrix of their overlaps",
    ranks={"overlaps": 2, "scores": 1}
    | dict.fromkeys(("max_output_size", "overlap_threshold", "score_threshold"), 0),
    timed=lambda d, n: {
        "overlaps": d.random.uniform(0, 1, (math.isqrt(n),) * 2) ** 8,
        "scores": d.random.uniform(0, 1, math.isqrt(n)),
        "max_output_size": 100,
        "overlap_threshold": 0.5,
        "score_threshold": 0.3,
    },
)
def _overlaps(d: Draw) -> Arguments:
    arguments = _scores(d) | _least_score(d)
    overlaps = d.random.uniform(0, 1, arguments["scores"].shape * 2).round(2)
    return arguments | {"overlaps": overlaps, "overlap_threshold": d.one_of(-1, 0.5, 0.95)}


def _canvas(d: Draw, size: int) -> Arguments:
    return {"images": d.values([1, size // 300, 100, 3]), "boxes": corners(d, 1, 10)}


_drawing = partial(native, source="image/draw_boxes.cc", needs=("cast",))


@_drawing(
    "DrawBoundingBoxes",
    "images with the outlines of boxes",
    name="draw_bounding_boxes_v1",
    ranks={"images": 4, "boxes": 3},
    timed=_canvas,
)
def _outlines(d: Draw) -> Arguments:
    shape = (d.between(1, 2), d.one_of(0, 1, 4, 12), 4)
    return {
        "images": d.values([shape[0], *d.between(1, 20, 2), d.one_of(1, 3, 4)]),
        "boxes": d.one_of(corners(d, *shape[:2]), d.random.uniform(-0.5, 1.5, shape)),
    }


@_drawing(
    "DrawBoundingBoxesV2",
    "images with the outlines of boxes, in given colours",
    ranks={"images": 4, "boxes": 3, "colors": 2},
    timed=lambda d, n: _canvas(d, n) | {"colors": d.values([4, 3])},
)
def _coloured_outlines(d: Draw) -> Arguments:
    return _outlines(d) | {"colors": d.values([d.between(0, 3), d.between(4, 5)])}
