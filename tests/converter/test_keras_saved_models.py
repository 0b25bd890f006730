"""A Keras 3 model keeps its weights, whichever way it became a SavedModel."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from converting import assert_close
from keras import layers
from support import RUNTIMES, Runner, run

from tflite_ops import converter
from tflite_ops.converter.internals import SavedModel

STEPS = np.linspace(-1, 1, 24, dtype=np.float32).reshape(2, 4, 3)


def save_plainly(model, folder):
    tf.saved_model.save(model, folder)


def save_in_a_module(model, folder):
    module = tf.Module()
    module.model = model
    spec = tf.TensorSpec(model.input.shape)
    tf.saved_model.save(module, folder, tf.function(lambda x: model(x)).get_concrete_function(spec))


def export(model, folder):
    model.export(folder)


def test_dense_layer_of_ones(tmp_path):
    model = keras.Sequential([keras.Input([3]), layers.Dense(2, kernel_initializer="ones")])
    tf.saved_model.save(model, tmp_path)
    assert run(converter.convert(tmp_path), [np.float32([[1, 2, 3]])])[0].tolist() == [[6, 6]]


@pytest.mark.parametrize("save", [save_plainly, save_in_a_module, export])
def test_layers_with_every_kind_of_variable(save, tmp_path):
    stack = [layers.LSTM(4), layers.BatchNormalization(), layers.Dropout(0.5)]
    model = keras.Sequential([keras.Input([None, 3]), *stack, layers.Dense(2, "softplus")])
    model = keras.Model(model.inputs[0], model.outputs[0])
    random = np.random.default_rng(0)
    model.set_weights([random.uniform(0.1, 1, each.shape) for each in model.get_weights()])
    save(model, tmp_path)
    content = converter.convert(tmp_path)
    for runtime in RUNTIMES:
        assert_close({"y": run(content, [STEPS], runtime)[0]}, {"y": model(STEPS)})


def test_export_with_dropout_inside_a_recurrent_layer(tmp_path):
    """The graph then holds the state of a seed, though inference drops nothing."""
    x = keras.Input([None, 3])
    model = keras.Model(x, layers.LSTM(2, dropout=0.5, recurrent_dropout=0.5)(x))
    model.export(tmp_path)
    with Runner(converter.convert(tmp_path)) as runner:
        for _ in range(2):
            assert_close({"y": runner([STEPS])[0]}, {"y": model(STEPS)})


def test_state_starts_from_its_saved_value(tmp_path):
    x = keras.Input(batch_shape=STEPS.shape)
    model = keras.Model(x, layers.SimpleRNN(2, stateful=True)(x))
    model(STEPS)
    tf.saved_model.save(model, tmp_path)
    with Runner(converter.convert(tmp_path)) as runner:
        for _ in range(2):
            assert_close({"y": runner([STEPS])[0]}, {"y": model(STEPS)})


def test_variable_without_a_value_is_refused(tmp_path):
    tf.saved_model.save(keras.Sequential([keras.Input([3]), layers.Dense(2)]), tmp_path)
    saved = SavedModel.FromString((tmp_path / "saved_model.pb").read_bytes())
    nodes = saved.meta_graphs[0].graph_def.node
    for node in [node for node in nodes if node.op == "AssignVariableOp"]:
        nodes.remove(node)
    (tmp_path / "saved_model.pb").write_bytes(saved.SerializeToString())
    with pytest.raises(converter.ConversionError, match=r"no value for the variable '.*dense"):
        converter.convert(tmp_path)
