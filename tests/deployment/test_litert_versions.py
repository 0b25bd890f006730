"""CompiledModel from C, on the oldest LiteRT that we accept, and on those that we refuse."""

import math
import os
from pathlib import Path

import ai_edge_litert
import pytest
from support.commands import PACKAGE_PARENT, python
from support.tools import output_of, program, provided

import tflite_ops
from tflite_ops.build.sources import native_folder

STORED = Path(__file__).parents[1] / "data/stored"
LITERT = Path(ai_edge_litert.__file__).parent


def path_with(version):
    return os.pathsep.join([str(provided("old-literts") / version), PACKAGE_PARENT])


def test_the_oldest_litert(run_installed):
    paths = [
        STORED / f"{name}.tflite" for name in ("stock_flex_lstm", "stock_flex_lists", "custom")
    ]
    run_installed("ai_edge_litert.compiled_model", paths, PYTHONPATH=path_with("2.2.0"))


def test_an_older_litert_is_refused_and_keeps_its_interpreter(run_installed, erf_model):
    path = path_with("2.1.6")
    run_installed("ai_edge_litert.interpreter", [STORED / "custom.tflite"], PYTHONPATH=path)
    script = (
        "import sys, tflite_ops; tflite_ops.install(); from ai_edge_litert import compiled_model;"
        "compiled_model.CompiledModel.from_file(sys.argv[1])"
    )
    done = python("-c", script, erf_model, PYTHONPATH=path)
    assert "RuntimeError: tflite-ops: CompiledModel needs LiteRT 2.2.0 or later" in done.stderr


@pytest.fixture
def run_from_c(erf_model, tmp_path):
    def run_from_c(*sources):
        library = Path(tflite_ops.library_path())
        output_of(
            *(program("clang-19"), "-std=c23", "-Wall", "-Werror", "-rdynamic"),
            *(f"-I{native_folder()}/include", Path(__file__).with_name("run_compiled.c"), *sources),
            *(library, LITERT / "libLiteRt.so", f"-Wl,-rpath,{library.parent}:{LITERT}"),
            *("-o", tmp_path / "run_compiled"),
        )
        return output_of(tmp_path / "run_compiled", erf_model, 0.5)

    return run_from_c


def test_one_call_from_c(run_from_c):
    assert float(run_from_c()) == pytest.approx(math.erf(0.5), rel=4e-7)


def test_a_newer_abi_is_refused(run_from_c, tmp_path):
    """No such LiteRT exists, so the program answers in its place."""
    newer = tmp_path / "newer.c"
    newer.write_text('int LiteRtGetRuntimeAbiVersion(const char** v) { return *v = "2.0.0", 0; }')
    assert "this LiteRT has ABI 2.0.0" in run_from_c(newer)
