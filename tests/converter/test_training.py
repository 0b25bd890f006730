"""Files that train: they follow TensorFlow, learn real data, and keep what they have learnt."""

from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from keras import layers
from safetensors.numpy import load_file
from sklearn.datasets import load_digits
from support import RUNTIMES, Runner
from support.commands import python
from support.training import keras_losses

from tflite_ops import converter, model_file
from tflite_ops.converter import ConversionError
from tflite_ops.converter.training import trace_signatures

PATH = {"checkpoint_path": np.array("state.safetensors")}
RESTORING = """
import sys
import numpy as np, tflite_ops
options = {"checkpoint_folder": "."}
interpreter = tflite_ops.Interpreter("digits.tflite", delegate_options=options)
infer, restore, train = map(interpreter.get_signature_runner, ["infer", "restore", "train"])
x, y = np.load("held_out.npz").values()
before = infer(x=x)["output"]
restore(checkpoint_path=np.array("state.safetensors"))
np.savez("found.npz", before, infer(x=x)["output"], [train(x=x, y=y)["loss"] for _ in range(2)])
assert "tensorflow" not in sys.modules
"""


def test_a_cnn_learns_the_digits_and_goes_on_in_a_new_process(tmp_path):
    images, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    x, y = np.float32(images[order].reshape(-1, 8, 8, 1) / 16), np.int32(labels[order])
    keras.utils.set_random_seed(0)
    normalized = [layers.BatchNormalization(momentum=0.9), layers.ReLU(), layers.MaxPooling2D()]
    head = [layers.Flatten(), layers.Dropout(0.2), layers.Dense(10, "softmax")]
    model = keras.Sequential(
        [keras.Input((8, 8, 1)), layers.Conv2D(16, 3, 1, "same"), *normalized, *head]
    )
    model.compile(keras.optimizers.Adam(0.005), "sparse_categorical_crossentropy")
    (file := tmp_path / "digits.tflite").write_bytes(converter.convert_trainable(model))
    held_out = {"x": x[:450], "y": y[:450]}
    batches = [{"x": x[k : k + 32], "y": y[k : k + 32]} for k in range(450, len(y), 32)]
    with Runner(file, delegate_options={"checkpoint_folder": str(tmp_path)}) as runner:
        losses = [runner(each, "train")["loss"] for each in batches * 10]
        scores = runner({"x": held_out["x"]}, "infer")["output"]
        runner(PATH, "save")
        next_losses = [runner(held_out, "train")["loss"] for _ in range(2)]
    # These agree only if the dropout's seed advances as in TensorFlow.
    expected = keras_losses(model, (each.values() for each in batches[:5]))
    np.testing.assert_allclose(losses[:5], expected, 1e-4)

    np.savez(tmp_path / "held_out.npz", **held_out)
    done = python("-c", RESTORING, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    before, restored, resumed_losses = np.load(tmp_path / "found.npz").values()
    assert (before.argmax(1) == held_out["y"]).mean() < 0.3
    assert (restored.argmax(1) == held_out["y"]).mean() >= 0.95
    np.testing.assert_array_equal(restored, scores)
    np.testing.assert_array_equal(resumed_losses, next_losses)


class Tutorial(tf.Module):
    """The steps of TFLite's tutorial on on-device training, which is written for Keras 2."""

    def __init__(self):
        dense = [tf_keras.layers.Dense(128, "relu", name="a"), tf_keras.layers.Dense(10, name="b")]
        self.model = tf_keras.Sequential([tf_keras.layers.Flatten(input_shape=(28, 28)), *dense])
        self.model.compile("sgd", tf_keras.losses.CategoricalCrossentropy(from_logits=True))

    @tf.function(input_signature=[tf.TensorSpec([None, 28, 28]), tf.TensorSpec([None, 10])])
    def train(self, x, y):
        weights = self.model.trainable_variables
        with tf.GradientTape() as tape:
            loss = self.model.loss(y, self.model(x))
        self.model.optimizer.apply_gradients(
            zip(tape.gradient(loss, weights), weights, strict=True)
        )
        return {"loss": loss}

    @tf.function(input_signature=[tf.TensorSpec([None, 28, 28])])
    def infer(self, x):
        logits = self.model(x)
        return {"output": tf.nn.softmax(logits), "logits": logits}

    @tf.function(input_signature=[tf.TensorSpec([], tf.string)])
    def save(self, checkpoint_path):
        named = {each.name: each.read_value() for each in self.model.weights}
        tf.raw_ops.Save(filename=checkpoint_path, tensor_names=[*named], data=[*named.values()])
        return {"checkpoint_path": checkpoint_path}

    @tf.function(input_signature=[tf.TensorSpec([], tf.string)])
    def restore(self, checkpoint_path):
        found = {}
        for each in self.model.weights:
            found[each.name] = tf.raw_ops.Restore(
                file_pattern=checkpoint_path, tensor_name=each.name, dt=each.dtype
            )
            each.assign(found[each.name])
        return found


def test_the_tutorials_module_trains_saves_and_restores(tmp_path):
    module, keys = Tutorial(), ("train", "infer", "save", "restore")
    signatures = {key: getattr(module, key).get_concrete_function() for key in keys}
    tf.saved_model.save(module, tmp_path / "saved", signatures)
    stock = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved"))
    stock.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    stock.experimental_enable_resource_variables = True
    content = converter.convert(stock)
    x = np.random.default_rng(0).random((20, 28, 28), np.float32)
    batch = {"x": x, "y": np.eye(10, dtype=np.float32)[np.arange(20) % 10]}
    expected = [module.train(**batch)["loss"] for _ in range(10)]
    options = {"checkpoint_folder": str(tmp_path)}
    for runtime in RUNTIMES:
        with Runner(content, runtime, delegate_options=options) as runner:
            np.testing.assert_allclose(
                [runner(batch, "train")["loss"] for _ in expected], expected, 1e-5
            )
            runner(PATH, "save")
        with Runner(content, runtime, delegate_options=options) as runner:
            runner(PATH, "restore")
            got = runner({"x": x}, "infer")["logits"]
        np.testing.assert_allclose(got, module.infer(x)["logits"], 0, 1e-5)


@pytest.mark.parametrize("api", [keras, tf_keras], ids=["keras_3", "keras_2"])
def test_named_ends_frozen_weights_and_a_refused_batch(api):
    a, b = api.Input([3], 4, name="a"), api.Input([2], 4, name="b")
    frozen = api.layers.Dense(7, "tanh", trainable=False)(api.layers.Concatenate()([a, b]))
    hidden = api.layers.BatchNormalization(momentum=0.5)(frozen)
    heads = {"kind": api.layers.Dense(3, "softmax")(hidden), "size": api.layers.Dense(1)(hidden)}
    model = api.Model([a, b], heads)
    model.compile("adam", {"kind": "sparse_categorical_crossentropy", "size": "mse"})
    content = converter.convert_trainable(model, check=False)
    train = model_file.load(content).signatures["train"]
    assert list(train.inputs) == ["a", "b", "y_kind", "y_size"]
    read = [op.outputs[0].shape for op in train.subgraph.operators if op.name == "READ_VARIABLE"]
    assert (7, 3) in read
    assert (5, 7) not in read

    normal = lambda size: np.random.default_rng(size).normal(size=(4, size)).astype("f")  # noqa: E731
    x, y = {"a": normal(3), "b": normal(2)}, {"kind": np.int32([0, 2, 1, 2]), "size": normal(1)}
    expected = keras_losses(model, [([*x.values()], y)] * 3)[:, 0]
    batch = x | {f"y_{name}": each for name, each in y.items()}
    for runtime in RUNTIMES:
        with Runner(content, runtime) as runner:
            with pytest.raises(RuntimeError, match=r"index 3 is outside \[0, 3\)"):
                runner(batch | {"y_kind": np.int32([0, 3, 1, 2])}, "train")
            np.testing.assert_allclose(
                [runner(batch, "train")["loss"] for _ in expected], expected, 1e-5
            )
            for name, value in model([*x.values()]).items():
                np.testing.assert_allclose(runner(x, "infer")[name], value, 0, 1e-5)


def test_labels_need_a_row_for_each_input():
    model = keras.Sequential([keras.Input([1]), layers.Dense(2, kernel_initializer="zeros")])
    model.compile("sgd", "mse")
    content = converter.convert_trainable(model, check=False)
    assert "BroadcastGradientArgs" not in {op.name for op in model_file.load(content).operators()}
    x = np.ones((3, 1), np.float32)
    for runtime in RUNTIMES:
        for shape in [(2, 3), (6,), (1, 2), (4, 2)]:
            with Runner(content, runtime) as runner:
                with pytest.raises(RuntimeError, match=r"RESHAPE|GATHER"):
                    runner({"x": x, "y": np.ones(shape, np.float32)}, "train")
                assert runner({"x": x, "y": np.ones((3, 2), np.float32)}, "train")["loss"] == 1


def test_a_models_own_train_step_is_used():
    class Halving(keras.Sequential):
        def train_step(self, data):
            self.weights[0].assign(self.weights[0] / 2)
            return {"total": keras.ops.sum(self(data))}

    model = Halving([keras.Input([2]), layers.Dense(1, kernel_initializer="ones")])
    model.compile("sgd")
    with Runner(converter.convert_trainable(model, check=False)) as runner:
        totals = [runner({"x": np.float32([[3, 5]])}, "train")["total"] for _ in range(2)]
    assert totals == [4, 2]


@pytest.mark.parametrize("api", [keras, tf_keras], ids=["keras_3", "keras_2"])
def test_the_metrics_of_an_own_train_step_are_those_of_one_batch(api):
    class Own(api.Sequential):
        def train_step(self, data):
            return super().train_step(data)

    model = Own([api.Input([1]), api.layers.Dense(1, kernel_initializer="ones")])
    model.compile(api.optimizers.SGD(0.0), "mse", metrics=["mae"])
    with Runner(converter.convert_trainable(model, check=False)) as runner:
        for x in (2, 5):
            batch = {"x": np.float32([[x]]), "y": np.float32([[0]])}
            assert runner(batch, "train") == {"loss": x * x, "mae": x}


def _inputs_of_train(model, labels=None):
    specs, _ = trace_signatures(model, labels)[1].structured_input_signature
    return {each.name: (each.dtype.name, *each.shape[1:]) for each in specs}


def test_labels_are_classes_for_each_spelling_of_a_sparse_cross_entropy():
    class Weighted(keras.losses.SparseCategoricalCrossentropy):
        pass

    def sparse_reconstruction(y, output):
        return keras.losses.mean_squared_error(y, output)

    of_logits = partial(keras.losses.sparse_categorical_crossentropy, from_logits=True)
    x = keras.Input([2])
    model = keras.Model(x, [layers.Dense(3, name=name)(x) for name in "abc"])
    model.compile("sgd", [Weighted(), of_logits, sparse_reconstruction])
    found = _inputs_of_train(model)
    assert [found[f"y_{name}"] for name in "abc"] == [("int32",), ("int32",), ("float32", 3)]


@pytest.mark.parametrize("api", [keras, tf_keras], ids=["keras_3", "keras_2"])
def test_labels_go_by_their_outputs_name_and_only_with_a_loss(api):
    x = api.Input([2])
    b, a = api.layers.Dense(3, name="b")(x), api.layers.Dense(4, name="a")(x)
    for outputs, losses in [({"a": a, "b": b}, {"b": "mse"}), ([a, b], [None, "mse"])]:
        model = api.Model(x, outputs)
        model.compile("sgd", losses)
        assert _inputs_of_train(model) == {"x": ("float32", 2), "y_b": ("float32", 3)}
    model = api.Model(x, [b, a])
    model.compile("sgd", "mse")
    labels = {"a": tf.TensorSpec([None, 4]), "b": tf.TensorSpec([None, 3])}
    assert _inputs_of_train(model, labels)["y_a"] == ("float32", 4)


def test_a_checkpoint_has_every_variable_whatever_its_name(tmp_path):
    class Alike(tf_keras.Sequential):
        def train_step(self, data):
            return {"total": sum(each.assign_add(1.0) for each in counters)}

    counters = [tf.Variable(0.0, name=name) for name in ("n", "n_2", "n")]
    model = Alike([tf_keras.layers.Dense(1, input_shape=[1])])
    model.compile("sgd")
    model.counters = counters
    content = converter.convert_trainable(model, check=False)
    with Runner(content, delegate_options={"checkpoint_folder": str(tmp_path)}) as runner:
        runner(PATH, "save")
    assert len(load_file(tmp_path / "state.safetensors")) == len(counters)


def test_labels_that_do_not_suit_are_refused():
    x, y = keras.Input([2], name="x"), keras.Input([2], name="y")
    model = keras.Model([x, y], layers.Dense(1)(x * y))
    model.compile("sgd", "mse")
    with pytest.raises(ConversionError, match="the input 'y' has the name of the labels"):
        converter.convert_trainable(model)
    model = keras.Sequential([keras.Input([6, 2]), layers.Dense(4)])
    model.compile("sgd", "ctc")
    with pytest.raises(ConversionError, match=r"y is float32 \(None, 6, 4\); .* give labels="):
        converter.convert_trainable(model)


def test_a_model_that_cannot_train_is_refused():
    model = keras.Sequential([keras.Input([2]), layers.Dense(1, trainable=False)])
    with pytest.raises(ConversionError, match="no optimizer; call its compile"):
        converter.convert_trainable(model)
    model.compile("sgd", "mse")
    with pytest.raises(ConversionError, match="no trainable weights"):
        converter.convert_trainable(model)
    with pytest.raises(TypeError, match="cannot train a str; give a compiled Keras model"):
        converter.convert_trainable("model.keras")
    with pytest.raises(ConversionError, match="training needs float activations"):
        converter.convert_trainable(model, quantize="int8", calibration=[])
    with pytest.raises(ConversionError, match="checkpoints need our library"):
        converter.convert_trainable(model, builtins_only=True)
