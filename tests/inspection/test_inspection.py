"""Who runs each op, and that the table of stock kernels is true."""

import dataclasses
import json
import subprocess
import sys
from random import Random

import runtime_probes

from tflite_ops import model_file
from tflite_ops.inspection import inspect, stock
from tflite_ops.model_file import Model, Quantization, Subgraph, Tensor


def test_the_table_of_stock_kernels_is_true(runtime):
    """A newer release may run more than the table says. tflite-runtime gets no more releases."""
    claimed = {name: support for (each, name), support in stock.table().items() if each == runtime}
    measured = runtime_probes.measure(runtime)
    if runtime == stock.OLDEST:
        assert measured == claimed
    for name, support in claimed.items():
        assert set(support.versions) <= set(measured[name].versions), name
        assert (support.types or set()) <= (measured[name].types or set()), name
        assert support.types is None or support.types, f"the probe of {name} never runs"


def mixed_model():
    x, half, count = Tensor("x", shape=(-1, 3)), Tensor("half", "float16"), Tensor("n", "int32", ())
    steps = Tensor("steps", "int8", (2,), quantization=Quantization((0.5,), (3,)))
    graph = Subgraph([x, half, count, steps])
    graph.outputs = [
        graph.add("Trunc", graph.add("Trunc", graph.add("RSQRT", graph.add("ADD", x, x)))),
        graph.add("FlexReciprocal", half),
        graph.add("FlexReciprocal", count),
        graph.add("Frac", steps, quantization=steps.quantization),
        graph.add("MUL", half, half),
        graph.add("SUB", half, half),
        graph.add("CUMSUM", half, count),
        graph.add("FlexEncodeWav", x),
        graph.add("Theirs", x),
        graph.add("Mfcc", x),
    ]
    return Model.of(graph)


def test_who_runs_each_op():
    report = inspect(mixed_model())
    assert {(each.name, each.types): each.runner for each in report.ops} == {
        ("ADD", "float32"): "stock",
        ("RSQRT", "float32"): "stock",
        ("MUL", "float16"): "stock",
        ("SUB", "float16"): "ours",
        ("Mfcc", "float32"): "stock",
        ("Trunc", "float32"): "ours",
        ("Frac", "qint8"): "ours",
        ("FlexReciprocal", "float16"): "ours",
        ("FlexReciprocal", "int32"): "nobody",
        ("CUMSUM", "float16"): "nobody",
        ("FlexEncodeWav", "float32"): "nobody",
        ("Theirs", "float32"): "nobody",
    }
    assert report.library_ops == ["FlexReciprocal", "Frac", "SUB", "Trunc"]
    assert [each.name for each in report.ops if each.taken_over] == ["MUL", "RSQRT"]
    assert [each.name for each in report.ops if each.refused_by_2_14] == ["CUMSUM"]
    advice = {each.name: each.advice for each in report.unrunnable}
    assert "not for (int32)" in advice["FlexReciprocal"]
    assert "no kernel for float16" in advice["CUMSUM"]
    assert "--import" in advice["Theirs"]
    assert next(each.nodes for each in report.ops if each.name == "Trunc") == ("Trunc_2", "Trunc_3")
    inputs = json.loads(json.dumps(dataclasses.asdict(report)))["signatures"][0]["inputs"]
    assert inputs[0]["shape"] == [-1, 3]
    assert (inputs[3]["scale"], inputs[3]["zero_point"]) == (0.5, 3)


def test_allowed_ops():
    report = inspect(mixed_model(), allow_ops=["Theirs", "EncodeWav"])
    assert [each.name for each in report.unrunnable] == ["CUMSUM", "FlexReciprocal"]


def test_a_version_that_2_14_lacks_is_reported():
    model = mixed_model()
    model.subgraphs[0].operators[0].version = 6
    (add,) = (each for each in inspect(model).ops if each.name == "ADD")
    assert (add.runner, add.refused_by_2_14) == ("stock", "it has versions 1 to 5 of the op, not 6")


def test_it_imports_no_tensorflow():
    script = (
        "import sys; from tflite_ops import inspection, model_file;"
        "inspection.inspect(model_file.load(sys.stdin.buffer.read()));"
        "assert 'tensorflow' not in sys.modules"
    )
    content = model_file.to_bytes(mixed_model())
    subprocess.run([sys.executable, "-c", script], input=content, check=True)


def test_a_damaged_file_is_inspected_or_refused_in_one_line():
    content = model_file.to_bytes(mixed_model())
    random = Random(0)
    refused = 0
    for _ in range(500):
        damaged = bytearray(content)
        damaged[random.randrange(len(damaged))] = random.choice([0, 1, 127, 128, 255])
        try:
            json.dumps(dataclasses.asdict(inspect(model_file.load(damaged))))
        except model_file.ModelError as error:
            assert "\n" not in str(error)
            refused += 1
    assert 0 < refused < 500
