"""`@tflite_ops.composite`, on SavedModels and on .tflite files."""

import struct

import numpy as np
import pytest
import tensorflow as tf
from converting import X, assert_close, ops_in, traced
from support import RUNTIMES, run
from support.commands import python
from support.conversions import select_tf_ops

import tflite_ops
from tflite_ops import converter, inspection, model_file
from tflite_ops.converter import ConversionError
from tflite_ops.converter.internals import SavedModel
from tflite_ops.model_file import Model, Quantization, Subgraph, Tensor, constant, operator
from tflite_ops.ops import own_composites


@pytest.fixture(autouse=True)
def no_definitions(monkeypatch):
    monkeypatch.setattr(own_composites, "_defined", {})


def saved_with_unknown_op(function, folder):
    """As if TopKV2 were the op "Other>Best", of a library that is not loaded."""
    root = tf.Module()
    root.weights = list(function.get_concrete_function().variables)
    tf.saved_model.save(root, folder, function.get_concrete_function())
    saved = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    (meta,) = saved.meta_graphs
    for each in meta.meta_info_def.stripped_op_list.op:
        each.name = each.name.replace("TopKV2", "Other>Best")
    for node in (node for each in meta.graph_def.library.function for node in each.node_def):
        node.op = node.op.replace("TopKV2", "Other>Best")
    (folder / "saved_model.pb").write_bytes(saved.SerializeToString())
    return folder


def test_a_saved_model_needs_no_library_for_the_op(tmp_path):
    weights, offsets = tf.Variable([1.0, -2.0, 3.0]), tf.zeros([200])

    def function(x):
        values, places = tf.math.top_k(x * weights, 2)
        again = tf.cond(x[0, 0] < 0, lambda: tf.math.top_k(values).values, lambda: values[:, :1])
        return {"places": places, "again": tf.math.erf(again)}

    source = traced(function)
    saved_with_unknown_op(source, tmp_path)
    with pytest.raises(ConversionError, match="Other>Best"):
        converter.convert(tmp_path)

    @tflite_ops.composite("Other>Best")
    def best(x, k, *, sorted):
        assert sorted is True  # The default, which only the SavedModel's list of ops has.
        places = tf.argsort(-x)[:, :k]
        return tf.gather(x, places, batch_dims=1) + tf.reduce_sum(offsets), places

    content = converter.convert(tmp_path)
    for runtime in RUNTIMES:
        assert_close(run(content, {"x": X}, runtime), source(X))
    assert_close(converter.reference_functions(tmp_path)["serving_default"]({"x": X}), source(X))

    tflite_ops.composite("Other>Best")(lambda x, k, **attributes: x)
    with pytest.raises(ConversionError, match=r"returns \(float32\), but .* \(float32, int32\)"):
        converter.convert(tmp_path)


def test_outputs_go_by_name_where_the_saved_model_has_no_definition(tmp_path):
    source = traced(
        lambda x: tf.cond(
            x[0, 0] < 0, lambda: tf.math.top_k(x).indices, lambda: tf.zeros([2, 1], "int32")
        )
    )
    saved_with_unknown_op(source, tmp_path)
    tflite_ops.composite("Other>Best")(lambda x, k, **rest: tuple(tf.math.top_k(x, k)))
    with pytest.raises(ConversionError, match="return a dict, with the keys indices"):
        converter.convert(tmp_path)
    tflite_ops.composite("Other>Best")(lambda x, k, **rest: tf.math.top_k(x, k)._asdict())
    assert_close(run(converter.convert(tmp_path), {"x": X}), {"output_0": source(X)})


def test_a_composite_is_checked_against_an_op_that_tensorflow_can_run():
    source = traced(lambda x: tf.linalg.det(x), (None, 2, 2))
    matrices = {"x": np.float32([[[1, 2], [3, 4]], [[0, 1], [5, 2]]])}
    tflite_ops.composite("MatrixDeterminant")(lambda m: m[:, 0, 0] * m[:, 1, 1])
    with pytest.raises(ConversionError, match="is wrong"):
        converter.convert(source)

    @tflite_ops.composite("MatrixDeterminant")
    def determinant(m):
        return m[:, 0, 0] * m[:, 1, 1] - m[:, 0, 1] * m[:, 1, 0]

    for each in (source, select_tf_ops(source)):
        assert_close(run(converter.convert(each), matrices), {"output_0": np.float32([-2, -5])})


