"""The commands that need no TensorFlow."""

import fcntl
import json
import os
import pickle
import pty
import struct
import subprocess
import sys
import termios
from pathlib import Path

import numpy as np
import pytest
from scipy import special
from support.commands import PACKAGE_PARENT, command, python
from support.models import one_op
from support.runtimes import tflite_runtime_python

from tflite_ops import files, model_file
from tflite_ops.model_file import Model, Quantization, Subgraph, Tensor
from tflite_ops.ops import registry

X = np.arange(6.0).reshape(2, 3)
HOSTILE = "a\x1b[2J\nb\u202e"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("erf.tflite").write_bytes(one_op("Erf", shape=(-1, 3)))
    Path("sub.tflite").write_bytes(one_op("SUB", inputs=("a", "b"), shape=(-1, 3)))
    np.save("x.npy", X)


SAVERS = {
    "float64": lambda f: np.save(f, X),
    "int64": lambda f: np.save(f, X.astype(np.int64)),
    "float16": lambda f: np.save(f, X.astype(np.float16)),
    "fortran": lambda f: np.save(f, np.asfortranarray(X, np.float32)),
    "big-endian": lambda f: np.save(f, X.astype(">f4")),
    "unnamed npz": lambda f: np.savez(f, X),
    "compressed, with labels": lambda f: np.savez_compressed(f, labels=np.array([None]), x=X),
}


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
def test_run_takes_arrays_as_users_save_them(cli, save):
    with open("my data=1", "wb") as stream:
        save(stream)
    cli("run", "erf.tflite", "my data=1", "-o", "y.npy")
    np.testing.assert_allclose(np.load("y.npy"), special.erf(X), rtol=4e-7)


def test_run_matches_inputs_by_name(cli):
    np.save("b.npy", X * 3)
    np.savez("both.npz", b=X * 3, a=X)
    for inputs in (["b=b.npy", "a=x.npy"], ["b.npy", "x.npy"], ["-i", "both.npz"]):
        cli("run", "sub.tflite", "-o", "y.npz", *inputs)
        np.testing.assert_array_equal(np.load("y.npz")["y"], -2 * X)


def test_run_prints_strict_json(cli):
    Path("log.tflite").write_bytes(one_op("Log", shape=None))
    np.save("x.npy", [-1, 0, 1])
    result = json.loads(cli("run", "log.tflite", "x.npy", "--json"), parse_constant=pytest.fail)
    assert result["outputs"]["y"] == {
        "dtype": "float32",
        "shape": [3],
        "values": ["nan", "-inf", 0],
    }


def test_run_without_a_signature_and_on_a_quantized_model(cli):
    graph = Subgraph([Tensor("x", "int8", (-1, 3), quantization=Quantization((0.05,), (-3,)))])
    graph.outputs = [graph.add("Erf", *graph.inputs, quantization=Quantization((1 / 127,), (0,)))]
    Path("q.tflite").write_bytes(model_file.to_bytes(Model([graph])))
    cli("run", "q.tflite", "x.npy", "-o", "real.npy")
    np.testing.assert_allclose(np.load("real.npy"), special.erf(X), atol=1 / 127)
    np.save("steps.npy", (X * 20 - 3).astype(int))
    cli("run", "q.tflite", "steps.npy", "-o", "stored.npy")
    np.testing.assert_array_equal(np.load("stored.npy"), np.rint(np.load("real.npy") * 127))


def test_run_on_bfloat16():
    Path("half.tflite").write_bytes(one_op("Erf", dtype="bfloat16", shape=(-1, 3)))
    command("run", "half.tflite", "x.npy", "-o", "y.npy")
    np.testing.assert_allclose(np.load("y.npy"), special.erf(X), rtol=2**-7)


@pytest.mark.parametrize(
    "arguments", [("run", "sub.tflite", "a=x.npy", "b=x.npy"), ("inspect", "sub.tflite")]
)
def test_a_float32_model_does_not_wait_for_ml_dtypes(arguments):
    program = [sys.executable, "-X", "importtime", "-m", "tflite_ops", *arguments, "--verbose"]
    imports = subprocess.run(program, capture_output=True, text=True, check=True).stderr
    assert " numpy\n" in imports
    assert "ml_dtypes" not in imports


def test_run_beside_tflite_runtime_is_quiet():
    printed = command("run", "sub.tflite", "a=x.npy", "b=x.npy", executable=tflite_runtime_python())
    assert printed == "y: float32 [2, 3]\n[[0. 0. 0.]\n [0. 0. 0.]]\n"


