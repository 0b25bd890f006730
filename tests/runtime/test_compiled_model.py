"""Stock CompiledModel code after `install`, each test in a process of its own."""

import textwrap
from pathlib import Path

import numpy as np
import pytest
from support.commands import python
from support.models import one_op

import tflite_ops
from tflite_ops.model_file import Model, Subgraph, Tensor, constant, to_bytes

STORED = Path(__file__).parents[1] / "data/stored"

PRELUDE = """
import numpy as np, pytest, tflite_ops
from ai_edge_litert.compiled_model import CompiledModel, Environment, HardwareAccelerator

def y_of(model, x, times=2):
    if isinstance(model, str):
        model = CompiledModel.from_file(model)
    model.resize_input_tensor(0, [len(x)], strict=False)
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    inputs[0].write(np.float32(x))
    for _ in range(times):
        model.run_by_index(0, inputs, outputs)
    return outputs[0].read(int(np.prod(outputs[0].get_tensor_details()["shape"])), np.float32)

def repairs_sin(model="SIN.tflite"):
    return abs(y_of(model, [1e10, 0])[0] - np.sin(1e10)) < 1e-6
"""


def model_of(build, size=-1):
    graph = Subgraph([Tensor("x", "float32", (size,))])
    graph.outputs = [build(graph, *graph.inputs)]
    return to_bytes(Model.of(graph))


def fusible(graph, x):
    return graph.add("Erf", graph.add("MUL", graph.add("Erf", x), x))


def at_indices(graph, x):
    return graph.add(
        "GATHER", constant(np.float32([5, 6])), graph.add("CAST", x, dtype="int32"), dtype="float32"
    )


def nonzero_places(graph, x):
    return graph.add("CAST", graph.add("WHERE", x, dtype="int64", shape=(-1, 1)), dtype="float32")


def counting(graph, x):
    """Its output is left to the run only after another tensor has been."""
    end = graph.add(
        "SUM", nonzero_places(graph, x), constant([0, 1], "int32"), dtype="float32", shape=()
    )
    return graph.add("RANGE", constant(0, "float32"), end, constant(1, "float32"), shape=(-1,))


def reshaped(graph, x):
    return graph.add("RESHAPE", x, graph.add("CAST", x, dtype="int32"), dtype="float32")


@pytest.fixture
def check(tmp_path):
    """Runs a script beside some models, and returns what LiteRT has printed."""
    models = {name: one_op(name) for name in ("SIN", "Erf", "Unknown")}
    models |= {each.__name__: model_of(each) for each in (fusible, at_indices, counting, reshaped)}
    models["ours_by_data"] = model_of(lambda graph, x: nonzero_places(graph, graph.add("Erf", x)))
    for name, content in models.items():
        (tmp_path / f"{name}.tflite").write_bytes(content)

    def check(script, **environment):
        done = python("-c", PRELUDE + textwrap.dedent(script), cwd=tmp_path, **environment)
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stderr

    return check


def test_a_stock_program_runs_flex_files_and_our_files(run_installed):
    """The last of each kind have outputs that their kernels size as they run."""
    names = ["lstm", "lists", "gradients", "variables", "images", "sparse"]
    paths = [STORED / f"stock_flex_{name}.tflite" for name in names]
    paths += [STORED / f"{name}.tflite" for name in ("custom", "int8", *names[1:])]
    run_installed("ai_edge_litert.compiled_model", paths)


def test_repairs_fusion_and_options(check):
    check("""
        def delegated(path):
            each = CompiledModel.from_file(path).get_delegation_metrics()["accelerators"]
            (ours,) = (x for x in each if x["accelerator_name"] == "TfLiteOps")
            return ours["delegated_node_count"], ours["partition_count"]

        assert not repairs_sin()
        tflite_ops.install()
        assert repairs_sin()
        assert repairs_sin(CompiledModel.from_buffer(open("SIN.tflite", "rb").read()))
        assert delegated("fusible.tflite") == (3, 1)
        fused = y_of("fusible.tflite", [0.5, 9])
        tflite_ops.install(fusion=False, replace_builtins=False)
        assert not repairs_sin()
        assert delegated("fusible.tflite") == (2, 2)
        assert y_of("fusible.tflite", [0.5, 9]).tolist() == fused.tolist()
        erf = tflite_ops.math.erf
        assert fused.tolist() == erf(erf(np.float32([0.5, 9])) * np.float32([0.5, 9])).tolist()
    """)


def test_errors_reach_the_caller(check):
    printed = check("""
        early = Environment.create()
        tflite_ops.install()
        assert y_of("at_indices.tflite", [1, 0]).tolist() == [6, 5]
        with pytest.raises(RuntimeError, match="tflite-ops: GATHER: index 7 is outside"):
            y_of("at_indices.tflite", [1, 7], times=1)
        with pytest.raises(RuntimeError, match="cannot return an output"):
            y_of("counting.tflite", [0, 1], times=1)
        with pytest.raises(RuntimeError, match="Failed to invoke"):
            y_of("reshaped.tflite", [1], times=1)
        assert y_of("ours_by_data.tflite", [0, 0]).size == 0
        for x in ([1, 0], [1, 1]):
            with pytest.raises(RuntimeError, match="Custom allocation is too small"):
                y_of("ours_by_data.tflite", x, times=1)
        with pytest.raises(RuntimeError, match="'Unknown' is not in this library") as raised:
            y_of("Unknown.tflite", [1])
        assert "too small" not in str(raised.value)
        with pytest.raises(RuntimeError, match="Environment is older"):
            CompiledModel.from_file("Erf.tflite", environment=early)
        for content in (b"", b"text", open("Erf.tflite", "rb").read()[:99]):
            open("bad.tflite", "wb").write(content)
            with pytest.raises(RuntimeError, match="Failed to load"):
                CompiledModel.from_file("bad.tflite")
    """)
    assert "tflite-ops: GATHER" in printed
    assert printed.count("CompiledModel cannot return an output that is sized as the model") == 2


def test_the_gpu_accelerator_is_still_found(check):
    printed = check("tflite_ops.install(); Environment.create()")
    lines = [line for line in printed.splitlines() if "RegisterAccelerator" in line]
    names = [line.partition("name=")[2] for line in lines]
    assert names == ["TfLiteOps", "GPU WebGPU", "CpuAccelerator"]


def test_preloading_and_then_installing(check):
    script = """
        assert repairs_sin() and y_of("Erf.tflite", [9, 0]).tolist() == [1, 0]
        tflite_ops.install(replace_builtins=False)
        assert not repairs_sin()
    """
    check(script, LD_PRELOAD=tflite_ops.library_path())
