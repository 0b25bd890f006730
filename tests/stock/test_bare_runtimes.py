"""With `builtins_only`, the file itself puts right what our delegate would have."""

from functools import cache

import numpy as np
import pytest
import tensorflow as tf
from stock.edge_cases import IMAGE, PROGRAMS, on
from stock.test_edge_cases import eager
from support import call_on
from support.compiled_models import assert_compiled_model_agrees

from tflite_ops import converter, model_file

NAMES = [
    *("max_0", "min_1", "max_None", "argmax", "argmin", "sum_1", "mean_0", "mean_None", "add_n"),
    *("concat", "concat_nothing", "index", "index_from_end", "slice", "slice_rest", "reflect"),
    *("symmetric", "gather_batched", "gather_nd", "scatter_nd", "clip", "maximum", "relu"),
]
CASES = {f"{name}-float32": PROGRAMS[f"{name}-float32"] for name in NAMES} | on(
    IMAGE,
    global_max=lambda x: tf.reduce_max(x, [1, 2], keepdims=True),
    larger=lambda x: tf.maximum(x[:1, :, :1], -x),
    separate_axes=lambda x: tf.reduce_mean(x, [0, 2], keepdims=True),
    run_time_index=lambda x: x[0, ..., tf.shape(x)[1] - 3, :],
)


def bare_results(runtime, content, inputs):
    """For `call_on`. A failure gives its message."""
    from tflite_ops.runtime.runtimes import interpreter_module

    found = []
    for x in inputs:
        interpreter = interpreter_module(runtime).Interpreter(model_content=content)
        try:
            # On 2.14 a signature runner alone does not apply XNNPACK.
            interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], x.shape)
            interpreter.allocate_tensors()
            outputs = interpreter.get_signature_runner()(x=x)
            found.append([outputs[f"output_{k}"] for k in range(len(outputs))])
        except (RuntimeError, ValueError) as error:
            found.append(str(error))
    return found


@cache
def in_builtins(function, *shape):
    source = tf.function(function, [tf.TensorSpec(shape, name="x")], autograph=False)
    return converter.convert(source, builtins_only=True, check=False)


def assert_agrees(function, shape, inputs, runtime):
    found = call_on(runtime, bare_results, in_builtins(function, *shape), inputs)
    for x, got in zip(inputs, found, strict=True):
        wanted = eager(function, x)
        if wanted is None:
            assert isinstance(got, str) or not any(each.size for each in got), repr(x)
        elif isinstance(got, str):
            # The stock Python API cannot return some empty tensors.
            assert "Invalid tensor size" in got, repr(x)
            assert not all(each.size for each in wanted), repr(x)
        else:
            for actual, value in zip(got, wanted, strict=True):
                np.testing.assert_allclose(actual, value, 1e-5, 1e-5, err_msg=repr(x), strict=True)
            if runtime == "litert" and tf.TensorShape(shape).is_compatible_with(x.shape):
                assert_compiled_model_agrees(in_builtins(function, *shape), None, {"x": x})


@pytest.mark.parametrize("name", CASES)
def test_edge_cases(name, runtime):
    case = CASES[name]
    assert_agrees(case.function, case.spec.shape, case.inputs(), runtime)


def means(x):
    return tf.reduce_mean(x), tf.reduce_sum(x, [0, 1]), tf.reduce_mean(tf.reshape(x, [-1]))


@pytest.mark.parametrize("shape", [(None, None, 3), (1999, 2001, 3)])
def test_the_mean_of_a_photo(shape, runtime):
    photo = np.random.default_rng(0).integers(100, 256, (1999, 2001, 3), np.uint8).astype("f")
    (found,) = call_on(runtime, bare_results, in_builtins(means, *shape), [photo])
    exact = photo.mean(dtype="d"), photo.sum((0, 1), "d"), photo.mean(dtype="d")
    for actual, value in zip(found, exact, strict=True):
        np.testing.assert_allclose(actual, value, rtol=1e-5)


def test_short_sums_and_indices_in_range_stay_as_they_are():
    model = in_builtins(lambda x: tf.reduce_mean(x, [1, 2])[:, 3], None, 7, 7, 8)
    assert [each.name for each in model_file.load(model).operators()] == ["MEAN", "STRIDED_SLICE"]


def native_ops(x):
    shift = tf.cast(x[0, 0, 0, 0], tf.int32) + 1
    patches = [
        tf.image.extract_patches(x, [1, 2, 3, 1], [1, 2, 2, 1], [1, 2, 1, 1], padding)
        for padding in ("SAME", "VALID")
    ]
    return tf.roll(x, shift, 1), *patches, tf.math.cumprod(x, 3)


def test_forms_follow_a_resize_of_a_static_shape(runtime):
    shapes = [(1, 4, 6, 2), (1, 6, 4, 2), (3, 7, 9, 2)]
    inputs = [np.arange(np.prod(shape), dtype="f").reshape(shape) for shape in shapes]
    assert_agrees(native_ops, shapes[0], inputs, runtime)


def test_size_and_pools_follow_a_resize_and_cumprod_refuses_one(runtime):
    def results(name, shapes, *operands, **keywords):
        graph = model_file.Subgraph([model_file.Tensor("x", shape=shapes[0])])
        graph.outputs = [graph.add(name, *graph.inputs, *operands, **keywords)]
        graph.outputs[0].name = "output_0"
        content = model_file.to_bytes(model_file.Model.of(graph))
        content = converter.convert(content, builtins_only=True, check=False)
        return call_on(runtime, bare_results, content, [np.ones(each, "f") for each in shapes])

    assert results("Size", [(2, 3), (5, 4)], dtype="int32", shape=()) == [[6], [20]]
    window = {"ksize": [1, 2, 2, 2, 1], "strides": [1, 2, 2, 2, 1], "padding": "VALID"}
    volumes = [(1, 2, 2, 2, 1), (3, 4, 6, 8, 2)]
    _, (pooled,) = results("MaxPool3D", volumes, options=window, shape=(1,) * 5)
    np.testing.assert_array_equal(pooled, np.ones((3, 2, 3, 4, 2), "f"), strict=True)
    axis = model_file.constant(0, "int32")
    same, longer = results("Cumprod", [(3,), (6,)], axis, dtype="float32", shape=(3,))
    assert same[0].tolist() == [1, 1, 1]
    assert "reshape" in longer.lower()