class Explosive:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.fixture
def bad_files():
    model, array = Path("erf.tflite").read_bytes(), Path("x.npy").read_bytes()
    np.savez("other.npz", p=X, q=X)
    contents = {
        "empty": b"",
        "cut.tflite": model[: len(model) // 2],
        "cut.npy": array[:-9],
        "cut.npz": Path("other.npz").read_bytes()[:200],
        "text": b"1, 2, 3\n" * 9,
        "pickle.npy": pickle.dumps(Explosive()),
        "ints.tflite": one_op("BitwiseAnd", ("x", "z"), "int32", (2, 3)),
        "scalar.tflite": one_op("Erf", shape=()),
        "snake.tflite": one_op("Snake", shape=(-1, 3)),
        "broken.py": b"import os\nos.nothing()\n",
        "script.py": b"raise SystemExit(0)\n",
        "y.npy": b"the old result",
    }
    for name, content in contents.items():
        Path(name).write_bytes(content)
    arrays = {"objects": [Explosive()], "flat": X.ravel(), "complex": X * 1j, "huge": X * 1e300}
    np.save("tall.npy", np.ones((5, 3)))
    for name, array in (arrays | {"halves": X / 2, "long": X.astype(int) << 40}).items():
        np.save(name, array)


MISTAKES = {
    "run nothing.tflite x.npy": "nothing.tflite: No such file",
    "run empty x.npy": "empty is empty",
    "run . x.npy": "Is a directory",
    "run cut.tflite x.npy": "cut.tflite",
    "run x.npy x.npy": "x.npy is not a .tflite file",
    "run erf.tflite": "no value for the input 'x'",
    "run erf.tflite nothing.npy": "nothing.npy: No such file",
    "run erf.tflite empty": "empty is empty",
    "run erf.tflite cut.npy": "cut.npy is damaged or cut short",
    "run erf.tflite cut.npz": "cut.npz is damaged or cut short",
    "run erf.tflite text": "text is not a .npy or .npz",
    "run erf.tflite pickle.npy": "pickle.npy is not a .npy or .npz",
    "run erf.tflite objects.npy": "pickled Python objects",
    "run erf.tflite other.npz": "holds 'p', 'q'",
    "run erf.tflite z=x.npy": "no input 'z'; its inputs are 'x'",
    "run erf.tflite x=x.npy x=x.npy": "given twice",
    "run erf.tflite flat.npy -o y.npy": "takes the shape [any, 3], got [6]",
    "run scalar.tflite x.npy": "takes the shape [], got [2, 3]",
    "run erf.tflite complex.npy": "takes float32 values, got complex128",
    "run erf.tflite huge.npy": "cannot hold 1e+300",
    "run ints.tflite x.npy z=halves.npy": "cannot hold 0.5",
    "run ints.tflite x.npy z=long.npy": "cannot hold 1099511627776",
    "run sub.tflite x.npy halves.npy": "cannot tell which input",
    "run sub.tflite a=x.npy b=tall.npy": "failed on the shapes a [2, 3], b [5, 3]",
    "run erf.tflite x.npy --signature other": "from: serving_default",
    "run erf.tflite x.npy -o nowhere/y.npy": "cannot write nowhere/y.npy",
    "run erf.tflite x.npy -o .": "cannot write .: Is a directory",
    "run erf.tflite x.npy -o erf.tflite": "must end in .npy or .npz",
    "run erf.tflite x.npy --library text": "cannot load the library",
    "run snake.tflite x.npy -o y.npy": "tflite-ops build",
    "inspect empty": "empty",
    "inspect cut.tflite": "cut.tflite",
    "inspect text": "text",
    "inspect nothing": "nothing",
    "ops efr": "there is no op 'efr'",
    "ops --import broken.py": "broken.py:2: AttributeError",
    "ops --import script.py": "script.py:1: SystemExit",
    "ops --import text": "text is not a .py file",
    "convert nothing.keras": "nothing.keras: No such file",
    "convert erf.tflite": "would replace the source",
    "convert erf.tflite -o nowhere/m.tflite": "cannot write nowhere/m.tflite",
    "convert erf.tflite -o /dev/stdout": "name a file with -o",
    "convert erf.tflite -o m.tflite --quantize int8": "--calibration",
}


@pytest.mark.parametrize(("line", "cause"), MISTAKES.items())
def test_a_mistake_is_one_line_and_harms_nothing(cli, bad_files, line, cause):
    before = {path: path.read_bytes() for path in Path().glob("*") if path.is_file()}
    assert cause in cli.error(*line.split())
    after = {path: path.read_bytes() for path in Path().glob("*") if path.name != "__pycache__"}
    assert after == before


def test_a_usage_error_is_one_line():
    done = python("-m", "tflite_ops", "run", "erf.tflite", "--threads", "0")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


def test_a_result_that_cannot_be_printed_is_one_line():
    environment = os.environ | {"PYTHONPATH": PACKAGE_PARENT}
    with open("x.npy") as read_only:
        arguments = [sys.executable, "-m", "tflite_ops", "ops"]
        done = subprocess.run(arguments, stdout=read_only, stderr=subprocess.PIPE, env=environment)
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)
    assert b"cannot print the result" in done.stderr


