"""A Keras 2 LSTM of a fixed batch size becomes one builtin, which must act as the layer does."""

import numpy as np
import tensorflow as tf
import tf_keras
from converting import ops_in
from repairs import floats
from support import RUNTIMES, Runner

from tflite_ops import converter


def test_each_call_starts_from_the_initial_state(tmp_path):
    x, state = tf_keras.Input([4, 3], 2), tf_keras.Input([2], 2)
    from_zero = tf_keras.layers.LSTM(2, return_sequences=True)(x)
    shared = tf_keras.layers.LSTM(2)(x, initial_state=[state, state])
    # The builtin would clip this cell at 10.
    large = tf_keras.layers.LSTM(2)(x, initial_state=[state, state + 15])
    module = tf.Module()
    module.model = tf_keras.Model([x, state], [from_zero, shared, large])

    @tf.function(input_signature=[tf.TensorSpec([2, 4, 3]), tf.TensorSpec([2, 2])], autograph=False)
    def serve(x, state):
        return dict(zip("abc", module.model([x, state]), strict=True))

    tf.saved_model.save(module, tmp_path, serve)
    content = converter.convert(tmp_path, check=False)
    assert ops_in(content)["UNIDIRECTIONAL_SEQUENCE_LSTM"] == 3
    inputs = {"x": floats(2, 4, 3), "state": floats(2, 2)}
    for runtime in RUNTIMES:
        with Runner(content, runtime, stock=True) as runner:
            for got in (runner(inputs), runner(inputs)):
                for name, expected in serve(**inputs).items():
                    np.testing.assert_allclose(got[name], expected, atol=1e-5)