def file_of(*operators, inputs, outputs):
    return model_file.to_bytes(Model.of(Subgraph(inputs, outputs, list(operators))))


def test_ops_in_a_file_with_loops_raw_options_and_quantized_tensors():
    x, powers, same, count = (Tensor(name, shape=(-1, 3)) for name in ("x", "p", "same", "count"))
    count.dtype, count.shape, powers.shape = "int32", (), None
    steps = Quantization((1 / 64,), (0,))
    rounded, halved = (Tensor(name, "int8", (-1, 3), quantization=steps) for name in "rh")
    real, scale = Tensor("real", shape=(-1, 3)), operator("Weaken", [rounded], [halved])
    scale.custom_options = struct.pack("<f", 0.5)
    content = file_of(
        operator(
            "Powers", [x, count, constant(2.0, "float32")], [powers, same], {"T": 0, "step": 1}
        ),
        operator("QUANTIZE", [same], [rounded]),
        scale,
        operator("DEQUANTIZE", [halved], [real], version=2),
        inputs=[x, count],
        outputs=[powers, real],
    )

    @tflite_ops.composite("Powers")
    def repeated(x, count, first, *, step):
        def multiply(done, y):
            return done + step, y * x

        start = (0, tf.ones_like(x) * first)
        return tf.while_loop(lambda done, y: done < count, multiply, start)[1], x

    @tflite_ops.composite("Weaken")
    def scaled(x, *, custom_options):
        return x * struct.unpack("<f", custom_options)[0]

    (verdict,) = [
        op for op in inspection.inspect(model_file.load(content)).ops if op.name == "Weaken"
    ]
    assert "`tflite-ops convert`" in verdict.advice
    converted = converter.convert(content)
    assert not {"Powers", "Weaken"} & {*ops_in(converted)}
    for runtime in RUNTIMES:
        got = run(converted, {"x": X, "count": np.int32(3)}, runtime, stock=True)
        np.testing.assert_allclose(got["p"], 2 * X**3, rtol=1e-6)
        np.testing.assert_allclose(got["real"], X / 2, atol=1 / 64)


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (lambda x: x, "has 1 inputs and these attributes: gain .*unexpected keyword"),
        (lambda x, y, *, gain: x, "missing a required argument: 'y'"),
        (lambda x, *, gain: (x, x), "returns 2 tensors, not 1"),
        (lambda x, *, gain: x[:, 0], r"returns float32 \(2,\), but the file has float32 \(2, 3\)"),
        (lambda x, *, gain: None, "it returns nothing"),
        (lambda x, *, gain: x @ x, r"test_own_composites.py:\d+: .* failed: ValueError"),
    ],
)
def test_a_composite_that_does_not_fit_is_refused_with_the_cause(body, complaint):
    x, y = Tensor("x", shape=(2, 3)), Tensor("y", shape=(2, 3))
    content = file_of(operator("Gain", [x], [y], {"gain": 2.0}), inputs=[x], outputs=[y])
    tflite_ops.composite("Gain")(body)
    with pytest.raises(ConversionError, match=complaint):
        converter.convert(content)


def test_a_definition_for_one_version_leaves_the_others():
    x, y = Tensor("x", shape=(2, 3)), Tensor("y", shape=(2, 3))
    tflite_ops.composite("Gain", version=2)(lambda x: x * 2)
    with pytest.raises(ConversionError, match="Gain at 'y'"):
        converter.convert(file_of(operator("Gain", [x], [y]), inputs=[x], outputs=[y]))


def test_defining_one_does_not_import_tensorflow():
    code = "import sys, tflite_ops; tflite_ops.composite('A')(lambda x: x); print(*sys.modules)"
    modules = python("-c", code).stdout.split()
    assert "tflite_ops" in modules and "tensorflow" not in modules
    with pytest.raises(TypeError, match="TheOpsName"):
        tflite_ops.composite(lambda x: x)
