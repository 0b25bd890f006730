"""Detection, vision and the small ops, from TensorFlow to the runtimes, and the example models."""

from functools import cache

import numpy as np
import pytest
import tensorflow as tf
from support.conversions import select_tf_ops

from tflite_ops import converter
from tflite_ops.models import detection_head, lstm_tagger, video_cnn


@tf.function(
    input_signature=[
        tf.TensorSpec([None, None, None, 3], name="images"),
        tf.TensorSpec([None, 4], name="boxes"),
    ]
)
def vision(images, boxes):
    volume, sources = images[None], tf.zeros(tf.size(boxes) // 4, tf.int32)
    return {
        "patches": tf.image.extract_patches(
            images, [1, 3, 2, 1], [1, 2, 1, 1], [1, 1, 2, 1], "SAME"
        ),
        "max": tf.nn.max_pool3d(volume, [1, 2, 3], 2, "VALID"),
        "mean": tf.nn.avg_pool3d(volume, 3, [1, 2, 2], "SAME"),
        "crops": tf.image.crop_and_resize(images, boxes, sources, [3, 4], extrapolation_value=7),
        "nearest": tf.image.crop_and_resize(images, boxes, sources, [1, 5], method="nearest"),
        "roll": tf.roll(images, [1, -tf.shape(boxes)[0]], [1, -2]),
        "cumprod": tf.math.cumprod(images, -1, exclusive=True),
    }


def vision_calls():
    random = np.random.default_rng(0)
    return [
        {
            "images": random.random(shape, np.float32),
            "boxes": np.float32(random.uniform(-0.1, 1.1, (count, 4))),
        }
        for shape, count in (((2, 7, 9, 3), 5), ((1, 4, 3, 3), 1), ((3, 16, 12, 3), 9))
    ]


@cache
def vision_file(kind):
    if kind == "stock":
        return select_tf_ops(vision)
    return converter.convert(vision, builtins_only=kind == "builtins_only")


@pytest.mark.parametrize("kind", ["converted", "stock", "builtins_only"])
def test_dynamic_shapes(kind, runtime, assert_agrees):
    # A mean may be summed in another order.
    is_bare = kind == "builtins_only"
    assert_agrees(vision_file(kind), vision, vision_calls(), runtime, tolerance=1e-6, stock=is_bare)


@cache
def example(module):
    source = module.build()
    function = (
        source
        if module is detection_head
        else tf.function(lambda **x: source(*x.values()), reduce_retracing=True)
    )
    return converter.convert(source), function


@pytest.mark.parametrize("module", [lstm_tagger, detection_head, video_cnn])
def test_example_runs_at_several_batch_sizes_from_one_file(module, runtime, assert_agrees):
    calls = [module.example_inputs(count, seed=count) for count in (2, 1, 3)]
    assert_agrees(*example(module), calls, runtime, tolerance=1e-5)


def test_detection_runs_from_a_stock_file_and_needs_the_library(runtime, assert_agrees):
    function = example(detection_head)[1]
    model = select_tf_ops(function)
    assert_agrees(model, function, [detection_head.example_inputs(2)], runtime, tolerance=1e-6)
    with pytest.raises(converter.ConversionError, match="CombinedNonMaxSuppression"):
        converter.convert(model, builtins_only=True)


@pytest.mark.parametrize("mode", ["dynamic", "int16x8"])
def test_the_tagger_can_be_quantized(mode, runtime, assert_agrees):
    """Weights of 8 bits are each off by up to 0.4% of the largest, in three layers."""
    inputs = lstm_tagger.example_inputs(2)
    calibration = (lambda: [inputs]) if mode == "int16x8" else None
    model, function = example(lstm_tagger)
    quantized = converter.convert(model, quantize=mode, calibration=calibration)
    assert_agrees(quantized, function, [inputs], runtime, tolerance=0.03)
