"""What the stock converter accepts and a stock kernel does not: it runs, or is refused at once."""

import numpy as np
import pytest
import tensorflow as tf
from converting import X, assert_close, assert_matches_tensorflow, ops_in, traced
from repairs import assert_right, converted, floats
from support import run

from tflite_ops import converter, model_file


def test_reverse_takes_any_axes():
    def function(x):
        computed = tf.shape(x)[0] + [-2, 0]
        return [tf.reverse(x, axes) for axes in ([1, 2], [0, -1], [0, 1, 2], [], [-1], computed)]

    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    assert_matches_tensorflow(traced(function, (None, 3, 4)), {"x": x})


def test_segment_sum_with_empty_segments():
    def function(x):
        computed = tf.cast(tf.abs(x[:, 0]) > 0.5, tf.int32) * -2 + 3
        return [tf.math.segment_sum(x, ids) for ids in ([0, 1], [1, 1], [0, 3], computed)]

    assert_matches_tensorflow(traced(function), {"x": X})


@pytest.mark.parametrize("block", [[2], [2, 2], [1, 2, 2], [2, 2, 1, 2]])
def test_blocks_of_a_value_of_unknown_rank(block):
    def function(x, y):
        def either(x, y):
            return tf.cond(tf.size(x) % 2 < 1, lambda: x, lambda: y)

        margins = [[0, 2]] * len(block)
        spread = tf.space_to_batch(either(x, y), block, margins)
        return spread, tf.batch_to_space(either(spread, y), block, margins)

    specs = [tf.TensorSpec([2, 2, None, 2, 2], name="x"), tf.TensorSpec([None] * 6, name="y")]
    x = np.arange(64, dtype=np.float32).reshape(2, 2, 4, 2, 2)
    source = tf.function(function, specs, autograph=False)
    assert_matches_tensorflow(source, {"x": x, "y": x[None]})


def test_branches_that_give_other_sizes_keep_the_rank():
    def function(x):
        chosen = tf.cond(tf.size(x) > 3, lambda: x, lambda: tf.ones([1, 2, 3]))
        return tf.matmul(chosen, [[2.0], [3.0]], adjoint_a=True)

    source = traced(function, (None, 2, None))
    for size in (1, 4):
        content = assert_matches_tensorflow(source, {"x": np.full([size, 2, 1], 5, np.float32)})
    assert len(model_file.load(content).subgraphs[0].outputs[0].shape) == 3


