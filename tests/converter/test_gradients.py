"""Gradients of whole layers, loops and branches, converted and as Flex files."""

from functools import cache

import keras
import numpy as np
import pytest
import tensorflow as tf
from converting import assert_close, assert_matches_tensorflow, ops_in, traced
from support import run

from tflite_ops import converter
from tflite_ops.inspection import inspect
from tflite_ops.model_file import load

W = np.random.default_rng(0).uniform(-0.5, 0.5, (4, 4)).astype(np.float32)


def inputs(batch):
    return {"x": np.random.default_rng(batch).uniform(-1, 1, (batch, 6, 4)).astype(np.float32)}


def with_layers(*layers):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((6, 4)), *layers])
    return lambda x: model(x, training=True), [each.value for each in model.trainable_weights]


def plain(function):
    return function, []


def recurrence(x):
    return tf.scan(lambda total, row: tf.tanh(total @ W + row), x)


def fused_norm(x, is_training):
    moments = (None, None) if is_training else (W[2], W[3] ** 2 + 1)
    norm = tf.compat.v1.nn.fused_batch_norm
    return norm(x[:, None], x[0, 0], x[0, 1], *moments, is_training=is_training)[0] * x[:, None]


def embedded(x):
    ids = tf.cast(abs(x[..., 0]) * 3.9, tf.int32)
    return tf.gather(x[0], ids) * tf.gather(x[-1], ids // 2)


def ordinary():
    layers = keras.layers
    attention = layers.MultiHeadAttention(2, 2)
    attention.build((None, 6, 4), (None, 6, 4))
    return {
        "dense": with_layers(layers.Dense(5, "relu"), layers.Dense(3, "sigmoid")),
        "convolution": with_layers(
            layers.Reshape((6, 4, 1)),
            layers.Conv2D(3, 3, padding="same", activation="elu"),
            layers.MaxPool2D(),
            layers.AveragePooling2D(2, 1, "same"),
        ),
        "attention": (lambda x: attention(x, x), [attention.trainable_weights[0].value]),
        "lstm": with_layers(layers.LSTM(3)),
        "batch_norm": with_layers(
            layers.BatchNormalization(momentum=1.0), layers.LayerNormalization()
        ),
        "scan": plain(recurrence),
        "embedding": plain(embedded),
        "pieces": plain(lambda x: tf.concat([x[:, ::2], x * x[:1]], 1)),
        "training_norm": plain(lambda x: fused_norm(x, True)),
        "frozen_norm": plain(lambda x: fused_norm(x, False)),
        "cross_entropy": plain(
            lambda x: tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(x[::-1]), x)
        ),
    }


def nested():
    def branch(x):
        return tf.cond(tf.reduce_sum(x) > 0, lambda: tf.sin(x * x) * x, lambda: tf.exp(x @ W))

    def rows_in_two_orders(x):
        rows = tf.TensorArray(tf.float32, tf.shape(x)[0]).unstack(x)
        return rows.stack() * rows.gather(tf.range(tf.shape(x)[0])[::-1]) + rows.read(1)

    return {
        "branch": plain(branch),
        "branch_in_loop": plain(lambda x: tf.map_fn(branch, x)),
        "loop_in_loop": plain(lambda x: tf.map_fn(lambda row: recurrence(row[:, None]), x)),
        "loop_in_branch": plain(
            lambda x: tf.cond(tf.shape(x)[0] > 2, lambda: recurrence(x), lambda: x * x)
        ),
        "array": plain(rows_in_two_orders),
    }


