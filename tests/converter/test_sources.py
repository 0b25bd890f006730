"""Every kind of source converts, keeps its names, and is left as it was."""

import copy
import shutil
import threading
from collections import namedtuple
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from converting import X, assert_close, assert_matches_tensorflow, ops_in, traced
from google.protobuf import text_format
from support import RUNTIMES, Runner, run
from support.conversions import stock_converter

from tflite_ops import converter, model_file
from tflite_ops.converter import ConversionError
from tflite_ops.converter.internals import SavedModel


class Network(tf.Module):
    def __init__(self):
        self.weights = tf.Variable(np.linspace(-1, 1, 9, dtype=np.float32).reshape(3, 3))

    @tf.function(input_signature=[tf.TensorSpec([None, 3], name="x")])
    def forward(self, x):
        return {"y": self.nested(x @ self.weights)}

    @tf.function(input_signature=[tf.TensorSpec([None, None], name="z")])
    def other(self, z):
        return {"w": self.nested(z) + tf.math.erf(z)}

    @tf.function
    def nested(self, x):
        return tf.math.softplus(x)


@pytest.fixture(scope="module")
def network():
    return Network()


@pytest.fixture(scope="module")
def folder(network, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "mon modèle v2"
    tf.saved_model.save(
        network, folder, {"other": network.other, "serving_default": network.forward}
    )
    return folder


def keras_network(activation="softplus"):
    features = keras.Input((3,), name="features")
    hidden = keras.layers.Dense(4, activation)(features)
    hidden = keras.layers.Dropout(0.5)(keras.layers.BatchNormalization()(hidden))
    return keras.Model(features, keras.layers.Dense(2)(hidden))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_saved_model_keeps_its_signatures_and_its_files(network, folder):
    before = contents(folder)
    content = converter.convert(folder)
    assert contents(folder) == before
    for runtime in RUNTIMES:
        with Runner(content, runtime) as runner:
            assert_close(runner({"x": X}, "serving_default"), network.forward(X))
            assert_close(runner({"z": X.T}, "other"), network.other(X.T))
            assert_close({"y": runner([X])[0]}, network.forward(X))


def test_saved_model_converts_alike_however_it_is_named(folder, tmp_path, monkeypatch):
    expected = converter.convert(folder)
    # TensorFlow itself would take the brackets for a pattern.
    as_text = tmp_path / "model [text]"
    as_text.mkdir()
    (as_text / "variables").symlink_to(folder / "variables")
    graph = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    (as_text / "saved_model.pbtxt").write_text(text_format.MessageToString(graph))
    monkeypatch.chdir(folder)
    for source in (f"{folder}/", folder / "saved_model.pb", "saved_model.pb", Path(), as_text):
        assert converter.convert(source) == expected, source


@pytest.mark.parametrize("form", ["object", "model.keras", "model.h5", "export", "converter"])
def test_keras_model(form, tmp_path):
    source = model = keras_network()
    if form == "export":
        model.export(source := tmp_path / form)
    elif form == "converter":
        source = tf.lite.TFLiteConverter.from_keras_model(model)
    elif form != "object":
        model.save(source := tmp_path / form)
    content = converter.convert(source)
    assert_close(run(content, {"features": X}), {"output_0": model(X)})
    assert ops_in(content)["Softplus"] == 1


def test_sequential_and_subclassed_keras_models():
    class Pair(keras.Model):
        def call(self, sides):
            return {"sum": tf.math.erf(sides["left"]) + sides["right"]}

    sequential = keras.Sequential([keras.Input((3,), name="x"), keras.layers.Dense(2, "mish")])
    assert_close(run(converter.convert(sequential), {"x": X}), {"output_0": sequential(X)})
    pair, sides = Pair(), {"left": X, "right": 2 * X}
    with pytest.raises(ConversionError, match="never been called"):
        converter.convert(pair)
    expected = pair(sides)
    assert_close(run(converter.convert(pair), sides), expected)


def test_subclassed_keras_model_with_several_arguments():
    class Unrecorded(keras.Model):
        def call(self, x, offset):
            return tf.math.erf(x) - offset

    class Recorded(Unrecorded):
        def build(self, x_shape, offset_shape):
            pass

    inputs = {"x": X, "offset": 2 * X}
    recorded, unrecorded = Recorded(), Unrecorded()
    expected = {"output_0": recorded(X, 2 * X)}
    assert_close(run(converter.convert(recorded), inputs), expected)
    unrecorded(X, 2 * X)
    with pytest.raises(ConversionError, match=r"argument 'offset'.*keras\.Input"):
        converter.convert(unrecorded)
    declared = [keras.Input((3,), name=name) for name in inputs]
    wrapped = keras.Model(declared, unrecorded(*declared))
    assert_close(run(converter.convert(wrapped), inputs), expected)


def test_subclassed_keras_model_that_needs_integers_says_how_to_declare_them():
    class Lookup(keras.Model):
        def call(self, rows):
            return tf.gather(X, rows)

    model = Lookup()
    model(np.int32([1, 0]))
    with pytest.raises(ConversionError, match=r"fails on float32 inputs.*keras\.Input"):
        converter.convert(model)


def test_keras_names_and_order():
    b, a = keras.Input((3,), name="Second Thing"), keras.Input((3,), name="a", dtype="int32")
    outputs = [keras.ops.erf(b) * keras.ops.cast(a, "float32"), keras.ops.arcsin(b)]
    counts = np.arange(6, dtype=np.int32).reshape(2, 3)
    listed = keras.Model([b, a], outputs)
    content = converter.convert(listed)
    expected = dict(zip(("output_0", "output_1"), listed([X, counts]), strict=True))
    assert_close(run(content, {"Second Thing": X, "a": counts}), expected)
    assert_close(dict(zip(expected, run(content, [X, counts]), strict=True)), expected)

    keyed = keras.Model({"a": a, "b": b}, {"product": outputs[0], "angle": outputs[1]})
    inputs = {"a": counts, "b": X}
    assert_close(run(converter.convert(keyed), inputs), keyed(inputs))


def test_keras_model_with_a_lookup_table():
    words = keras.Input((2,), name="words", dtype="string")
    rows = keras.layers.StringLookup(vocabulary=["a", "b", "c"])(words)
    model = keras.Model(words, keras.ops.softplus(keras.layers.Embedding(4, 2)(rows)))
    given = np.array([[b"c", b"z"]])
    outputs = run(converter.convert(model), {"words": given})
    assert_close(outputs, {"output_0": model(tf.constant(given))})


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_keras_file_with_a_custom_activation(name, tmp_path):
    def bump(x):
        return tf.math.erf(x) * x

    model = keras_network(bump)
    model.save(tmp_path / name)
    with pytest.raises(ConversionError, match=r"bump.*custom_objects"):
        converter.convert(tmp_path / name)
    content = converter.convert(tmp_path / name, custom_objects={"bump": bump})
    assert_close(run(content, {"features": X}), {"output_0": model(X)})


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_keras_file_with_a_lambda(name, tmp_path):
    x = keras.Input((3,), name="x")
    model = keras.Model(x, keras.layers.Lambda(lambda x: tf.math.erf(x))(x))
    model.save(tmp_path / name)
    with pytest.raises(ConversionError, match="safe_mode=False"):
        converter.convert(tmp_path / name)
    content = converter.convert(tmp_path / name, safe_mode=False)
    assert_close(run(content, {"x": X}), {"output_0": model(X)})


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_lambda_layer_of_a_named_function_needs_no_trust(name, tmp_path):
    def bump(x):
        return tf.math.erf(x)

    x = keras.Input((3,), name="x")
    keras.Model(x, keras.layers.Lambda(bump)(x)).save(tmp_path / name)
    assert ops_in(converter.convert(tmp_path / name, custom_objects={"bump": bump})) == {"Erf": 1}


def test_functions(network, folder):
    loaded = tf.saved_model.load(folder)
    concrete = network.forward.get_concrete_function()
    for source in (network.forward, concrete, loaded.signatures["serving_default"], loaded.forward):
        assert_close(run(converter.convert(source), {"x": X}), network.forward(X))


def test_function_with_nested_unused_and_repeated_values():
    Pair = namedtuple("Pair", "first second")

    @tf.function
    def function(features, gain, unused, *, Shift):
        y = tf.math.erf(features["a"]) * gain + features["b"] + Shift
        return {"y": y, "again": y, "pair": Pair(Shift, tf.constant(2.0)), "nothing": None}

    spec = tf.TensorSpec([None, 3])
    concrete = function.get_concrete_function({"a": spec, "b": spec}, 3.0, spec, Shift=spec)
    inputs = {"features_a": X, "features_b": 2 * X, "unused": X, "Shift": 3 * X}
    y = tf.math.erf(X) * 3 + 5 * X
    expected = {"y": y, "again": y, "pair_first": 3 * X, "pair_second": np.float32(2)}
    assert_close(run(converter.convert(concrete), inputs), expected)


def test_names_that_differ_only_in_case():
    spec = tf.TensorSpec([None, 3])
    function = tf.function(lambda X, x: {"Y": X - x, "y": x}).get_concrete_function(spec, spec)
    assert_close(run(converter.convert(function), {"X": X, "x": 3 * X}), {"Y": -2 * X, "y": 3 * X})


def test_control_flow():
    def function(x):
        def step(i, y):
            return i + 1, tf.cond(i % 2 == 0, lambda: tf.math.softplus(y), lambda: tf.math.erfc(y))

        return tf.while_loop(lambda i, y: i < tf.shape(x)[0] + 1, step, (0, x))[1]

    content = assert_matches_tensorflow(traced(function), {"x": X})
    assert ops_in(content).keys() >= {"WHILE", "IF", "Softplus", "Erfc"}


def test_switch_case():
    weights = tf.Variable(X[0])

    def function(x, index):
        branches = [lambda: tf.math.erf(x), lambda: x * tf.math.expm1(weights), lambda: -x]
        return {"y": tf.switch_case(index, branches)}

    source = tf.function(function, [tf.TensorSpec([None, 3]), tf.TensorSpec([], tf.int32)])
    content = converter.convert(source)
    for runtime in RUNTIMES:
        with Runner(content, runtime) as runner:
            for index in np.int32([0, 1, 2, 3, -1]):
                assert_close(runner({"x": X, "index": np.array(index)}), source(X, index))


def test_variable_that_changes_is_not_folded(runtime):
    total = tf.Variable(tf.ones(3))

    def function(x):
        total.assign_add(x)
        return {"y": tf.math.log1p(total)}

    with Runner(converter.convert(traced(function, [3])), runtime) as runner:
        for calls in (1, 2):
            assert_close(runner({"x": X[1]}), {"y": np.log1p(1 + calls * X[1])})
    assert total.numpy().tolist() == [1, 1, 1]


def test_signature_that_only_assigns_is_not_silently_emptied(tmp_path):
    module = tf.Module()
    module.gain = tf.Variable(1.0)

    def reset():
        module.gain.assign(5.0)
        return {}

    signatures = {"reset": traced(reset), "apply": traced(lambda x: x * module.gain)}
    tf.saved_model.save(module, tmp_path, signatures)
    with pytest.raises(ConversionError, match="'reset' returns nothing"):
        converter.convert(tmp_path)


def test_configured_converters_choose_signatures_and_stay_unchanged(network, folder):
    chosen = tf.lite.TFLiteConverter.from_saved_model(str(folder), signature_keys=["other"])
    functions = [each.get_concrete_function() for each in (network.forward, network.other)]
    several = tf.lite.TFLiteConverter.from_concrete_functions(functions, network)
    for stock, keys in ((chosen, {"other"}), (several, {"forward", "other"})):
        before = copy.copy(vars(stock)), copy.deepcopy(vars(stock.target_spec))
        content = converter.convert(stock)
        assert model_file.load(content).signatures.keys() == keys
        assert_close(run(content, {"z": X}, signature="other"), network.other(X))
        assert (vars(stock), vars(stock.target_spec)) == before


def test_stock_conversions_on_another_thread_are_unaffected():
    function = traced(lambda x: tf.math.softplus(x) + tf.math.log1p(x))
    alone = stock_converter(function).convert()
    beside = []
    thread = threading.Thread(
        target=lambda: beside.extend(stock_converter(function).convert() for _ in range(4))
    )
    thread.start()
    ours = [converter.convert(function)]
    while thread.is_alive():
        ours.append(converter.convert(function))
    assert beside == [alone] * 4
    assert "Softplus" not in ops_in(alone)
    assert all(ops_in(each) == {"Softplus": 1, "Log1p": 1, "ADD": 1} for each in ours)


def test_bad_sources_name_the_cause(folder, tmp_path):
    for name in ("notes.txt", "cut.keras", "cut.h5", "cut.tflite", "damaged/saved_model.pb"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"not a model")
    (tmp_path / "bare").mkdir()
    (tmp_path / "bare/saved_model.pb").write_bytes((folder / "saved_model.pb").read_bytes())
    tf.saved_model.save(tf.Module(), tmp_path / "unsigned")
    ragged = traced(lambda x: tf.RaggedTensor.from_tensor(x))
    tf.saved_model.save(tf.Module(), tmp_path / "ragged", ragged)
    shutil.copytree(folder, tmp_path / "short")
    next((tmp_path / "short/variables").glob("*.data-*")).write_bytes(b"cut")
    causes = {
        tmp_path / "short": "cannot read the SavedModel's variables",
        tmp_path / "ragged": "'output_0' .* is ragged or sparse",
        traced(lambda x: {"a": {"b": x}, "a_b": -x}): "two outputs would be named 'a_b'",
        traced(lambda x: x * tf.gather(X[0], tf.size(X))): "GatherV2 fails .* not in",
        tmp_path / "missing": "no such file",
        tmp_path / "notes.txt": "not a model that we can read",
        tmp_path / "cut.keras": "not a Keras model",
        tmp_path / "cut.h5": "cannot load",
        tmp_path / "cut.tflite": "tflite",
        tmp_path / "damaged": "not a SavedModel's graph",
        tmp_path / "bare": "lacks its variables",
        tmp_path / "unsigned": "no signature",
        tmp_path: "has no saved_model.pb",
        tf.function(tf.math.erf): "no input signature",
        np.sin: "cannot convert a ufunc",
    }
    for source, cause in causes.items():
        with pytest.raises((ValueError, TypeError, FileNotFoundError), match=cause) as caught:
            converter.convert(source)
        assert "\n" not in str(caught.value)
