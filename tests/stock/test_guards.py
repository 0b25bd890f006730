"""The faults of stock kernels and of XNNPACK that need more than one op, or a special input."""

import numpy as np
import pytest
import tensorflow as tf
from stock.edge_cases import weights
from support import Runner, call_on, run

import tflite_ops
from tflite_ops import converter


def converted(function, *specs, **options):
    source = tf.function(function, autograph=False).get_concrete_function(*specs)
    return converter.convert(source, **{"check": False} | options)


def floats(*shape):
    return tf.TensorSpec(shape, tf.float32)


@pytest.mark.parametrize("side", [2000, None])
def test_the_mean_of_a_large_photograph_is_exact(runtime, side):
    x = np.tile(np.float32([177, 178]), 6_000_000).reshape(1, 2000, 2000, 3)
    content = converted(
        lambda x: (tf.reduce_mean(x), tf.reduce_mean(x, [1, 2]), tf.reduce_sum(x, [1, 2])),
        floats(1, side, side, 3),
    )
    whole, channels, totals = run(content, [x], runtime)
    assert [whole, *channels[0], *totals[0] / 4e6] == [177.5] * 7


def test_an_infinity_survives_among_dynamic_tensors(runtime):
    def finite_mean(x):
        mean = tf.reduce_mean(tf.boolean_mask(1 / x, x >= 0))
        return tf.where(tf.math.is_finite(mean), mean, 0)

    assert run(converted(finite_mean, floats(None)), [np.float32([0, 2])], runtime) == [0]


def test_the_largest_float_is_not_taken_for_an_infinity(runtime):
    largest = np.finfo(np.float32).max
    content = converted(
        lambda x: tf.boolean_mask(x, x[:, 1] < 1) @ np.float32([[1, 2], [0, 1]]), floats(None, 2)
    )
    (y,) = run(content, [np.float32([[-largest, 0], [1, 1]])], runtime)
    assert y.tolist() == [[-largest, -np.inf]]


def test_top_k_of_none_at_run_time(runtime):
    content = converted(
        lambda x, k: tuple(tf.math.top_k(x, k)), floats(2, 3), tf.TensorSpec([], tf.int32)
    )
    x = np.float32([[1, 3, 2], [6, 5, 4]])
    with Runner(content, runtime) as runner:
        for k in (2, 0, 0, 1):
            values, indices = runner([x, np.int32(k)])
            assert values.tolist() == [[3, 2][:k], [6, 5][:k]]
            assert indices.tolist() == [[1, 2][:k], [0, 1][:k]]


@pytest.mark.parametrize("values", [[1.0, 2.0, 3.0], [b"a", b"b", b"c"]], ids=["float", "string"])
def test_a_bad_index_is_named_and_the_interpreter_goes_on(runtime, values):
    x = np.array(values, "float32" if isinstance(values[0], float) else None)
    spec = tf.TensorSpec([None], tf.as_dtype(x.dtype))
    with Runner(converted(lambda x, k: x[k], spec, tf.TensorSpec([], tf.int32)), runtime) as runner:
        with pytest.raises(RuntimeError, match=r"STRIDED_SLICE: slice index 7 is outside \[0, 3\)"):
            runner([x, np.int32(7)])
        assert runner([x, np.int32(-1)])[0] == values[-1]


GROWING = {
    "PAD": lambda x, n: tf.pad(x, [[0, n - 1], [0, n - 1]]),
    "TILE": lambda x, n: tf.tile(x, [n, n]),
    "BROADCAST_TO": lambda x, n: tf.broadcast_to(x, [n, n]),
    "FILL": lambda x, n: tf.fill([n, n], x[0, 0]),
}


@pytest.mark.parametrize("name", GROWING)
def test_a_huge_size_is_refused_before_it_is_allocated(runtime, name):
    content = converted(GROWING[name], floats(1, 1), tf.TensorSpec([], tf.int32))
    x = np.float32([[5]])
    with Runner(content, runtime) as runner:
        with pytest.raises(RuntimeError, match=f"{name}: the output would have more than"):
            runner([x, np.int32(2**16)])
        np.testing.assert_array_equal(runner([x, np.int32(3)])[0], GROWING[name](x, 3))


