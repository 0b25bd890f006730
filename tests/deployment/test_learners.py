"""The trainable models that take too long to convert in `make test`."""

import keras
import numpy as np
import pytest
from support import RUNTIMES, Runner
from support.training import keras_losses

from tflite_ops import converter, model_file
from tflite_ops.models import learners


@pytest.mark.parametrize("kind", learners.KINDS)
def test_fifty_steps_of_adam_follow_tensorflow(kind):
    model = learners.build(kind)
    content = converter.convert_trainable(model)
    batches = [learners.example_inputs(model, (16, 16, 5)[step % 3], step) for step in range(50)]
    expected = keras_losses(model, (each.values() for each in batches))
    assert expected[-9:].mean() < 0.98 * expected[:9].mean()
    x = batches[0]["x"]
    for runtime in RUNTIMES:
        with Runner(content, runtime) as runner:
            losses = [runner(each, "train")["loss"] for each in batches]
            np.testing.assert_allclose(losses, expected, 1e-3, err_msg=runtime)
            np.testing.assert_allclose(runner({"x": x}, "infer")["output"], model(x), 0, 1e-2)


def assert_follows_keras(model, content, tolerance):
    batches = [learners.example_inputs(model, 4, step) for step in range(5)]
    expected = keras_losses(model, (each.values() for each in batches))
    for runtime in RUNTIMES:
        with Runner(content, runtime) as runner:
            losses = [runner(each, "train")["loss"] for each in batches]
        np.testing.assert_allclose(losses, expected, tolerance, err_msg=runtime)


def classifier(x, features, optimizer):
    model = keras.Model(x, keras.layers.Dense(learners.CLASSES, "softmax")(features))
    model.compile(optimizer, "sparse_categorical_crossentropy")
    return model


OPTIMIZERS = {
    "muon": lambda: keras.optimizers.Muon(0.05),
    "schedule_free": lambda: keras.optimizers.ScheduleFreeAdamW(0.05),
    "loss_scale": lambda: keras.optimizers.LossScaleOptimizer(
        keras.optimizers.Adam(0.05), dynamic_growth_steps=2
    ),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizers_that_are_more_than_a_rule_for_each_element(name):
    keras.utils.set_random_seed(0)
    x = keras.Input([4])
    model = classifier(x, keras.layers.Dense(5, "tanh")(x), OPTIMIZERS[name]())
    assert_follows_keras(model, converter.convert_trainable(model), 1e-4)


def test_a_head_on_a_quantized_backbone():
    keras.utils.set_random_seed(0)
    x = keras.Input([8, 8, 16])
    features = keras.layers.Conv2D(64, 3, activation="relu", trainable=False)(x)
    model = classifier(x, keras.layers.GlobalAveragePooling2D()(features), "adam")
    content = converter.convert_trainable(model, quantize="dynamic")
    convolutions = (each for each in model_file.load(content).operators() if each.name == "CONV_2D")
    assert [each.inputs[1].dtype for each in convolutions] == ["int8", "int8"]
    assert_follows_keras(model, content, 1e-2)
