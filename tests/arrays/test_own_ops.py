"""@tflite_ops.op, from the definition to a trained model on each runtime."""

import importlib
import json
import math
import textwrap

import keras
import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from native import graphs
from native.graphs import tensors_with_memory, vector
from support import call_on, run
from support.commands import command, python
from support.models import one_op

import tflite_ops
from tflite_ops import converter
from tflite_ops import math as m
from tflite_ops.arrays.own import import_files
from tflite_ops.model_file import load

pytestmark = pytest.mark.usefixtures("forget_own_ops")

X = np.linspace(-4, 4, 101)

MY_OPS = """\
import tflite_ops
from tflite_ops import math as m

@tflite_ops.op
def snake(x, *, alpha: float = 1.0):
    return x + m.square(m.sin(alpha * x)) / alpha

@tflite_ops.op
def gate(x, y, *, is_soft: bool = False):
    return m.where(x > y, snake(x, alpha=0.5), m.softplus(y, beta=2) if is_soft else 0.0)
"""


def exact_snake(x, alpha):
    return x + np.sin(alpha * x) ** 2 / alpha


def exact_gate(x, y, is_soft):
    return np.where(x > y, exact_snake(x, 0.5), np.logaddexp(0, 2 * y) / 2 * is_soft)


@pytest.fixture
def my_ops():
    namespace = {"__name__": "my_ops"}
    exec(MY_OPS, namespace)
    return namespace["snake"], namespace["gate"]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_on_arrays(my_ops, dtype):
    snake, gate = my_ops
    x, y = X.astype(dtype), X[::25, None].astype(dtype)
    wide_x, wide_y = x.astype(float), y.astype(float)
    tolerance = 4 * float(ml_dtypes.finfo(dtype).eps)
    for got, expected in (
        (snake(x, alpha=2), exact_snake(wide_x, 2)),
        (gate(x, y), exact_gate(wide_x, wide_y, False)),
        (gate(x, y, is_soft=True), exact_gate(wide_x, wide_y, True)),
    ):
        assert got.dtype == dtype
        np.testing.assert_allclose(got.astype(float), expected, tolerance, tolerance)


def test_on_numbers_in_place_and_on_many_tiles(my_ops):
    snake, _ = my_ops
    assert snake(1) == pytest.approx(exact_snake(1, 1), rel=1e-14)
    x = np.linspace(-4, 4, 100_003)
    expected = exact_snake(x, 1)
    assert snake(x, out=x) is x
    np.testing.assert_allclose(x, expected, 1e-14, 1e-14)
    with pytest.raises(TypeError, match="snake does not take int32"):
        snake(np.int32([1]))


def test_numbers_alone_take_the_type_of_the_op():
    @tflite_ops.op
    def step(x, *, height=2):
        return m.where(x > 0, 1, 0.1) * height * m.sqrt(2.0) + m.maximum(x, 0)

    expected = np.where(X > 0, 1, 0.1) * 2 * math.sqrt(2) + np.maximum(X, 0)
    np.testing.assert_allclose(step(X), expected, 1e-15)


# Each is a whole definition, then the line to blame within it and what the message must offer.
MISTAKES = [
    ("def f(x):\n y = x\n if y > 0:\n  return x\n return -x", 3, "m.where(condition, a, b)"),
    ("def f(x):\n return max(x, 0)", 2, "m.maximum"),
    ("def f(x, *, a=1.0):\n return x if a > 1 else -x", 2, "m.where"),
    ("def f(x, *, b=False):\n return math.sin(x) if b else x", 2, "same name in tflite_ops.math"),
    ("def f(x):\n y = x\n return np.sin(y)", 3, "functions of tflite_ops.math"),
    ("def f(x):\n return x.sum()", 2, "one element at a time"),
    ("def f(x):\n return x ** 0.5", 2, "m.pow"),
    ("def f(x):\n return m.sine(x)", 2, "no function 'sine'"),
    ("def f(x):\n return m.erf(x > 0)", 2, "erf does not take bool"),
    ("def f(x):\n return m.add(x, np.ones(3))", 2, "pass it as another input"),
    ("def f(x):\n return x * (x > 0)", 2, "m.where(condition, 1.0, 0.0)"),
    ("def f(x):\n return x > 0", 0, "m.where(condition, 1.0, 0.0)"),
    ("def f(x):\n m.sin(x)", 0, "must return one float"),
    ("def f(x):\n return x, x", 0, "must return one float"),
    ("def f(x, a=1.0):\n return x", 0, "put `*,` before it"),
    ("def f(x, *, a):\n return x", 0, "as its default"),
    ("def f(*xs):\n return xs[0]", 0, "name each input"),
    ("def f(x, *, out=1.0):\n return x", 0, "rename it"),
    ("def erf(x):\n return x", 0, "'erf' is already taken; rename it, for instance to my_erf"),
    ("def real_div(x):\n return x", 0, "'RealDiv' is already taken"),
    ("def flex_erf(x):\n return x", 0, "'FlexErf' is already taken"),
    ("def f(x):\n return x\n@tflite_ops.op\ndef f(x):\n return -x", 3, "'f' is already taken"),
]