def test_an_interrupted_write_leaves_the_old_file():
    path = Path("x.npy")
    old, names = path.read_bytes(), set(os.listdir())
    with pytest.raises(KeyboardInterrupt), files.replacing(path) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert (path.read_bytes(), set(os.listdir())) == (old, names)


def test_a_write_follows_a_link_and_keeps_the_mode():
    Path("x.npy").chmod(0o600)
    Path("link").symlink_to("x.npy")
    with files.replacing(Path("link")) as stream:
        stream.write(b"new")
    assert (Path("x.npy").read_bytes(), Path("x.npy").stat().st_mode & 0o777) == (b"new", 0o600)


def test_names_from_a_model_stay_text(cli):
    Path("m.tflite").write_bytes(one_op("Erf", [HOSTILE], shape=(2, 3), output=f"../{HOSTILE}"))
    Path("op.tflite").write_bytes(one_op(HOSTILE, shape=(2, 3)))
    for text in (
        cli("inspect", "m.tflite"),
        cli("inspect", "op.tflite"),
        cli("run", "m.tflite", "x.npy", "-o", "y.npz"),
        cli.error("run", "m.tflite"),
        cli.error("run", "op.tflite", "x.npy"),
    ):
        assert "[2J" in text
        assert all(line.isprintable() for line in text.split("\n"))
    assert "/" not in np.load("y.npz").files[0]


def test_inspect(cli):
    graph = Subgraph([Tensor("x", "float32", (-1, 3))])
    value = graph.inputs[0]
    for name in ("FlexErf", "ABS", "SIN", "Snake"):
        value = graph.add(name, value)
    graph.outputs = [value]
    Path("m.tflite").write_bytes(model_file.to_bytes(Model.of(graph)))
    report = json.loads(cli("inspect", "m.tflite", "--json"))
    runners = {op["name"]: op["runner"] for op in report["ops"]}
    assert runners == {"FlexErf": "ours", "ABS": "stock", "SIN": "stock", "Snake": "nobody"}
    script = "import sys; sys.modules['tensorflow'] = None; from tflite_ops import cli; cli.main()"
    text = python("-c", script, "inspect", "m.tflite").stdout
    for expected in ("x  ", "[any, 3]", "Nobody runs Snake", "library for: FlexErf"):
        assert expected in text


def test_ops(cli):
    listed = json.loads(cli("ops", "--json"))
    assert [op["name"] for op in listed if op["name"]] == list(registry.all_ops())
    assert "Cross" in [op["name_in_model"] for op in listed if op.get("composite")]
    assert "(written out by convert)  Cross" in cli("ops", "Cross")
    assert cli("ops", "FlexSoftplus").splitlines()[1].split() == [
        "softplus(x,",
        "beta=1)",
        "Softplus",
        "3",
        "floats",
    ]


def test_progress_shows_on_a_terminal():
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    arguments = [sys.executable, "-m", "tflite_ops", "run", "erf.tflite", "x.npy"]
    environment = os.environ | {"PYTHONPATH": PACKAGE_PARENT}
    subprocess.run(arguments, stderr=theirs, stdout=theirs, env=environment, check=True)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours), os.close(theirs)
    assert "Running" in shown
    assert "XNNPACK" not in shown


@pytest.mark.parametrize("dtype", ["float32", "int8", "float16", "float64", "complex64", "uint32"])
def test_inspect_names_the_types_that_java_cannot_pass(dtype, cli):
    Path("m.tflite").write_bytes(one_op("Neg", dtype=dtype))
    remark = f"Java API cannot pass the {dtype} input x, the {dtype} output y;"
    assert (remark in cli("inspect", "m.tflite")) == (dtype not in ("float32", "int8"))


@pytest.mark.parametrize("format_", ["cmake", "benchmark"])
def test_build_makes_only_a_library_for_windows(format_, cli):
    error = cli.error("build", "--target", "windows-x86_64", "--format", format_)
    assert f"--format {format_} is not for windows-x86_64" in error
