"""TensorFlow 1 graphs, and the functions that TensorFlow 2 makes of graphs."""

import numpy as np
import pytest
import tensorflow as tf
from converting import X, assert_close, assert_matches_tensorflow, ops_in, traced
from support import run
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.framework.function import Defun

from tflite_ops import converter

v1 = tf.compat.v1


def save(folder, function):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3], "node_name")
        y = function(x)
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(folder / "old"), {"x": x}, {"y": y})
    return folder / "old"


def test_reference_variables(tmp_path):
    def function(x):
        weights = v1.get_variable("weights", initializer=100 * X.T, use_resource=False)
        return tf.math.log_sigmoid(x @ tf.math.softplus(weights))

    folder = save(tmp_path, function)
    content = assert_matches_tensorflow(folder, {"x": X})
    assert ops_in(content) == {"FULLY_CONNECTED": 1, "LogSigmoid": 1}
    with pytest.raises(converter.ConversionError, match="convert the folder"):
        converter.convert(tf.saved_model.load(folder).signatures["serving_default"])


def test_loaded_signature_keeps_its_names(tmp_path):
    folder = save(tmp_path, lambda x: x * v1.get_variable("w", initializer=3.0, use_resource=True))
    loaded = tf.saved_model.load(folder)
    content = converter.convert(loaded.signatures["serving_default"])
    assert_close(run(content, {"x": X}), {"y": 3 * X})


def test_op_inside_a_defun_stays_whole(tmp_path):
    @Defun(tf.float32, shape_func=lambda op: [op.inputs[0].shape])
    def softplus(x):
        return tf.math.softplus(x)

    content = converter.convert(save(tmp_path, softplus))
    assert_close(run(content, {"x": 200 * X}), {"y": np.logaddexp(0, 200 * X)})


def test_frozen_and_pruned_functions():
    gain = tf.Variable(200.0)
    function = traced(lambda x: tf.math.softplus(gain * x)).get_concrete_function()
    frozen = convert_variables_to_constants_v2(function)
    graph = frozen.graph.as_graph_def()
    imported = v1.wrap_function(lambda: v1.import_graph_def(graph, name=""), [])
    for source in (frozen, imported.prune("x:0", "Identity:0")):
        outputs = run(converter.convert(source), {"x": X})
        assert_close(outputs, {"output_0": np.logaddexp(0, 200 * X)})