@pytest.mark.parametrize(("definition", "line", "advice"), MISTAKES)
def test_a_mistake_is_blamed_on_the_users_line(definition, line, advice):
    namespace = {"tflite_ops": tflite_ops, "m": m, "np": np, "math": math, "__name__": "mine"}
    with pytest.raises((TypeError, ValueError)) as caught:
        exec(compile(f"@tflite_ops.op\n{definition}", "mine.py", "exec"), namespace)
    assert str(caught.value).startswith(f"mine.py:{line + 1}: ")
    assert advice in str(caught.value)


def test_a_notebook_may_run_its_cell_again():
    for cell, factor in (("<cell 1>", 2), ("<cell 2>", 3)):
        namespace = {"tflite_ops": tflite_ops, "__name__": "__main__"}
        exec(compile(f"@tflite_ops.op\ndef f(x): return {factor} * x", cell, "exec"), namespace)
        assert namespace["f"](1.0) == factor


def test_an_edited_module_may_be_reloaded(tmp_path):
    path = tmp_path / "edited_ops.py"
    path.write_text("import tflite_ops\n@tflite_ops.op\ndef f(x): return 2 * x")
    (module,) = import_files([path])
    path.write_text("import tflite_ops\n\n@tflite_ops.op\ndef f(x): return 3 * x")
    assert importlib.reload(module).f(1.0) == 3


def test_a_factory_cannot_make_two_ops_of_one_name():
    def times(factor):
        @tflite_ops.op
        def f(x):
            return factor * x

    times(2)
    with pytest.raises(ValueError, match=r"already made the op f.*keyword-only"):
        times(3)


def test_an_imported_file_runs_once_and_hides_no_library(tmp_path):
    path = tmp_path / "json.py"
    path.write_text("marker = object()")
    first, second = import_files([path, path])
    assert first is second
    assert __import__("json") is json


def test_an_own_op_never_stands_in_for_tensorflows_of_the_same_name():
    @tflite_ops.op
    def softmax(x):
        return m.where(x > 0, x, 0.5 * x)

    @tf.function(input_signature=[tf.TensorSpec([None], name="x")])
    def both(x):
        return {"theirs": tf.nn.softmax(x), "mine": softmax(x)}

    got = run(converter.convert(both, builtins_only=True), {"x": np.float32([-4])}, stock=True)
    assert got == {"theirs": 1, "mine": -2}
    wide = tf.function(lambda x: tf.nn.softmax(x), [tf.TensorSpec([None], tf.float64)])
    assert run(converter.convert(wide), [np.float64([-4, -4])])[0].tolist() == [0.5, 0.5]


def test_an_h5_file_keeps_an_own_op(my_ops, tmp_path):
    snake, _ = my_ops
    inputs = keras.Input([101], name="x")
    keras.Model(inputs, snake(inputs, alpha=2.0)).save(tmp_path / "snake.h5")
    content = converter.convert(tmp_path / "snake.h5", builtins_only=True)
    (got,) = run(content, [X[None].astype(np.float32)], stock=True)
    np.testing.assert_allclose(got[0], exact_snake(X, 2), atol=2e-6)


TRAIN = """
    import keras, numpy as np
    from my_ops import snake
    from tflite_ops import math as m

    keras.utils.set_random_seed(0)
    inputs = keras.Input([3], name="x")
    hidden = snake(keras.layers.Dense(8, name="first")(inputs), alpha=2.0)
    hidden = keras.layers.Dense(4, activation=snake)(hidden)
    model = keras.Model(inputs, {"y": keras.layers.Dense(1, activation=m.erf)(hidden)})
    x = np.random.default_rng(0).normal(size=(64, 3)).astype("float32")
    before = model.get_layer("first").kernel.numpy()
    model.compile("adam", "mse")
    losses = model.fit(x, {"y": np.sin(x[:, :1])}, epochs=5, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    assert (model.get_layer("first").kernel.numpy() != before).all()
    model.save("snake.keras")
    np.savez("expected.npz", x=x, y=model(x)["y"])
"""
RELOAD = """
    import my_ops, numpy as np, tensorflow as tf
    from tflite_ops import cli

    expected = np.load("expected.npz")
    got = tf.keras.models.load_model("snake.keras")(expected["x"])["y"]
    assert np.array_equal(got, expected["y"])
    raise SystemExit(cli.main(["convert", "snake.keras", "--import", "my_ops.py"]))
"""