def test_a_model_is_still_prepared_at_the_sizes_in_its_file(runtime):
    """They are 1 for a dynamic axis, at which TensorFlow would refuse both of these."""

    def prepare_and_run(runtime, content):
        interpreter = tflite_ops.Interpreter(model_content=content, runtime=runtime)
        interpreter.allocate_tensors()
        x = np.ones((1, 9, 9, 1), np.float32)
        interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], x.shape)
        interpreter.allocate_tensors()
        return interpreter.get_signature_runner()(x=x)

    content = converted(
        lambda x: {"y": tf.nn.max_pool2d(x, 3, 1, "VALID"), "row": x[:, 7]},
        floats(1, None, None, 1),
    )
    found = call_on(runtime, prepare_and_run, content)
    assert (found["y"].tolist(), found["row"].shape) == ([[[[1]] * 7] * 7], (1, 9, 1))


@pytest.mark.parametrize("quantize", [None, "float16", "dynamic"])
def test_what_is_not_empty_is_computed_beside_what_is(runtime, quantize):
    """XNNPACK's partitions step aside as a whole, and the second shares weights with the first."""
    kernel, dense = weights(3, 3, 16, 16) / 100, weights(16, 64)

    def network(x, context):
        for _ in range(3):
            x = tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "SAME"))
        context = tf.nn.conv2d(context, kernel, 1, "SAME")
        features = tf.math.erf(tf.reduce_sum(x, [0, 1, 2]) / 1000 + context[0, 0] / 10)
        return features @ dense + tf.reduce_sum(x[:, 0, 0] @ dense, 0)

    specs = floats(None, 4, 4, 16), floats(1, 4, 4, 16)
    with Runner(converted(network, *specs, quantize=quantize), runtime) as runner:
        for batch in (0, 2, 0, 0, 1):
            inputs = [weights(batch, 4, 4, 16), weights(1, 4, 4, 16)]
            tolerance = {None: 1e-5, "float16": 1e-3, "dynamic": 2e-2}[quantize]
            np.testing.assert_allclose(runner(inputs)[0], network(*inputs), tolerance)


def test_ordinary_shapes_stay_with_xnnpack(runtime):
    def partitions(runtime, content):
        interpreter = tflite_ops.Interpreter(model_content=content, runtime=runtime)
        interpreter.allocate_tensors()
        for batch in (2, 0, 3):
            interpreter.get_signature_runner()(x=np.ones((batch, 8, 8, 2), np.float32))
        return [each["op_name"] for each in interpreter._get_ops_details()].count("DELEGATE")

    def network(x):
        x = tf.nn.conv2d(x, weights(3, 3, 2, 2), 1, "VALID")
        return tf.reduce_mean(x * x + x, [1, 2])

    content = converted(network, floats(None, 8, 8, 2))
    assert call_on(runtime, partitions, content) == 1


def test_more_dimensions_than_xnnpack_has(runtime):
    def program(x):
        return tf.concat([x, x], 2) @ weights(2, 3)

    x = weights(*[2] * 7)
    (y,) = run(converted(program, floats(*x.shape)), [x], runtime)
    np.testing.assert_allclose(y, program(x), 1e-6)


def test_the_tensors_are_listed_as_before(runtime):
    def names(runtime, content, guards):
        options = {"replace_builtins": guards}
        interpreter = tflite_ops.Interpreter(
            model_content=content, runtime=runtime, delegate_options=options
        )
        interpreter.allocate_tensors()
        return [each["name"] for each in interpreter.get_tensor_details() if each["name"]]

    kernel = weights(3, 3, 2, 2)
    content = converted(lambda x: tf.nn.conv2d(x, kernel, 1, "VALID"), floats(1, 8, 8, 2))
    assert call_on(runtime, names, content, True) == call_on(runtime, names, content, False)


def test_a_reshape_follows_its_sizes_though_it_is_empty(runtime):
    content = converted(
        lambda x: (
            tf.reshape(x[:0], [tf.shape(x)[0], 0, 2]),
            tf.reshape(x, tf.reverse(tf.shape(x), [0])),
        ),
        floats(None, None),
    )
    with Runner(content, runtime) as runner:
        for rows, columns in [(4, 0), (2, 3), (0, 1), (1, 2)]:
            empty, turned = runner([weights(rows, columns)])
            assert empty.shape == (rows, 0, 2)
            assert turned.tolist() == weights(rows, columns).reshape(columns, rows).tolist()