def broadcasts():
    """Each has sizes that look alike in the file, and that differ at some batch or some step."""

    def loop(step, *start):
        shapes = [tf.TensorShape([]), *[tf.TensorShape([None, 6, 4])] * len(start)]
        return tf.while_loop(
            lambda i, *_: i < 3, lambda i, *rest: (i + 1, *step(*rest)), (0, *start), tuple(shapes)
        )[1]

    def head(x):
        return x[: tf.shape(x)[0] // 2]

    return {
        "sometimes_one_row": plain(lambda x: head(x) * x[-2:, None] + head(x)[:1]),
        "widened_in_a_loop": plain(lambda x: loop(lambda a: [tf.sin(a * x)], x[:1])),
        "swapped_in_a_loop": plain(lambda x: loop(lambda a, b: [b * b, a * b[:1]], x, x[:1])),
        "grown_in_a_loop": plain(lambda x: loop(lambda a: [tf.concat([a * a[:1], a], 0)], x[:1])),
        "magnitude": plain(lambda x: abs(tf.tanh(tf.signal.rfft(x) / 4))),
    }


def recurrent():
    return {"lstm": with_layers(keras.layers.LSTM(3), keras.layers.LayerNormalization())}


@cache
def gradients(cases):
    """The function of their gradients, and the module that holds its variables."""
    chosen = cases()

    @tf.function(input_signature=[tf.TensorSpec([None, 6, 4], name="x")], autograph=False)
    def source(x):
        found = {}
        for name, (function, weights) in chosen.items():
            with tf.GradientTape() as tape:
                tape.watch(x)
                loss = tf.reduce_sum(tf.sin(function(x)))
            for k, each in enumerate(tape.gradient(loss, [x, *weights])):
                found[f"{name}_{k}"] = tf.convert_to_tensor(each)
        return found

    owner = tf.Module()
    owner.captured = list(source.get_concrete_function().variables)
    return source, owner


def stock_converter(cases):
    source, owner = gradients(cases)
    return tf.lite.TFLiteConverter.from_concrete_functions([source.get_concrete_function()], owner)


@cache
def converted(cases):
    return converter.convert(stock_converter(cases), check=False)


@cache
def flex_file():
    stock = stock_converter(ordinary)
    stock.target_spec.supported_ops.add(tf.lite.OpsSet.SELECT_TF_OPS)
    stock._experimental_lower_tensor_list_ops = False
    return stock.convert()


def assert_right(content, cases, runtime):
    for batch in (2, 5):
        expected = gradients(cases)[0](**inputs(batch))
        assert_close(run(content, inputs(batch), runtime), expected, 1e-4, 2e-5)


@pytest.mark.parametrize("cases", [ordinary, nested, broadcasts])
def test_gradients_agree(cases, runtime):
    assert_right(converted(cases), cases, runtime)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_masked_pole_has_no_gradient(dtype):
    def function(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = (tf.sqrt(x) + tf.math.rsqrt(x) + tf.math.reciprocal(x))[1:]
        return tape.gradient(y, x)

    x = np.array([0, 4, 0.25], dtype)
    assert function(tf.constant(x))[0] == 0
    assert_matches_tensorflow(traced(function, [None], dtype), {"x": x})


def test_a_flex_file_runs_as_it_is(runtime):
    flex = {"ReluGrad", "BroadcastGradientArgs", "StridedSliceGrad", "ZerosLike", "MaxPoolGrad"}
    assert {f"Flex{name}" for name in flex} <= ops_in(flex_file()).keys()
    assert inspect(load(flex_file())).unrunnable == []
    assert_right(flex_file(), ordinary, runtime)


def test_sums_that_do_nothing_go_and_so_do_the_shapes_that_a_loop_kept_for_them():
    model = load(converted(recurrent))
    assert "BroadcastGradientArgs" not in ops_in(converted(recurrent))
    kept = [each.inputs[1] for each in model.operators() if each.name == "TensorListPushBack"]
    integers = [each.shape for each in kept if each.dtype != "float32"]
    assert integers == [()], "only the step's number is needed"


def test_a_loop_adds_to_one_element_of_a_list_at_each_step():
    """Adding whole lists would take quadratic time, and a variant would slow each step."""
    model = load(converted(ordinary))
    assert "TensorListAddN" not in ops_in(converted(ordinary))
    assert not any(x.dtype == "variant" for each in model.subgraphs for x in each.tensors)