def chain():
    return graphs.model([vector()], lambda add, x: add("SUB", add("Snake", add("ADD", x, x)), x))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Training, reloading and building each have a new process, as a user's would."""
    folder = tmp_path_factory.mktemp("snake")
    (folder / "my_ops.py").write_text(MY_OPS)
    for script in (TRAIN, RELOAD):
        done = python("-c", textwrap.dedent(script), cwd=folder)
        assert done.returncode == 0, done.stderr
    assert "tflite-ops build --ops my_ops.py" in done.stdout
    (folder / "gate.tflite").write_bytes(
        one_op("Gate", ("x", "z"), "float64", None, options={"is_soft": True})
    )
    (folder / "chain.tflite").write_bytes(chain())
    models = [f"--model={name}.tflite" for name in ("snake", "gate", "chain")]
    command("build", "--ops", "my_ops.py", *models, "-o", "libmine.so", cwd=folder)
    return folder


def test_snake_gives_tensorflows_results(folder, runtime, isa):
    data = np.load(folder / "expected.npz")
    got = run(
        folder / "snake.tflite", {"x": data["x"]}, runtime, isa=isa, library=folder / "libmine.so"
    )
    np.testing.assert_allclose(got["y"], data["y"], rtol=1e-5, atol=1e-5)


def test_snake_is_one_op_with_its_attribute(folder):
    operators = list(load(folder / "snake.tflite").operators())
    assert [each.name for each in operators[1::2]] == ["Snake", "Snake", "Erf"]
    assert [each.attributes["alpha"] for each in operators[1:4:2]] == [2, 1]


def test_several_inputs_broadcast_in_float64(folder, isa):
    z = X[::25, None].copy()
    got = run(folder / "gate.tflite", {"x": X, "z": z}, isa=isa, library=folder / "libmine.so")
    np.testing.assert_allclose(got["y"], exact_gate(X, z, True), 1e-14, 1e-14)


def test_an_own_op_is_fused_with_the_builtins_around_it(folder, runtime):
    content, library = chain(), str(folder / "libmine.so")
    fused, apart = (
        call_on(runtime, tensors_with_memory, content, {"fusion": fusion}, library)
        for fusion in (True, False)
    )
    assert (fused, len(apart)) == (["x", "SUB_2"], 4)
    (got,) = run(content, [X.astype(np.float32)], runtime, library=library)
    np.testing.assert_allclose(got, exact_snake(2 * X, 1) - X, atol=2e-6)


def test_without_its_library_the_error_names_the_op_and_the_command(folder, runtime):
    with pytest.raises(RuntimeError, match=r"(?s)Snake.*tflite-ops build.*--ops"):
        run(folder / "snake.tflite", {"x": np.ones((1, 3), np.float32)}, runtime)


def test_the_commands_take_the_library(folder, cli, monkeypatch):
    monkeypatch.chdir(folder)
    cli("run", "snake.tflite", "expected.npz", "--library", "libmine.so", "-o", "y.npy")
    np.testing.assert_allclose(np.load("y.npy"), np.load("expected.npz")["y"], 1e-5, 1e-5)
    assert "Nobody runs Snake" in cli("inspect", "snake.tflite")
    assert "library for: Erf, Snake" in cli("inspect", "snake.tflite", "--library", "libmine.so")
    assert "Snake" in cli("ops", "--library", "libmine.so")
    own = ["--import", "my_ops.py", "--library", "libmine.so"]
    assert "ok" in cli("verify", "snake.keras", "snake.tflite", *own)
    assert "snake" in command("bench", "snake", *own, "--peers", "none", "--seconds", 0)


def test_builtins_only_needs_no_library(folder, my_ops, runtime):
    data = np.load(folder / "expected.npz")
    model = converter.convert(folder / "snake.tflite", builtins_only=True)
    got = run(model, {"x": data["x"]}, runtime, stock=True)
    np.testing.assert_allclose(got["y"], data["y"], rtol=1e-5, atol=1e-5)


def test_int8_keeps_the_op_in_integers(folder, my_ops):
    data = np.load(folder / "expected.npz")
    samples = [{"x": data["x"]}]
    model = converter.convert(folder / "snake.tflite", quantize="int8", calibration=lambda: samples)
    snakes = [each for each in load(model).operators() if each.name == "Snake"]
    assert [each.inputs[0].dtype for each in snakes] == ["int8"] * 2
    got = run(model, samples[0], library=folder / "libmine.so")
    np.testing.assert_allclose(got["y"], data["y"], atol=0.1)  # Six layers of 8-bit rounding.
