"""What the samples alone would hide from the measured error."""

import numpy as np
import pytest
import tensorflow as tf
from support import run
from support.quantizing import one_child, relative_error, traced, with_report  # noqa: F401


def normals(seed, *shapes):
    random = np.random.default_rng(seed)
    return [random.normal(size=shape).astype(np.float32) for shape in shapes]


@pytest.mark.parametrize("seed", range(4))
def test_a_few_short_rows_leave_room_for_later_ones(seed):
    first, second, rows, unseen = normals(seed, (3, 512), (512, 2), (8, 1, 3), (256, 3))
    source = traced(x=[None, 3])(lambda x: {"y": tf.nn.relu(x @ first) @ second})
    content, _ = with_report(source, "int8", list(rows))
    assert relative_error(run(content, {"x": unseen})["y"], source(unseen)["y"]) < 0.1


def test_an_offset_in_the_scores_hides_no_wrong_argmax():
    first, second, rows, unseen = normals(0, (32, 64), (64, 20), (16, 8, 32), (2000, 32))
    source = traced(x=[None, 32])(
        lambda x: {"y": tf.argmax(tf.nn.relu(x @ first) @ second + 2500, axis=1)}
    )
    content, _ = with_report(source, "int8", list(rows), max_error=0.01)
    assert np.mean(run(content, {"x": unseen})["y"] != source(unseen)["y"].numpy()) < 0.05