def test_an_ellipsis_can_stand_for_no_axis(runtime):
    x = weights(2, 3)
    (y,) = run(converted(lambda x: x[-1, ..., 1:], tf.TensorSpec(None)), [x], runtime)
    assert y.tolist() == x[-1, 1:].tolist()


def test_a_resize_can_move_a_node_between_xnnpack_and_a_fused_group(runtime):
    """Whether the division joins the root's group depends on their sizes."""

    def program(x):
        return x / tf.sqrt(tf.reduce_sum(tf.square(x), 1, True)) + 1

    with Runner(converted(program, floats(None, None, 3)), runtime) as runner:
        for shape in [(1, 1, 3), (3, 4, 3), (1, 1, 3), (2, 3, 3)]:
            np.testing.assert_allclose(runner([weights(*shape)])[0], program(weights(*shape)), 1e-6)


def test_a_loop_of_the_stock_converter_follows_a_resize(runtime):
    """2.14 does not apply XNNPACK to the body again."""

    def totals(runtime, content):
        interpreter = tflite_ops.Interpreter(model_content=content, runtime=runtime)
        interpreter.allocate_tensors()
        run = interpreter.get_signature_runner()
        return [run(x=np.ones((rows, 2), np.float32))["y"].sum() for rows in (1, 2, 3, 1)]

    @tf.function(input_signature=[floats(None, 2)])
    def twice(x):
        for _ in tf.range(2):
            x = x * x + 1
        return {"y": x}

    stock = tf.lite.TFLiteConverter.from_concrete_functions(
        [twice.get_concrete_function()], tf.Module()
    )
    assert call_on(runtime, totals, stock.convert()) == [10, 20, 30, 10]


def test_a_partition_steps_aside_as_often_as_it_must(runtime):
    def program(x):
        return tf.reshape(tf.nn.avg_pool2d(x, 2, 2, "VALID"), [2, 2, 4]) @ weights(2, 4, 3)

    with Runner(converted(program, floats(2, 4, 4, 2)), runtime) as runner:
        for first in (np.inf, np.nan, 1, np.inf):
            x = weights(2, 4, 4, 2)
            x.flat[0] = first
            np.testing.assert_allclose(runner([x])[0], program(x), 1e-6)


def test_one_hot_reads_all_of_a_large_index(runtime):
    content = converted(lambda ids: tf.one_hot(ids, 2, axis=0), tf.TensorSpec([3], tf.int64))
    (y,) = run(content, [np.int64([2**32 + 1, 1, -(2**32)])], runtime)
    assert y.tolist() == [[0, 0, 0], [0, 1, 0]]


def test_weights_are_summed_once_for_all_the_times_that_a_partition_steps_aside(runtime):
    kernel, dense = weights(3, 3, 8, 16) - 1, weights(64, 64)

    def program(images, cache):
        features = tf.nn.relu(tf.nn.conv2d(images, kernel, 1, "SAME"))
        return tf.concat([tf.reshape(features, [-1, 64]) @ dense, cache], 0)

    content = converted(program, floats(None, 2, 2, 8), floats(None, 64), quantize="dynamic")
    with Runner(content, runtime) as runner:
        for rows in (1, 0, 0, 1, 0):
            inputs = [weights(2, 2, 2, 8), weights(rows, 64)]
            np.testing.assert_allclose(runner(inputs)[0], program(*inputs), 2e-2)


def test_a_variable_meets_a_value_that_was_resized(runtime):
    def totals(runtime, content):
        interpreter = tflite_ops.Interpreter(model_content=content, runtime=runtime)
        interpreter.allocate_tensors()
        run = interpreter.get_signature_runner()
        return [run(x=np.ones((3, 3, 6, 1), np.float32))["y"].mean() for _ in range(3)]

    state = tf.Variable(tf.zeros([3, 3, 3, 1]))

    def accumulate(x):
        total = tf.identity(state.assign_add(tf.math.erf(tf.ones([3, 6]) @ x)))
        return {"y": total * total}

    assert call_on(runtime, totals, converted(accumulate, floats(None, 3, 6, 1))) == [1, 4, 9]
