"""Loading, editing and saving .tflite files."""

import io
import tracemalloc
import zipfile

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from flatbuffers import flexbuffers

from tflite_ops import model_file
from tflite_ops.model_file import Model, ModelError, Subgraph, Tensor, constant, operator, schema

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def affine_model():
    x = Tensor("x", "float32", (-1, 3))
    graph = Subgraph([x])
    product = graph.add("MUL", constant([1, 2, 3], "float32"), x, options=schema.MulOptionsT())
    graph.outputs = [graph.add("ADD", constant(0.5, "float32"), product)]
    graph.outputs[0].name = "y"
    return Model.of(graph)


def run(content):
    return Interpreter(model_content=content).get_signature_runner()(x=X)["y"]


@pytest.mark.parametrize("outside", [False, True])
def test_an_edit_loses_nothing(outside):
    model = affine_model()
    model.has_outside_buffers = outside
    model.metadata = [("TFLITE_METADATA", b"abc"), ("é", b"")]
    file = io.BytesIO(model_file.to_bytes(model))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog")

    loaded = model_file.load(file.getvalue())
    loaded.subgraphs[0].rewrite(
        lambda each: [operator("SUB", each.inputs, each.outputs)] if each.name == "ADD" else None
    )
    content = model_file.to_bytes(loaded)

    np.testing.assert_array_equal(run(content), 0.5 - X * [1, 2, 3])
    again = model_file.load(content)
    assert again.metadata == model.metadata
    assert again.has_outside_buffers == outside
    assert again.signatures["serving_default"].inputs["x"].shape == (-1, 3)
    assert zipfile.ZipFile(io.BytesIO(content)).read("labels.txt") == b"cat\ndog"
    assert content.index(np.float32([1, 2, 3]).tobytes()) % 16 == 0
    assert model_file.to_bytes(again) == content


@pytest.mark.parametrize("outside", [False, True])
def test_saving_copies_no_weights(outside, tmp_path):
    model = affine_model()
    model.has_outside_buffers = outside
    weights = model.subgraphs[0].operators[1].inputs[0]
    weights.shape, weights.data = (2**19, 1, 3), np.ones(3 * 2**19, np.float32).tobytes()
    tracemalloc.start()
    model_file.save(model, tmp_path / "m.tflite")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(weights.data) / 10
    content = (tmp_path / "m.tflite").read_bytes()
    assert (content, len(content)) == (model_file.to_bytes(model), model_file.file_size(model))
    np.testing.assert_array_equal(run(content)[-1], X * [1, 2, 3] + 1)


def test_metadata_that_numbers_operators_goes_when_they_change():
    model = model_file.load(model_file.to_bytes(affine_model()))
    model.metadata = [("model_control_dependencies", b"\1\1\0")]
    assert model_file.load(model_file.to_bytes(model)).metadata == model.metadata
    model.subgraphs[0].add("NEG", model.subgraphs[0].inputs[0])
    assert model_file.load(model_file.to_bytes(model)).metadata == []


def test_drop_unused_keeps_effects():
    graph = affine_model().subgraphs[0]
    graph.add("NEG", graph.add("ABS", graph.inputs[0]))
    handle = Tensor("handle", "resource", ())
    graph.operators.append(operator("ASSIGN_VARIABLE", [handle, graph.add("EXP", constant(X))], []))
    graph.drop_unused()
    assert [each.name for each in graph.operators] == ["MUL", "ADD", "EXP", "ASSIGN_VARIABLE"]


@pytest.mark.parametrize("outside", [False, True])
def test_every_truncation_is_refused(outside):
    model = affine_model()
    model.has_outside_buffers = outside
    model.subgraphs[0].operators[0] = operator("Erf", [constant(X)], model.subgraphs[0].outputs)
    content = model_file.to_bytes(model)
    for size in range(len(content.rstrip(b"\0"))):
        with pytest.raises(ModelError, match=r"empty|not a \.tflite file|truncated"):
            model_file.load(content[:size])


def test_a_wrong_file_is_named(tmp_path):
    np.save(tmp_path / "x.npy", X)
    with pytest.raises(ModelError, match=r"x\.npy is not a \.tflite file: it is a NumPy array"):
        model_file.load(tmp_path / "x.npy")


def test_attributes_of_custom_and_flex_ops():
    from tensorflow.core.framework import node_def_pb2

    assert operator("Scale", [], [], {"bias": 0.1, "on": True}).attributes == {
        "bias": 0.1,
        "on": True,
    }
    node = node_def_pb2.NodeDef(name="n", op="Pool")
    node.attr["T"].type = 2
    node.attr["axis"].i = -3
    node.attr["alpha"].f = 0.25
    node.attr["flag"].b = False
    node.attr["padding"].s = b"SAME"
    node.attr["ksize"].list.i.extend([1, 300, -1])
    node.attr["rates"].list.f.extend([0.5, 2])
    node.attr["shape"].shape.dim.add(size=-1)
    node.attr["unranked"].shape.unknown_rank = True
    builder = flexbuffers.Builder()
    with builder.Vector():
        builder.String("Pool")
        builder._WriteBlob(node.SerializeToString(), True, flexbuffers.Type.STRING)
    flex = operator("FlexPool", [], [])
    flex.custom_options = bytes(builder.Finish())
    assert flex.attributes == {
        "T": "float64",
        "axis": -3,
        "alpha": 0.25,
        "flag": False,
        "padding": "SAME",
        "ksize": [1, 300, -1],
        "rates": [0.5, 2],
        "shape": (-1,),
        "unranked": None,
    }
    flex.custom_options = flex.custom_options[:40] + flex.custom_options[50:]
    with pytest.raises(ModelError, match="options of the op 'FlexPool' are damaged"):
        flex.attributes  # noqa: B018


def test_builtin_options_are_found_by_the_ops_name():
    assert model_file.builtin_options("LEAKY_RELU", alpha=0.2).alpha == 0.2
    assert isinstance(model_file.builtin_options("REDUCE_MAX"), schema.ReducerOptionsT)
    assert model_file.builtin_options("RELU") is None
