"""The post-processing of a one-stage detector: 8,400 boxes and 80 classes in a 640-pixel image.

Each prediction is a box's centre and size in pixels, and then a score for each class.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

BOXES = 8400
CLASSES = 80
IMAGE_SIZE = 640


def detect(predictions: Any) -> dict[str, Any]:
    centres, sizes = predictions[..., :2], predictions[..., 2:4]
    corners = tf.concat([centres - sizes / 2, centres + sizes / 2], axis=-1) / IMAGE_SIZE
    boxes, scores, classes, count = tf.image.combined_non_max_suppression(
        corners[:, :, None],
        predictions[..., 4:],
        max_output_size_per_class=100,
        max_total_size=100,
        iou_threshold=0.45,
        score_threshold=0.25,
    )
    return {"boxes": boxes, "scores": scores, "classes": classes, "count": count}


def build() -> Any:
    return tf.function(detect, [tf.TensorSpec([None, BOXES, 4 + CLASSES], name="predictions")])


def example_inputs(count: int = 1, seed: int = 0, boxes: int = BOXES) -> dict[str, NDArray[Any]]:
    """Each object has a cluster of confident boxes, and the rest are background."""
    random = np.random.default_rng(seed)
    objects = boxes // 200
    truth = random.uniform((0, 0, 20, 20), (IMAGE_SIZE, IMAGE_SIZE, 200, 200), (count, objects, 4))
    labels = random.integers(0, CLASSES, (count, objects))
    images, nearest = np.arange(count)[:, None], random.integers(0, objects, (count, boxes))
    places = truth[images, nearest] + random.normal(0, 6, (count, boxes, 4))
    logits = random.normal(-8, 1.5, (count, boxes, CLASSES))
    logits[images, np.arange(boxes), labels[images, nearest]] = random.normal(
        -4, 2.5, (count, boxes)
    )
    scores = 1 / (1 + np.exp(-logits))
    return {"predictions": np.concatenate([places, scores], axis=-1).astype(np.float32)}
