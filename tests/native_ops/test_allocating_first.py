"""Apps allocate before they resize, when each dynamic axis still has size 1."""

from functools import cache

import numpy as np
import pytest
import tensorflow as tf
from support import call_on

from tflite_ops import converter, model_file

IDS = [0, 1, 2, 0, 1, 2, 0, 1]


# What runs it, and a function that needs more than one column.
CASES = {
    "TOPK_V2": lambda x: tf.math.top_k(x, 5)[0],
    "MIRROR_PAD": lambda x: tf.pad(x, [[0, 0], [2, 2]], "REFLECT"),
    "UNSORTED_SEGMENT_MAX": lambda x: tf.math.unsorted_segment_max(x[0], IDS, 3),
    "DynamicPartition": lambda x: tf.dynamic_partition(x[0], IDS, 3)[1],
    "InTopKV2": lambda x: tf.cast(tf.math.in_top_k([0] * 8, tf.transpose(x), 1), tf.float32),
    "SegmentMax": lambda x: tf.math.segment_max(x[0], sorted(IDS)),
}


@cache
def converted(name):
    function = tf.function(lambda x: CASES[name](x) * 2, [tf.TensorSpec([1, None])])
    content = converter.convert(function, check=False)
    assert name in {each.name for each in model_file.load(content).operators()}
    return content


def outcomes(runtime, content, inputs):
    """For each input, the output's shape before `invoke` and the output, or else the error."""
    interpreter = tflite_ops.Interpreter(model_content=content, runtime=runtime)  # noqa: F821
    interpreter.allocate_tensors()
    (source,), (target,) = interpreter.get_input_details(), interpreter.get_output_details()
    found = []
    for x in inputs:
        interpreter.resize_tensor_input(source["index"], x.shape)
        interpreter.allocate_tensors()
        shape = tuple(interpreter.get_output_details()[0]["shape"])
        interpreter.set_tensor(source["index"], x)
        try:
            interpreter.invoke()
            found.append((shape, interpreter.get_tensor(target["index"])))
        except RuntimeError as error:
            found.append(str(error))
    return found


@pytest.mark.parametrize("name", CASES)
def test_a_size_that_does_not_fit_fails_only_in_invoke(name, runtime):
    x = np.float32([[3, 1, 4, 1, 5, 9, 2, 6]])
    found = call_on(runtime, outcomes, converted(name), [x[:, :1], x, x[:, :2], x])
    want = CASES[name](tf.constant(x)).numpy() * 2
    for error in found[::2]:
        assert isinstance(error, str)
        assert name.replace("_", "").lower() + ":" in error.lower()
    for shape, got in found[1::2]:
        assert shape == want.shape
        np.testing.assert_array_equal(got, want)
