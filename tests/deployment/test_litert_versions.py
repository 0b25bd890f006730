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
from tflite_ops.converter.passes.compiled_model import fit_outputs
from tflite_ops.model_file import Model, Subgraph, Tensor, constant, load, to_bytes

STORED = Path(__file__).parents[1] / "data/stored"
LITERT = Path(ai_edge_litert.__file__).parent


def path_with(version):
    return os.pathsep.join([str(provided("old-literts") / version), PACKAGE_PARENT])


def test_the_oldest_litert(run_installed):
    paths = [
        STORED / f"{name}.tflite" for name in ("stock_flex_lstm", "stock_flex_lists", "custom")
    ]
    run_installed("ai_edge_litert.compiled_model", paths, PYTHONPATH=path_with("2.2.0"))


RUN_WITH_A_SMALL_BUFFER = """
import sys, numpy as np, pytest
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.tensor_buffer import TensorBuffer

for small in range(int(sys.argv[2])):
    model = CompiledModel.from_file(sys.argv[1])
    inputs = model.create_input_buffers(0)
    inputs[0].write(np.ones(16, np.float32))
    memory = np.full(999, 77, np.int32)
    memory = memory[-memory.ctypes.data % 64 // 4 :][: int(sys.argv[2]) * 64].reshape(-1, 64)
    rows = [row[:2] if k == small else row for k, row in enumerate(memory)]
    with pytest.raises(RuntimeError, match="Failed to invoke"):
        model.run_by_index(0, inputs, list(map(TensorBuffer.create_from_host_memory, rows)))
    assert (memory[small] == 77).all()
"""


@pytest.mark.parametrize("stages", [["int64"], ["int32"], ["int64", "int32", "int64"]], ids=str)
@pytest.mark.parametrize("conversions", [1, 2])
def test_the_oldest_litert_writes_past_no_buffer_of_a_fitted_output(stages, conversions, tmp_path):
    """XNNPACK makes one step of the additions, which hides the last nodes from LiteRT's check."""
    graph = Subgraph([Tensor("x", "float32", (16,))])
    (x,) = graph.inputs
    for dtype in stages:
        for _ in range(8):
            x = graph.add("ADD", x, x)
        y = graph.add("WHERE", x, dtype="int64", shape=(-1, 1))
        graph.outputs.append(y if dtype == y.dtype else graph.add("CAST", y, dtype=dtype))
        flat = graph.add("RESHAPE", y, constant([-1], "int32"), dtype="int64", shape=(-1,))
        x = graph.add("GATHER", x, flat, dtype="float32")
    model, path = Model.of(graph), tmp_path / "model.tflite"
    for _ in range(conversions):
        graph.drop_unused()
        fit_outputs(model)
    path.write_bytes(to_bytes(model))
    assert not fit_outputs(load(path.read_bytes()))
    done = python("-c", RUN_WITH_A_SMALL_BUFFER, path, len(stages), PYTHONPATH=path_with("2.2.0"))
    assert done.returncode == 0, done.stderr[-3000:]
    assert done.stderr.count("Custom allocation is too small") == len(stages)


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
