"""`tflite-ops build` for this machine, and the object cache. deployment/ has the other targets."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import run
from support.models import one_op

from tflite_ops.build import toolchain
from tflite_ops.build.builder import build_library, compile_objects
from tflite_ops.build.public_headers import public_headers
from tflite_ops.build.sources import SourceTree, Unit, ops_named
from tflite_ops.build.targets import host_target
from tflite_ops.model_file import Model, Quantization, Subgraph, Tensor, to_bytes
from tflite_ops.runtime.library import load


def saved(folder, name, model):
    (folder / name).write_bytes(model)
    return folder / name


def test_models_choose_the_ops_and_types(cli, tmp_path):
    x, half = Tensor("x", shape=(-1,)), Tensor("half", "float16", (-1,))
    steps = Tensor("steps", "int8", (-1,), quantization=Quantization((1 / 128,), (0,)))
    graph = Subgraph([x, half, steps])
    graph.outputs = [
        graph.add("FlexErf", graph.add("MUL", x, graph.add("SIN", x))),
        graph.add("Sinh", half),
        graph.add("Asin", steps, quantization=steps.quantization),
    ]
    mixed = saved(tmp_path, "mixed.tflite", to_bytes(Model.of(graph)))
    acos = saved(tmp_path, "acos.tflite", one_op("Acos", dtype="float64"))
    library = tmp_path / "lib mine é.so"
    report = json.loads(cli("build", "--model", mixed, "--model", acos, "-o", library, "--json"))
    assert report["ops"] == ["Acos", "Asin", "Cast", "Erf", "Mul", "Sin", "Sinh"]
    assert (report["ops"], report["bytes"]) == (load(library).op_names, library.stat().st_size)

    # The stock SIN is wrong at 1e10, so a library without ours would differ.
    inputs = {"x": np.float32([0.5, 1e10]), "half": np.float16([1, -2]), "steps": np.int8([-99, 7])}
    np.testing.assert_equal(run(mixed, inputs, library=library), run(mixed, inputs))
    assert run(acos, {"x": np.float64([1])}, library=library)["y"] == [0]
    with pytest.raises((RuntimeError, ValueError), match=r"(?s)Acos.*float32"):
        run(one_op("Acos"), {"x": np.float32([1])}, library=library)


def test_a_custom_op_that_nobody_runs_is_refused_unless_allowed(cli, tmp_path):
    theirs = saved(tmp_path, "theirs.tflite", one_op("Theirs"))
    erf = saved(tmp_path, "erf.tflite", one_op("Erf"))
    output = saved(tmp_path, "lib.so", b"the old one")
    arguments = ["build", "--model", erf, "--model", theirs, "-o", output]
    assert "theirs.tflite has the op Theirs" in cli.error(*arguments)
    assert output.read_bytes() == b"the old one"
    cli(*arguments, "--allow-op", "Theirs")
    assert load(output).op_names == ["Erf"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model missing.tflite", "missing.tflite"),
        ("--model empty.py", "empty"),
        ("--model erf.tflite -o erf.tflite", "is an input"),
        ("--model softmax.tflite", "need none"),
        ("--ops empty.py", "defines no op"),
        ("--ops missing.py", "missing.py"),
        ("-o missing/lib.so", "cannot write missing/lib.so"),
        ("--target linux-armv7 --target android-arm64", "only an .aar"),
        ("--target linux-armv7 -o a.aar", "only Android"),
        ("--model erf.tflite --format cmake -o .", "has other files"),
    ],
)
def test_mistakes(arguments, message, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path, "empty.py", b"")
    saved(tmp_path, "erf.tflite", one_op("Erf"))
    saved(tmp_path, "softmax.tflite", one_op("SOFTMAX"))
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    assert message in cli.error("build", *arguments.split())
    assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == before


def test_register_functions_are_spelled_as_in_tflite():
    header = public_headers(ops_named(""))["tflite_ops_register.h"]
    for function, name in {
        "ERF": "Erf",
        "ATAN2": "Atan2",
        "LOG1P": "Log1p",
        "ROUND_HALF_AWAY": "RoundHalfAway",
        "BESSEL_I0E": "BesselI0e",
        "MAX_POOL_3D": "MaxPool3D",
        "CONCAT_V2": "ConcatV2",
    }.items():
        assert f'Register_{function}() {{ return tflite_ops_registration("{name}"); }}' in header


FILES = {
    "tflite_ops/a.cc": '#include "near.h"\nint Answer() { return kAnswer; }\n',
    "tflite_ops/near.h": '#include "generated/far.h"\n',
    "generated/far.h": "constexpr int kAnswer = 42;\n",
    "tflite_ops/unrelated.h": "",
}
UNITS = (Unit("tflite_ops/a.cc"),)


@pytest.fixture
def compiler_runs(tmp_path, monkeypatch):
    """With an empty cache."""
    monkeypatch.setenv("TFLITE_OPS_CACHE", str(tmp_path / "cache"))
    runs, zig = [], toolchain.zig
    monkeypatch.setattr(toolchain, "zig", lambda *arguments: runs.append(zig(*arguments)))
    return runs


def compiled(changes):
    return compile_objects(host_target(), SourceTree(FILES | changes, UNITS))[0].read_bytes()


def test_an_object_is_compiled_again_only_if_what_it_includes_changes(compiler_runs):
    first = compiled({})
    assert compiled({"tflite_ops/unrelated.h": "// changed"}) == first
    assert len(compiler_runs) == 1
    assert compiled({"generated/far.h": "constexpr int kAnswer = 43;\n"}) != first


def test_concurrent_builds_compile_an_object_once(compiler_runs):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(compiled, [{}] * 4))) == 1
    assert len(compiler_runs) == 1


def test_a_warning_fails_the_build_and_keeps_the_old_library(compiler_runs, tmp_path):
    output = saved(tmp_path, "lib.so", b"the old one")
    tree = SourceTree({"tflite_ops/a.cc": "void F() { int unused; }"}, UNITS)
    for _ in range(2):
        with pytest.raises(toolchain.BuildError, match="unused variable"):
            build_library(host_target(), tree, output)
    assert output.read_bytes() == b"the old one"
