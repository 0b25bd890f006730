"""What the drawn calls do not reach: long sums, special values, and our own choices."""

import math

import numpy as np
import pytest
import tensorflow as tf
from support import Runner, run

from tflite_ops import converter
from tflite_ops.model_file import to_bytes
from tools.calls.call import Call
from tools.calls.models import model_of


def results_of(case, like, **arguments):
    model, feeds = model_of([(case, like)])
    return run(to_bytes(model), feeds, **arguments)


def check(case, expected, **arguments):
    for got, want in zip(results_of(case, expected, **arguments), expected, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("shape", [(1_000_003,), (300_001, 3)])
def test_a_long_sum_is_within_a_few_roundings(shape, isa):
    """Added in order, these tenths are off by about 10^5 roundings."""
    x = np.full(shape, 0.1)
    exact = math.fsum(x.reshape(len(x), -1)[:, 0])
    (total,) = results_of(Call.of("Sum", [x, np.int32(0)], {}), [x[0]], isa=isa)
    assert np.all(np.abs(total - exact) <= 4 * np.spacing(exact))


def test_halves_are_summed_and_multiplied_without_overflow():
    x = np.full((1, 5000), 60000, np.float16)
    check(Call.of("Mean", [x, np.int32(1)], {}), [x[:, 0]])
    signs = np.float16([1] * 2500 + [-1] * 2500)[:, None]
    check(Call.of("MatMul", [x, signs], {}), [np.zeros((1, 1), np.float16)])


def test_special_values_pass_through_reductions_and_pools(isa):
    x = np.ones((4, 27))
    x[0, 5], x[1, 26], x[2], x[3, :2] = np.nan, np.inf, -np.inf, (np.inf, -np.inf)
    with np.errstate(invalid="ignore"):
        for op, function in (("Sum", np.sum), ("Max", np.max), ("Min", np.min)):
            check(Call.of(op, [x, np.int32(1)], {}), [function(x, 1)], isa=isa)
    window = {"ksize": [1, 3, 3, 3, 1], "strides": [1] * 5, "padding": "VALID"}
    largest = np.float32(x.max(1)).reshape(4, 1, 1, 1, 1)
    check(Call.of("MaxPool3D", [np.float32(x).reshape(4, 3, 3, 3, 1)], window), [largest], isa=isa)


@pytest.mark.parametrize("op", ["MaxPool3D", "AvgPool3D"])
def test_pools_pad_as_documented_when_the_stride_skips_cells(op):
    """So does XLA. TensorFlow's Eigen kernel pads by a negative amount here, and so shifts."""
    x = np.random.default_rng(0).normal(size=(1, 6, 9, 4, 2)).astype(np.float32)
    window = {"ksize": [1] * 5, "strides": [1, 3, 3, 4, 1], "padding": "SAME"}
    compiled = tf.function(lambda x: getattr(tf.raw_ops, op)(input=x, **window), jit_compile=True)
    check(Call.of(op, [x], window), [compiled(x).numpy()])


def test_detections_may_have_scores_under_minus_one():
    """TensorFlow ranks its empty slots, which have score -1, above such logits."""
    boxes = np.float32([[0, 0, 0.5, 0.5], [0, 0, 0.5, 0.5], [0.5, 0.5, 1, 1]]).reshape(1, 3, 1, 4)
    scores = np.float32([-3, -2, -4]).reshape(1, 3, 1)
    inputs = [boxes, scores, *np.int32([3, 2]), *np.float32([0.5, -np.inf])]
    expected = [boxes[:, 1:, 0], scores[:, 1:, 0], np.zeros((1, 2), np.float32), np.int32([2])]
    check(Call.of("CombinedNonMaxSuppression", inputs, {}), expected)


@pytest.mark.parametrize("count", [600, 2000])
def test_ties_rank_as_in_tensorflow_where_its_sort_turns_to_a_heap(count):
    """Scores that rise and then fall across the classes defeat a median of three."""
    ramp = np.arange(count // 2) // 2 / count
    scores = np.float32([*ramp, *ramp[::-1]]).reshape(1, 1, count)
    boxes = np.float32([0, 0, 1, 1]).reshape(1, 1, 1, 4)
    inputs = [boxes, scores, *np.int32([1, count]), *np.float32([0.5, -1])]
    case = Call.of("CombinedNonMaxSuppression", inputs, {})
    check(case, case.expected())


def test_strings_convert_and_change_size_between_calls(runtime):
    def function(x):
        return {"y": tf.pad(tf.roll(x, 1, 0), [[1, 0]], constant_values="start")}

    content = converter.convert(tf.function(function, [tf.TensorSpec([None], tf.string, "x")]))
    with Runner(content, runtime) as runner:
        for words in ([b"a", b"long" * 99], [b"b", b""], [b"c"] * 40):
            got = runner({"x": np.array(words, object)})["y"]
            assert got.tolist() == [b"start", words[-1], *words[:-1]]
