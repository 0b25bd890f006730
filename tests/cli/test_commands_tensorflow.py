"""demo, convert and verify."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from support import run
from support.commands import command
from support.models import one_op

from tflite_ops.converter.checking.differences import largest_errors


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    spec = [tf.TensorSpec([None, 3], tf.float32, "x")]
    signatures = {
        "serving_default": tf.function(lambda x: {"y": tf.math.erf(x)}, input_signature=spec),
        "other": tf.function(lambda x: {"y": tf.acos(x), "n": x > 0}, input_signature=spec),
    }
    tf.saved_model.save(tf.Module(), str(folder / "modèle v1.0"), signatures)

    def wiggle(x):
        return tf.asinh(x)

    inputs = keras.Input([3], name="x")
    keras.Model(inputs, keras.layers.Dense(4, activation=wiggle)(inputs)).save(folder / "m.keras")
    (folder / "layers.py").write_text("import tensorflow as tf\ndef wiggle(x): return tf.asinh(x)")
    np.save(folder / "x.npy", np.random.default_rng(0).normal(size=(30, 3)))
    return folder


@pytest.fixture(autouse=True)
def folder(sources, monkeypatch):
    monkeypatch.chdir(sources)


def test_demo_is_quiet_and_shows_the_refusal_and_the_error():
    result = json.loads(command("demo", "--json"))
    assert "Erf" in result["stock_error"]
    # A price is a difference of terms up to 150, whose ULP is 1.5e-5; each side loses two or three.
    assert result["absolute_error"] < 1e-4


def test_convert_then_verify(cli):
    assert "needs the tflite-ops library for: Acos, Erf" in cli("convert", "modèle v1.0")
    model = "modèle v1.0.tflite"
    report = json.loads(cli("verify", "modèle v1.0", model, "--json"))
    assert report["passed"]
    assert len(report["outputs"]) == 3
    assert "ok" in cli("verify", "modèle v1.0", model, "x.npy", "--signature", "other")
    assert "does not need" in cli("convert", model, "-o", "bare.tflite", "--builtins-only")
    run("bare.tflite", {"x": np.ones((1, 3), np.float32)}, signature="other", stock=True)


def test_verify_fails_on_a_wrong_model(cli):
    Path("tanh.tflite").write_bytes(one_op("Tanh", shape=(-1, 3)))
    status, out, _ = cli.run("verify", "modèle v1.0", "tanh.tflite")
    assert (status, "FAILED" in out) == (1, True)
    cli("verify", "modèle v1.0", "tanh.tflite", "--tolerance", 0.5)
    Path("z.tflite").write_bytes(one_op("Erf", ["z"], shape=(-1, 3)))
    assert "does not take the model's inputs" in cli.error("verify", "modèle v1.0", "z.tflite")
    np.save("nan.npy", np.full((1, 3), np.nan))
    assert "nothing but NaN" in cli.error("verify", "modèle v1.0", "tanh.tflite", "nan.npy")


def test_import_and_calibration(cli):
    assert "--import" in cli.error("convert", "m.keras")
    source = ["m.keras", "--import", "layers.py"]
    cli("convert", *source, "--quantize", "int8", "--calibration", "x.npy")
    assert "int8" in cli("inspect", "m.tflite")
    cli("verify", "m.keras", "m.tflite", "x.npy", *source[1:], "--tolerance", 0.1)


def test_calibration_uses_every_sample_of_a_last_batch(cli):
    Path("asinh.tflite").write_bytes(one_op("Asinh", shape=(4, 1)))
    np.save("five.npy", [[0.1], [0.2], [0.3], [0.4], [5]])
    cli("convert", "asinh.tflite", "-o", "q.tflite", "--quantize=int8", "--calibration=five.npy")
    (got,) = run("q.tflite", [np.full((4, 1), 5, np.float32)])
    np.testing.assert_allclose(got, np.arcsinh(5), atol=0.02)


def test_a_recurrent_model_is_calibrated_for_a_bare_runtime(cli):
    inputs = keras.Input([None, 3], name="x")
    model = keras.Model(inputs, {"y": keras.layers.LSTM(4)(inputs)})
    model.save("lstm.keras")
    x = np.load("x.npy").reshape(6, 5, 3).astype(np.float32)
    np.save("steps.npy", x)
    cli("convert", "lstm.keras", "--builtins-only", "--quantize=int8", "--calibration=steps.npy")
    got = run("lstm.tflite", {"x": x}, stock=True)
    np.testing.assert_allclose(got["y"], model(x)["y"], atol=0.03)


@pytest.mark.parametrize("name", ["empty.keras", "text.h5", "cut.keras", "cut.tflite", "folder"])
def test_a_bad_source_is_one_line(cli, name):
    contents = {
        "empty.keras": b"",
        "text.h5": b"not a model",
        "cut.keras": Path("m.keras").read_bytes()[:-99],
        "cut.tflite": one_op("Erf")[:99],
    }
    Path(name).write_bytes(contents[name]) if name in contents else Path(name).mkdir()
    assert name in cli.error("convert", name, "-o", "out.tflite")
    assert not Path("out.tflite").exists()


@pytest.mark.parametrize(
    ("got", "expected", "errors"),
    [
        ([np.nan, np.inf, 2], [np.nan, np.inf, 2], (0, 0)),
        ([np.nan, 1], [1.0, 1], (np.inf, np.inf)),
        ([-np.inf], [np.inf], (np.inf, np.inf)),
        ([0.5, 4], [0.0, 4], (0.5, 0.25)),
        ([-1e9, -1e9, 3], [-1e9, -1e9, 2], (1, 0.05)),
        ([2**60], [2**60 + 1], (1, 1)),
        ([[1.0]], [1.0], (np.inf, np.inf)),
        (1.5, 1.0, (0.5, 0.5)),
    ],
)
def test_the_measure_of_error(got, expected, errors):
    assert largest_errors(np.array(got), np.array(expected)) == errors
