"""An error names what stops the op and where it was written, and following its advice works."""

import re

import keras
import numpy as np
import pytest
import runtime_probes
import tensorflow as tf
from support import run

from tflite_ops import converter, model_file
from tflite_ops.converter import ConversionError
from tflite_ops.inspection import inspect
from tflite_ops.model_file import Model, Subgraph, Tensor

KERNEL = np.ones([3, 3, 4, 2], np.float32)
IMAGE = [2, 8, 8, 4]


def source(function, shape, dtype="float32"):
    return tf.function(function, [tf.TensorSpec(shape, dtype, "x")], autograph=False)


def refusal(model, **options):
    with pytest.raises(ConversionError) as caught:
        converter.convert(model, check=False, **options)
    return str(caught.value)


def line_of(function, offset=0):
    return f"{__file__}:{function.__code__.co_firstlineno + offset}"


def single(x):
    return tf.cast(x, tf.float32)


def convolve(x, strides=1):
    return tf.nn.conv2d(x, KERNEL.astype(x.dtype.as_numpy_dtype), strides, "SAME")


# What fails, the advice, and what follows the advice.
CASES = {
    "type": (
        source(lambda x: convolve(x), IMAGE, "int32"),
        "Conv2D .* not with int32 as input 0; cast that to .*float32",
        source(lambda x: convolve(single(x)), IMAGE, "int32"),
    ),
    "our type": (
        source(lambda x: tf.tensor_scatter_nd_max(x, [[0]], x[-1:]), [4], "complex64"),
        "TensorScatterMax .* not with complex64 as input 0; cast that to .*float32",
        source(lambda x: tf.tensor_scatter_nd_max(abs(x), [[0]], abs(x[-1:])), [4], "complex64"),
    ),
    "layout": (
        source(lambda x: tf.nn.depth_to_space(x, 2, "NCHW"), IMAGE),
        "DepthToSpace .* data_format=NCHW: put the channels last",
        source(lambda x: tf.nn.depth_to_space(tf.transpose(x, [0, 2, 3, 1]), 2), IMAGE),
    ),
    "strides": (
        source(lambda x: convolve(x, [2, 1, 1, 1]), IMAGE),
        r"Conv2D .* strides=\[2, 1, 1, 1\]",
        source(lambda x: convolve(x[::2]), IMAGE),
    ),
    "Python": (
        source(lambda x: tf.numpy_function(np.sin, [x], tf.float32), [3]),
        "PyFunc .* it calls Python",
        source(tf.sin, [3]),
    ),
}


def assert_runs(model):
    content = converter.convert(model, check=False)
    inputs = model_file.load(content).subgraphs[0].inputs
    arrays = [np.ones([5 if size < 0 else size for size in x.shape], x.dtype) for x in inputs]
    for got, expected in zip(run(content, arrays), tf.nest.flatten(model(*arrays)), strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-3)


@pytest.mark.parametrize("name", CASES)
def test_advice_names_the_cause_and_works(name):
    failing, pattern, repaired = CASES[name]
    message = refusal(failing)
    assert re.search(pattern, message), message
    assert re.search(rf"\({re.escape(__file__)}:\d+\)", message), message
    assert not re.search("--ops|Flex|tflite-ops convert", message)
    assert_runs(repaired)


def factor(x):
    return tf.raw_ops.CholeskyGrad(l=x, grad=x)


def in_a_branch(x):
    return tf.cond(x[0, 0] > 0, lambda: tf.function(factor)(x) + 1, lambda: x)


def test_line_inside_a_branch_and_a_call():
    assert f"CholeskyGrad at 'CholeskyGrad' ({line_of(factor, 1)})" in refusal(
        source(in_a_branch, [2, 2])
    )


def test_only_the_node_that_fails_is_named():
    def function(x):
        fine = tf.nn.depth_to_space(x, 2)
        return fine + 1, tf.nn.depth_to_space(x, 2, "NCHW")

    message = refusal(source(function, IMAGE))
    assert re.findall(r"\((\S+:\d+)\)", message) == [line_of(function, 2)]


@pytest.mark.parametrize("has_debug_info", [False, True])
def test_line_of_a_saved_model(has_debug_info, tmp_path):
    options = tf.saved_model.SaveOptions(save_debug_info=has_debug_info)
    tf.saved_model.save(tf.Module(), tmp_path, source(factor, [2, 2]), options)
    place = f" ({line_of(factor, 1)})" * has_debug_info
    assert f"CholeskyGrad at 'CholeskyGrad'{place}: " in refusal(tmp_path)


def test_line_of_a_keras_layer_is_given_only_if_the_user_wrote_it():
    class Factor(keras.Layer):
        def call(self, x):
            return tf.raw_ops.CholeskyGrad(l=x, grad=x)

    x = keras.Input([2, 2])
    files = keras.Input([], dtype="string", batch_size=1)
    text = keras.layers.Lambda(tf.io.decode_compressed, (), name="unzip")(files)
    message = refusal(keras.Model([x, files], [text, Factor()(x)]))
    assert re.findall(r"\((\S+:\d+)\)", message) == [line_of(Factor.call, 1)]
    assert re.search(r"DecodeCompressed at '\S*unzip\S*':", message)


def test_failure_of_the_stock_converter_is_one_line_that_names_the_node():
    def function(x):
        return tf.quantization.quantize(x, 0, 1, tf.qint32).output

    message = refusal(source(function, [3]))
    assert f"QuantizeV2 at 'QuantizeV2' ({line_of(function, 1)}): " in message
    assert "qint32" in message
    assert "\n" not in message
    assert len(message) < 300 + len(__file__)


def test_inspection_knows_tensorflows_ops():
    graph = Subgraph([Tensor("x", shape=(4,))])
    graph.outputs = [
        graph.add(name, *graph.inputs) for name in ("CholeskyGrad", "FlexPyFunc", "Mine")
    ]
    blames_the_user = {op.name: "--ops" in op.advice for op in inspect(Model.of(graph)).ops}
    assert blames_the_user == {"CholeskyGrad": False, "FlexPyFunc": False, "Mine": True}


def test_mediapipes_transposed_convolution_is_stock():
    name = "Convolution2DTransposeBias"
    content = runtime_probes.xnnpack_probes()[name]
    assert [op.runner for op in inspect(model_file.load(content)).ops] == ["stock"]
    assert "newest_runtime=True" in refusal(content)
    for options in ({"newest_runtime": True}, {"allow_ops": [name]}):
        (y,) = run(converter.convert(content, **options), [np.ones([1, 2, 2, 1], "f")], stock=True)
        np.testing.assert_array_equal(y, np.full([1, 4, 4, 1], 2))
