"""Non-max suppression with TensorFlow's results.

The builtin always pads its outputs, breaks ties in no set order, suppresses at the threshold and
not only above it, and relies on a box's overlap with itself to select it only once.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from ..values import Value
from .common import Form, length

_FAR = 2.0**100
_FLOAT32 = np.finfo(np.float32)


def non_max_suppression(node: Value) -> Form:
    op, pads = node.op, node.attribute("pad_to_max_output_size").b
    given_overlap, known_most = node.attribute("iou_threshold").f, node.inputs[2].array
    may_be_soft = op == "NonMaxSuppressionV5" and node.inputs[5].array != 0

    def form(
        boxes: Any,
        scores: Any,
        most: Any,
        overlap: Any = given_overlap,
        least: Any = -np.inf,
        sigma: Any = 0.0,
    ) -> Any:
        most = most if known_most is None else int(known_most)
        dtype, count = scores.dtype, length(scores)
        boxes, scores, overlap, least, sigma = (
            tf.cast(each, tf.float32) for each in (boxes, scores, overlap, least, sigma)
        )
        # One more box, which is never selected, keeps every tensor from being empty.
        boxes = tf.concat([tf.reshape(boxes, [count, 4]), tf.zeros([1, 4])], 0)
        scores = tf.concat([tf.reshape(scores, [count]), [-np.inf]], 0)
        room = most if pads else tf.minimum(most, count + 1)
        if may_be_soft:
            indices, kept, found = _soft(boxes, scores, room, overlap, least, sigma)
        else:
            indices, kept, found = _hard(boxes, scores, room, overlap, least)
        if pads:
            is_found = tf.range(room) < found
            indices, kept = (tf.where(is_found, each, 0) for each in (indices, kept))
        else:
            indices, kept = (tf.slice(each, [0], [found]) for each in (indices, kept))
        if op == "NonMaxSuppressionV5":
            return indices, tf.cast(kept, dtype), found
        return (indices, found) if op == "NonMaxSuppressionV4" else indices

    return form


def _edges(boxes: Any) -> tuple[list[Any], list[Any], Any]:
    """The low and the high edges along each axis, and the areas. Long rows suit the builtins."""
    rows = tf.unstack(tf.transpose(boxes), 4)
    low, high = ([pick(*rows[axis::2]) for axis in range(2)] for pick in (tf.minimum, tf.maximum))
    return low, high, (high[0] - low[0]) * (high[1] - low[1])


def _hard(boxes: Any, scores: Any, room: Any, overlap: Any, least: Any) -> tuple[Any, Any, Any]:
    """By the builtin, which is given ranks for scores, so that there are no ties."""
    count = length(scores)
    ordered, order = tf.math.top_k(tf.where(scores > least, scores, -np.inf), count)
    places = tf.cast(tf.range(count), tf.float32)
    ranks = tf.where(ordered > least, places * -1, -_FAR)
    # A box that can suppress nothing is swapped for a unit of area that is far from all others.
    apart = tf.expand_dims(places, 1) * [0, 1 / _FAR, 0, 1 / _FAR] + [_FAR, 0, 2 * _FAR, 1 / _FAR]
    can_suppress = _edges(boxes)[2] > tf.where(overlap < 1, 0.0, np.inf)
    rows = tf.range(count) + count * tf.cast(can_suppress, tf.int32)
    boxes = tf.gather(tf.concat([apart, boxes], 0), tf.gather(rows, order))
    next_float = overlap + overlap * (0.75 * float(_FLOAT32.eps))
    picks, found = tf.raw_ops.NonMaxSuppressionV4(
        boxes=boxes,
        scores=ranks,
        max_output_size=room,
        iou_threshold=tf.minimum(tf.maximum(next_float, _FLOAT32.tiny), 1),
        score_threshold=-_FAR,
        pad_to_max_output_size=True,
    )
    return tf.gather(order, picks), tf.gather(ordered, picks), found


def _soft(
    boxes: Any, scores: Any, room: Any, overlap: Any, least: Any, sigma: Any
) -> tuple[Any, Any, Any]:
    """A loop that selects one box, and lowers the scores of those that it overlaps."""
    low, high, areas = _edges(boxes)
    is_soft = sigma > 0
    scale = tf.where(is_soft, -0.5, 0.0) / tf.where(is_soft, sigma, 1.0)
    overlap = tf.where(is_soft, np.inf, overlap)
    positions, slots = tf.range(length(scores)), tf.range(room)

    def goes_on(found: Any, is_open: Any, *others: Any) -> Any:
        return (found < room) & tf.reduce_any(is_open)

    def select(found: Any, is_open: Any, lowered: Any, indices: Any, kept: Any) -> Any:
        # A negative score rises as it decays, but TensorFlow still queues it by its first value.
        priority = tf.where(is_open, tf.minimum(scores, lowered), -np.inf)
        best = tf.argmax(priority, 0, tf.int32)
        is_slot = tf.equal(slots, found)
        indices = tf.where(is_slot, best, indices)
        kept = tf.where(is_slot, tf.gather(lowered, best), kept)
        height, width = (
            tf.minimum(end, tf.gather(end, best)) - tf.maximum(start, tf.gather(start, best))
            for start, end in zip(low, high, strict=True)
        )
        shared = tf.maximum(height, 0) * tf.maximum(width, 0)
        ratio = tf.where(shared > 0, shared / (areas + tf.gather(areas, best) - shared), 0)
        lowered *= tf.exp(scale * ratio * ratio)
        is_open &= tf.not_equal(positions, best) & (ratio <= overlap) & (lowered > least)
        return found + 1, is_open, lowered, indices, kept

    start = (0, scores > least, scores, slots, tf.cast(slots, tf.float32))
    found, _, _, indices, kept = tf.while_loop(goes_on, select, start)
    return indices, kept, found
