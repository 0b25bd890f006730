"""By default a converted file runs on all three runtimes, and `newest_runtime` lifts that."""

import ml_dtypes
import numpy as np
import pytest
import runtime_probes
import tensorflow as tf
from benchmarks.quantization import stock_converter
from repairs import assert_right
from support import run

from tflite_ops import model_file
from tflite_ops.converter import ConversionError, compatibility, convert
from tflite_ops.inspection import inspect, stock
from tflite_ops.model_file import Model, Subgraph, Tensor, constant, schema

RANDOM = np.random.default_rng(0)


def refused(content):
    return [each.name for each in inspect(model_file.load(content)).ops if each.refused_by_2_14]


def test_what_litert_runs_and_2_14_does_not_gets_a_form_with_the_same_values():
    """Every measured pair of op and type, but for two that 2.14's Python cannot pass in."""
    formless = set()
    for (name, types), (content, inputs, _) in runtime_probes.type_probes().items():
        is_newer = stock.takes(stock.NEWEST, name, types) and not stock.takes(
            stock.OLDEST, name, types
        )
        if "bfloat16" in types or types == "uint16" or not is_newer:
            continue
        model = model_file.load(content)
        arrays = [
            np.frombuffer(data, each.dtype).reshape(each.shape)
            for each, data in zip(model.subgraphs[0].inputs, inputs, strict=True)
        ]
        try:
            compatibility.apply_floor(model, compatibility.runtimes(newest_runtime=False))
        except ConversionError:
            formless.add((name, types))
            continue
        (expected,) = run(content, arrays, "litert", stock=True)
        (got,) = run(model_file.to_bytes(model), arrays, "tflite-runtime")
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape), (name, types)
        # The stock int16 tables interpolate, and the stock float16 kernels are not exact.
        tolerance = {"atol": 2} if "q" in types else {"rtol": 2e-3 if types == "float16" else 0}
        np.testing.assert_allclose(
            got * 1.0, expected * 1.0, err_msg=f"{name} {types}", **tolerance
        )
    assert formless == {
        ("DYNAMIC_UPDATE_SLICE", "complex128"),
        ("RESIZE_NEAREST_NEIGHBOR", "int32"),
        ("RESIZE_NEAREST_NEIGHBOR", "uint32"),
    }


def test_a_version_that_another_node_has_raised_is_lowered():
    lowered = set()
    for (name, types), (content, *_) in runtime_probes.type_probes().items():
        runtimes = compatibility.runtimes(newest_runtime=False)
        is_plain = "q" not in types or name == "SOFTMAX"
        if not (is_plain and stock.all_take(runtimes, name, types)) or "bfloat16" in types:
            continue
        model = model_file.load(content)
        for each in model.operators():
            if not each.is_custom and not any(x.quantization for x in each.outputs if ">" in types):
                each.version = stock.table()[stock.NEWEST, each.name].versions[-1]
                lowered |= {name} if stock.refusal(stock.OLDEST, each) else set()
        compatibility.apply_floor(model, runtimes)
        assert not any(stock.refusal(stock.OLDEST, each) for each in model.operators()), name
    assert lowered >= {"SOFTMAX", "GATHER", "ADD"}


def test_softmax_in_two_types():
    x = np.float32([[1, 2, 3], [3, 1, 0]])
    programs = {dtype: (tf.nn.softmax, x.astype(dtype)) for dtype in ("float16", "float32")}
    assert_right(programs, "dynamic batch", tolerance=1e-3)


def half_precision_model(dtype):
    weights = RANDOM.normal(size=(3, 4)).astype(np.float32)

    @tf.function(input_signature=[tf.TensorSpec([None, 3], name="x")])
    def model(x):
        half = tf.cast(x, dtype)
        joined = tf.concat([tf.nn.relu(half * half - 0.7), tf.tanh(half) + half], axis=1)
        return {
            "y": tf.cast(tf.transpose(joined[:, 1:5]), tf.float32),
            "z": tf.cast(tf.reduce_max(tf.math.erf(half), axis=1), tf.float32)
            + x @ weights[:, 0:1],
        }

    return model


@pytest.mark.parametrize(
    ("dtype", "builtins_only"), [(tf.float16, False), (tf.float16, True), (tf.bfloat16, False)]
)
def test_half_precision_inside_a_model(dtype, builtins_only):
    model = half_precision_model(dtype)
    content = convert(model, builtins_only=builtins_only)
    x = RANDOM.normal(size=(50, 3)).astype(np.float32)
    step = float(ml_dtypes.finfo(dtype.as_numpy_dtype).eps)
    for runtime in ("litert", "tensorflow", "tflite-runtime"):
        results = run(content, {"x": x}, runtime, stock=builtins_only)
        for name, expected in model(x).items():
            np.testing.assert_allclose(results[name], expected, rtol=step, atol=step)
        np.testing.assert_array_equal(results["y"], results["y"].astype(dtype.as_numpy_dtype))


