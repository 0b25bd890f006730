"""Files that Keras 2 wrote load through tf_keras."""

import importlib.util

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from converting import assert_close
from support import run
from tf_keras import layers

from tflite_ops import converter
from tflite_ops.converter import ConversionError

IMAGES = np.random.default_rng(0).normal(size=(2, 4, 4, 3)).astype(np.float32)
NAMES = ["model.h5", "model.keras"]


def saved(path, *stack):
    model = tf_keras.Sequential([tf_keras.Input([4, 4, 3], name="x"), *stack])
    model = tf_keras.Model(model.input, model.output)
    model.save(path)
    return {"output_0": model(IMAGES)}


def converted(path, **options):
    return run(converter.convert(path, check=False, **options), {"x": IMAGES})


def recurrent():
    depthwise = layers.DepthwiseConv2D(2, activation="hard_sigmoid")
    return [depthwise, layers.BatchNormalization(), layers.Reshape([9, 3]), layers.LSTM(2)]


@pytest.fixture
def no_tf_keras(monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *rest: None if name == "tf_keras" else find(name, *rest),
    )


@pytest.mark.parametrize("name", NAMES)
def test_layers_that_keras_3_cannot_load(name, tmp_path):
    expected = saved(tmp_path / name, *recurrent())
    assert_close(converted(tmp_path / name), expected)


def test_hdf5_under_the_newer_extension(tmp_path):
    expected = saved(tmp_path / "model.h5", layers.Dense(2))
    assert_close(converted((tmp_path / "model.h5").rename(tmp_path / "OLD.KERAS")), expected)


def test_mobilenet_v3(tmp_path):
    """Its hard swish is made of TensorFlow ops on Keras tensors, which only Keras 2 has."""
    whole = tf_keras.applications.MobileNetV3Small((32, 32, 3), weights=None, include_top=False)
    model = tf_keras.Model(whole.input, whole.get_layer("expanded_conv/project").output)
    model.save(tmp_path / "model.h5")
    images = np.random.default_rng(0).uniform(0, 255, (1, 32, 32, 3)).astype(np.float32)
    (y,) = run(converter.convert(tmp_path / "model.h5"), [images])
    assert_close({"y": y}, {"y": model(images)})


@pytest.mark.parametrize("name", NAMES)
def test_lambda_needs_trust(name, tmp_path):
    expected = saved(tmp_path / name, layers.Lambda(lambda x: tf.math.erf(x)))
    with pytest.raises(ConversionError, match="safe_mode=False"):
        converted(tmp_path / name)
    assert_close(converted(tmp_path / name, safe_mode=False), expected)


def test_custom_layer_of_either_keras(tmp_path):
    def layer_of(library):
        return type("Bump", (library.layers.Layer,), {"call": lambda self, x: tf.math.erf(x)})

    path = tmp_path / "model.h5"
    expected = saved(path, layers.Dense(2), layer_of(tf_keras)())
    with pytest.raises(ConversionError, match=r"Bump.*custom_objects"):
        converted(path)
    for library in (tf_keras, keras):
        assert_close(converted(path, custom_objects={"Bump": layer_of(library)}), expected)
    saved(path, *recurrent(), layer_of(tf_keras)())
    with pytest.raises(ConversionError, match=r"derive Bump from tf_keras\.layers\.Layer"):
        converted(path, custom_objects={"Bump": layer_of(keras)})


def test_without_tf_keras_a_file_is_right_or_says_to_install_it(no_tf_keras, tmp_path):
    expected = saved(tmp_path / "plain.h5", layers.Conv2D(2, 2, activation="relu"))
    assert_close(converted(tmp_path / "plain.h5"), expected)
    for name, stack in {
        "other_slope.h5": [layers.Activation("hard_sigmoid")],
        "depthwise.h5": [layers.DepthwiseConv2D(2)],
        "plain.keras": [layers.Dense(2)],
    }.items():
        saved(tmp_path / name, *stack)
        with pytest.raises(ConversionError, match=r"from Keras 2\..*pip install 'tf_keras==2\."):
            converted(tmp_path / name)