def test_six_dimensions():
    def function(x):
        y = x[:1, ..., :1] + 1
        counts, others = (tf.cast(10 * each, tf.int32) for each in (x, y))
        return [
            *(tf.nn.relu(x - y), x * y, x / y, 3 / y),
            *(counts ^ others, tf.bitwise.right_shift(counts, others // 8)),
            *((x > 0.3) & (y < 1.5), (x > 0.3) | (y < 1.5)),
            *(x[:, 1, ..., ::-1], x[:, None, 0, 1:], tf.slice(x, [0, 1, 0, 0, 0, 1], [-1] * 6)),
        ]

    x = np.random.default_rng(0).uniform(0, 1, (2,) * 6).astype(np.float32)
    assert_matches_tensorflow(traced(function, (None, *x.shape[1:])), {"x": x})


def test_six_dimensions_in_a_type_that_we_lack_need_the_newest_runtime():
    source = traced(lambda x: x - x[..., :1], (2,) * 6, "int32")
    with pytest.raises(converter.ConversionError, match=r"SUB at .* at most 5 dimensions"):
        converter.convert(source)
    x = np.arange(64, dtype=np.int32).reshape((2,) * 6)
    outputs = run(converter.convert(source, newest_runtime=True), {"x": x})
    assert_close(outputs, {"output_0": x % 2})


@pytest.mark.parametrize("shape", [(None, 2, 2, 3), (None, None, None, 3)])
def test_same_convolution_as_large_as_its_image(shape):
    random = np.random.default_rng(0)
    weights, x = (random.uniform(-1, 1, s).astype(np.float32) for s in [(2, 2, 3, 4), (2, 2, 2, 3)])

    def function(x):
        # A size that depends on the values keeps XNNPACK away on 2.14.
        image = tf.gather(x, tf.where(x[:, 0, 0, 0] < 2)[:, 0])
        return [tf.nn.conv2d(image, weights, strides, "SAME") for strides in (1, 2, [1, 2])]

    assert_matches_tensorflow(traced(function, shape), {"x": x})


@pytest.mark.parametrize("shapes", ["static", "dynamic"])
def test_products_that_the_oldest_runtime_gets_wrong(shapes):
    programs = {
        "matrices": (lambda x, y: tf.matmul(x, y, True), floats(4, 3, 2), floats(1, 3, 5)),
        "integers": (tf.multiply, np.arange(4).reshape(1, 2, 1, 2, 1), np.int64([2, 3])),
        "alike": (tf.multiply, np.ones((1, 2, 1, 2, 1), np.int32), np.int32([[[[[2, 3]]]]])),
    }
    content = assert_right(programs, shapes)
    assert ops_in(converter.convert(content, check=False)) == ops_in(content)


def test_a_number_added_to_a_transposed_convolution():
    def shifted(x):
        return tf.nn.conv2d_transpose(x, floats(3, 3, 3, 2), [1, 7, 7, 3], 2) - 1

    assert_right({"x": (shifted, floats(1, 4, 4, 2))})


def test_segment_sum_raises_on_a_negative_id(runtime):
    content, inputs, _ = converted({"x": (tf.math.segment_sum, floats(3), np.int32([-5, 0, 2]))})
    with pytest.raises(RuntimeError, match="SEGMENT_SUM"):
        run(content, inputs, runtime, stock=True)


def test_a_transpose_of_seven_dimensions():
    source = traced(lambda x: tf.transpose(x), (None, *[2] * 6), "float16")
    assert_matches_tensorflow(source, {"x": np.float16(floats(3, *[2] * 6))})


def test_a_slice_that_adds_a_sixth_axis():
    source = traced(lambda x: x[1:, None, :, ::-1], (None, 2, 3, 2, 2))
    assert_matches_tensorflow(source, {"x": floats(3, 2, 3, 2, 2)})


def test_roll_between_quantized_layers(runtime):
    weights = np.float32(np.random.default_rng(0).normal(size=(8, 8)))
    specs = [tf.TensorSpec([None, 8], name="x")]
    source = tf.function(lambda x: {"y": tf.roll(x @ weights, 1, 0) @ weights}, specs)
    x = np.float32(np.random.default_rng(1).uniform(-1, 1, (256, 8)))
    content = converter.convert(source, quantize="int8", calibration=[x], check=False)
    expected = source(x)["y"].numpy()
    error = run(content, {"x": x}, runtime)["y"] - expected
    assert np.linalg.norm(error) < 0.05 * np.linalg.norm(expected)


def test_a_variable_may_meet_itself(runtime):
    state = tf.Variable(tf.zeros([2, 3]))

    def function(x):
        v = state.assign_add(x)
        return {"square": v * v, "twice": tf.concat([v, v], 0)}

    source = traced(function, [2, 3])
    expected = {"square": X * X, "twice": np.concatenate([X, X])}
    content = converter.convert(source, check=False)
    assert_close(run(content, {"x": X}, runtime, stock=True), expected)
    owner = tf.Module()
    owner.state = state
    stock = tf.lite.TFLiteConverter.from_concrete_functions([source.get_concrete_function()], owner)
    assert_close(run(stock.convert(), {"x": X}, runtime), expected)


def wide_depthwise():
    def function(x, w):
        return tf.nn.relu(tf.nn.depthwise_conv2d(x, w, [1] * 4, "SAME"))

    data = {"x": floats(2, 3, 2, 2500), "w": floats(2, 1, 2500, 2)}
    specs = [tf.TensorSpec([None, 3, 2, 2500], name="x"), tf.TensorSpec([2, 1, 2500, 2], name="w")]
    return tf.function(function, specs, autograph=False), data


def test_a_depthwise_convolution_is_split_where_the_stock_kernel_would_hang():
    function, data = wide_depthwise()
    content = converter.convert(function, check=False)
    layers = [x for x in model_file.load(content).operators() if x.name == "DEPTHWISE_CONV_2D"]
    assert [each.outputs[0].shape[-1] for each in layers] == [4832, 168]
    (y,) = run(content, data).values()
    np.testing.assert_allclose(y, function(**data), atol=1e-5)


def test_the_delegate_ends_a_stock_files_wide_depthwise_convolution():
    function, data = wide_depthwise()
    concrete = function.get_concrete_function()
    content = tf.lite.TFLiteConverter.from_concrete_functions([concrete], tf.Module()).convert()
    (y,) = run(content, data).values()
    np.testing.assert_allclose(y, function(**data), atol=1e-5)