def test_bfloat16_rounds_as_the_real_type_does(runtime):
    graph = Subgraph([Tensor("x", shape=(-1,))])
    narrow = graph.add("CAST", *graph.inputs, dtype="bfloat16")
    graph.outputs = [graph.add("CAST", narrow, dtype="float32")]
    source = model_file.to_bytes(Model.of(graph))
    tops = np.arange(0, 2**16, dtype=np.uint32) << 16
    x = np.concatenate([tops + low for low in (0, 0x7FFF, 0x8000, 0x8001)]).view(np.float32)
    with np.errstate(invalid="ignore"):
        expected = x.astype(ml_dtypes.bfloat16).astype(np.float32)
    np.testing.assert_array_equal(run(convert(source), [x], runtime, stock=True)[0], expected)
    assert refused(convert(source, newest_runtime=True)) == ["CAST", "CAST"]


def test_a_stock_file_with_a_weight_scale_per_channel_keeps_its_results(runtime):
    # One scale for all would round the small channels to zero.
    weights = (RANDOM.normal(size=(64, 32)) * np.logspace(-4, 2, 32)).astype(np.float32)
    bias = np.abs(weights[0]) * 3

    @tf.function(input_signature=[tf.TensorSpec([None, 64], name="x")])
    def model(x):
        return {"y": tf.nn.relu(x @ weights + bias), "small": x[:, :4] @ weights[:4, :4]}

    converter = stock_converter(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    source = converter.convert()
    assert "FULLY_CONNECTED" in refused(source)
    assert refused(convert(source, newest_runtime=True)) == refused(source)

    content = convert(source)
    x = RANDOM.normal(size=(5, 64)).astype(np.float32)
    results, expected = run(content, {"x": x}, runtime, stock=True), model(x)
    assert (np.abs(results["y"] - expected["y"]) < 0.04 * np.linalg.norm(weights, axis=0)).all()
    np.testing.assert_allclose(results["small"], expected["small"], atol=1e-8)
    assert dict(model_file.load(content).metadata)["min_runtime_version"].startswith(b"2.14.0\0")


@pytest.mark.parametrize("first", ["ADD", "RESHAPE"])
def test_a_value_is_not_overwritten_through_a_view_of_it(first, runtime):
    graph = Subgraph([Tensor("x", "int32", (4,))])
    four, twos = constant([4], "int32"), constant([2] * 4, "int32")
    owner = graph.add("NEG", *graph.inputs)
    needed = graph.add(first, owner, twos if first == "ADD" else four, shape=(4,))
    doubled = graph.add("MUL", graph.add("RESHAPE", needed, four, shape=(4,)), twos)
    graph.outputs = [graph.add("CONCATENATION", doubled, needed, shape=(8,))]
    x = np.int32([1, 5, 7, 9])
    content, expected = model_file.to_bytes(Model.of(graph)), 2 * (first == "ADD") - x
    for (got,) in (run(convert(content), [x], runtime, stock=True), run(content, [x], runtime)):
        assert got.tolist() == [*(2 * expected), *expected]


def test_a_fused_activation_survives(runtime):
    graph = Subgraph([Tensor("x", "float16", (3,))])
    options = schema.SubOptionsT(fusedActivationFunction=schema.ActivationFunctionType.RELU6)
    graph.outputs = [
        graph.add("SUB", constant([4, 4, 4], "float16"), *graph.inputs, options=options)
    ]
    content = convert(model_file.to_bytes(Model.of(graph)))
    assert run(content, [np.float16([5, 1, -9])], runtime)[0].tolist() == [0, 3, 6]


def test_what_has_no_older_form_is_named_with_the_option():
    graph = Subgraph([Tensor("x", shape=(2,))])
    graph.outputs = [graph.add("STABLEHLO_ADD", *graph.inputs, *graph.inputs)]
    source = model_file.to_bytes(Model.of(graph))
    with pytest.raises(ConversionError, match=r"newest_runtime=True.*\n  STABLEHLO_ADD at 'STA"):
        convert(source)
    assert refused(convert(source, newest_runtime=True)) == ["STABLEHLO_ADD"]

    half = Tensor("half", "bfloat16", (2,))
    with pytest.raises(ConversionError, match=r"'half' is bfloat16.*newest_runtime=True"):
        convert(model_file.to_bytes(Model.of(Subgraph([half], [half]))))
