"""tflite_ops.math and own ops on tensors: values, gradients, saving, and one op after convert."""

import keras
import numpy as np
import pytest
import scipy.special
import tensorflow as tf
from converting import X, assert_close, assert_matches_tensorflow, ops_behind, ops_in, traced
from support import run
from support.commands import python
from support.conversions import stock_converter

import tflite_ops
from tflite_ops import converter, model_file
from tflite_ops import math as m
from tflite_ops.converter import ConversionError
from tflite_ops.language import dtypes as dt
from tflite_ops.ops import registry

ON_FLOATS = {
    name: op
    for name, op in registry.elementwise_ops().items()
    if op.accuracy.ieee and ((dt.float64,) * len(op.inputs), dt.float64) in op.signatures
}
# TensorFlow has no gradient for these inputs either.
NO_GRADIENT = {("betainc", 0), ("betainc", 1), ("zeta", 0), ("polygamma", 0)}


def typical_inputs(op):
    random = np.random.default_rng(0)
    inputs = [random.uniform(low, high, 8) for low, high in op.typical]
    return [np.round(inputs[0]), *inputs[1:]] if op.name == "polygamma" else inputs


@pytest.mark.parametrize("name", ON_FLOATS)
def test_value_and_gradient(name):
    op = ON_FLOATS[name]
    inputs = typical_inputs(op)
    tensors = list(map(tf.constant, inputs))

    def exact(*arrays):
        with np.errstate(all="ignore"):
            return op.accuracy.ieee(np, scipy.special, *arrays, **op.attributes)

    with tf.GradientTape(persistent=True) as tape:
        tape.watch(tensors)
        y = getattr(m, name)(*tensors)
    np.testing.assert_allclose(y, exact(*inputs), rtol=1e-6, atol=1e-12)
    for position, x in enumerate(inputs):
        if (name, position) not in NO_GRADIENT:
            step = 1e-6 * abs(x)
            up, down = ([*inputs[:position], x + s, *inputs[position + 1 :]] for s in (step, -step))
            slope = (exact(*up) - exact(*down)) / (2 * step)
            gradient = tape.gradient(y, tensors[position], unconnected_gradients="zero")
            np.testing.assert_allclose(gradient, slope, rtol=1e-4, atol=1e-7)


def test_other_inputs_take_the_type_of_the_tensor():
    x = tf.Variable([1.0, -2.0], dtype=tf.float64)
    assert m.multiply(x, 0.1).numpy().tolist() == [0.1, -0.2]
    assert m.pow(np.float32([2, 4]), x).numpy().tolist() == [2, 1 / 16]
    assert m.where(x > 0, 1, 0).dtype == tf.float32
    assert m.exp(tf.constant([0])).dtype == tf.float32
    assert m.erf(tf.constant([0], tf.bfloat16)).dtype == tf.bfloat16
    with pytest.raises(TypeError, match="erf does not take int32"):
        m.erf(tf.constant([1]))
    with pytest.raises(TypeError, match="float64 and float32"):
        m.pow(x, tf.constant(1.0))


def test_attributes_keep_every_bit():
    source = traced(lambda x: m.scale(x, scale=0.1, bias=1e-300), dtype="float64")
    content = converter.convert(source)
    (only,) = ops_behind(content)["output_0"]
    assert only.attributes == {"scale": 0.1, "bias": 1e-300, "bias_after_scale": True}
    x = X.astype(np.float64)
    assert_close(run(content, {"x": x}), {"output_0": x * 0.1 + 1e-300}, 0, 0)


def test_stock_converter_still_takes_a_model_with_our_functions():
    content = stock_converter(traced(lambda x: m.scale(m.trunc(4 * x), bias=0.5))).convert()
    assert_close(run(content, {"x": X}, stock=True), {"output_0": np.trunc(4 * X) + 0.5})


def test_model_that_takes_a_gradient_converts():
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = m.erf(x) + m.scale(m.tanhshrink(x), scale=2)
        return y, tape.gradient(y, x)

    assert_matches_tensorflow(traced(slope, (2, 3)), {"x": X})


@pytest.fixture
def wave(forget_own_ops):
    @tflite_ops.op
    def wave(x, y, *, alpha: float = 1.0):
        return m.where(x > 0, m.erf(alpha * x), m.softplus(x, beta=alpha)) * y

    return wave


@pytest.mark.parametrize("form", ["model.keras", "export"])
def test_keras_model_trains_saves_reloads_and_converts(wave, form, tmp_path):
    x = keras.Input((3,), name="x")
    hidden = keras.layers.Dense(3, m.erf)(x)
    model = keras.Model(x, m.scale(wave(hidden, m.frac(x) + wave(x, 0.5), alpha=2.0), scale=3))
    model.compile(keras.optimizers.SGD(0.02), "mse")
    losses = [model.train_on_batch(X, X, return_dict=True)["loss"] for _ in range(3)]
    assert losses[-1] < losses[0]

    path = tmp_path / form
    if form == "export":
        model.export(path)
        loaded = tf.saved_model.load(path)
        reloaded = loaded.serve
    else:
        model.save(path)
        reloaded = keras.saving.load_model(path)
    np.testing.assert_allclose(reloaded(X), model(X), rtol=1e-5)
    content = converter.convert(path)
    assert ops_in(content) == {
        "FULLY_CONNECTED": 1,
        "Erf": 1,
        "Frac": 1,
        "Wave": 2,
        "ADD": 1,
        "Scale": 1,
    }
    waves = [each for each in model_file.load(content).operators() if each.name == "Wave"]
    assert sorted(each.attributes["alpha"] for each in waves) == [1, 2]


@pytest.mark.parametrize(
    "imports", ["tflite_ops.math, tensorflow, keras", "keras, tflite_ops.math"]
)
def test_keras_reloads_our_ops_once_math_is_imported(imports, tmp_path):
    x = keras.Input((3,))
    keras.Model(x, m.frac(keras.layers.Activation(m.erf)(x) + 2)).save(tmp_path / "model.keras")
    model = "keras.saving.load_model('model.keras')"
    script = f"import {imports}; print(float({model}(keras.ops.ones((1, 3)))[0, 0]))"
    done = python("-c", script, cwd=tmp_path)
    assert done.returncode == 0, done.stderr[-2000:]
    assert float(done.stdout) == pytest.approx(scipy.special.erf(1), abs=1e-6)


def test_own_op_that_was_not_imported_is_named(wave, tmp_path):
    module = tf.Module()
    tf.saved_model.save(module, tmp_path, traced(lambda x: wave(x, x, alpha=3.0)))
    registry.unregister(registry.all_ops()["wave"])
    with pytest.raises(ConversionError, match=r"Wave.*--import"):
        converter.convert(tmp_path)
    (only,) = ops_behind(converter.convert(tmp_path, allow_ops=["Wave"]))["output_0"]
    assert (only.name, only.attributes) == ("Wave", {"alpha": 3})


def test_own_op_does_not_take_over_the_tensorflow_op_of_its_name(forget_own_ops):
    @tflite_ops.op
    def softmax(x):
        return x + 6

    content = assert_matches_tensorflow(traced(lambda x: tf.nn.softmax(x)), {"x": X})
    assert ops_in(content) == {"SOFTMAX": 1}
