"""Random ops with a seed, whose stock kernels start again whenever they are prepared."""

import numpy as np
import pytest
import tensorflow as tf
from converting import assert_close, traced
from support import RUNTIMES, Runner

from tflite_ops.converter import convert
from tflite_ops.model_file import load


def sampled(x):
    tokens = tf.zeros([1], tf.int32)
    for _ in tf.range(20):
        tf.autograph.experimental.set_loop_options(
            shape_invariants=[(tokens, tf.TensorShape([None]))]
        )
        logits = tf.zeros([1, 1000]) + tf.cast(tf.size(tokens), tf.float32)
        tokens = tf.concat([tokens, tf.random.categorical(logits, 1, tf.int32, seed=1)[0]], 0)
    return {"tokens": tokens, "noise": x + tf.random.normal(tf.shape(x), seed=2)}


def test_a_seed_holds_in_a_loop_and_after_a_resize():
    function = tf.function(sampled, [tf.TensorSpec([None], name="x")])
    content = convert(function)
    expected = [function(np.zeros(size, np.float32)) for size in (8, 9)]
    for runtime in RUNTIMES:
        with Runner(content, runtime) as run:
            first, second = (run({"x": np.zeros(size, np.float32)}) for size in (8, 9))
        assert len(set(first["tokens"])) > 12
        assert (first["tokens"] != second["tokens"]).sum() > 12
        assert (first["noise"] != second["noise"][:8]).all()
        assert_close(first, expected[0])
        assert_close(second, expected[1])


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_static_model_repeats_under_its_seed(runtime):
    content = convert(traced(lambda x: {"y": x + tf.random.uniform([8], seed=1)}, [8]), check=False)

    def two_calls():
        with Runner(content, runtime) as run:
            return [run({"x": np.zeros(8, np.float32)})["y"] for _ in range(2)]

    first, second = two_calls()
    assert (first != second).all()
    np.testing.assert_array_equal(two_calls(), [first, second])


def test_builtins_only_says_that_it_drops_a_seed():
    function = traced(lambda x: {"y": tf.random.uniform(tf.shape(x), seed=1)}, [None])
    with pytest.warns(UserWarning, match="drops the seed of RANDOM_UNIFORM"):
        content = convert(function, builtins_only=True)
    options = [each.options for each in load(content).operators() if each.name == "RANDOM_UNIFORM"]
    assert [(each.seed, each.seed2) for each in options] == [(0, 0)]
