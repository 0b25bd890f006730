"""The four `quantize` modes on models with our ops."""

import warnings
from functools import cache

import keras
import numpy as np
import pytest
import scipy.special
import tensorflow as tf
from benchmarks.quantization import MODES, quantized_by_stock, stock_converter
from runtime_probes import RECIPES, probe
from support import RUNTIMES, run
from support.models import one_op
from support.quantizing import (
    INTEGER_MODES,
    one_child,  # noqa: F401
    operators,
    relative_error,
    traced,
    with_report,
)

import tflite_ops
from tflite_ops import math as m
from tflite_ops import model_file
from tflite_ops.converter import ConversionError, convert
from tflite_ops.converter.quantization.building import Builder
from tflite_ops.converter.quantization.widths import Width
from tflite_ops.inspection import stock
from tflite_ops.language import dtypes as dt
from tflite_ops.model_file import ABSENT, Model, Quantization, Subgraph, Tensor, constant, schema
from tflite_ops.models import small_cnn
from tflite_ops.ops.registry import elementwise_ops

OPTIONS = {"gelu": schema.GeluOptionsT(), "leaky_relu": schema.LeakyReluOptionsT(0.2)}
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def quantized(source, mode, inputs, **options):
    return with_report(source, mode, [inputs] if mode in INTEGER_MODES else None, **options)[0]


@pytest.mark.parametrize("mode", MODES)
def test_a_cnn_is_no_worse_than_the_stock_converters(mode):
    calibration, inputs = (small_cnn.example_inputs(256, seed) for seed in (1, 2))
    ours, theirs = (
        traced(image=[None, *small_cnn.IMAGE_SHAPE])(model.call)
        for model in map(small_cnn.build, ("erf", "tanh"))
    )
    our_error, their_error = (
        relative_error(run(content, inputs)["logits"], source(inputs["image"])["logits"])
        for source, content in (
            (ours, quantized(ours, mode, calibration)),
            (theirs, quantized_by_stock(theirs, mode, [calibration])),
        )
    )
    # The two models differ in their activation, which alone moves the error by this much.
    assert our_error < 1.25 * their_error


@cache
def many_layers():
    """Rank 3 and 4, since some old kernels are right on matrices alone."""
    keras.utils.set_random_seed(0)
    layers = keras.layers
    image = keras.Input((8, 8, 16), name="image")
    x = layers.Activation(tf.math.erf)(layers.Conv2D(16, 3, padding="same")(image))
    x = layers.DepthwiseConv2D(3, depth_multiplier=8, activation="softplus")(x)
    x = layers.Conv2DTranspose(16, 2, strides=2, activation="gelu")(layers.MaxPool2D()(x))
    x = layers.Reshape((36, 16))(layers.ZeroPadding2D(1)(x)[:, 1:7, :6])
    x = layers.Dense(64, bias_initializer="random_normal")(x)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 16)(x, x))
    x = layers.Concatenate()([keras.ops.sum(x, axis=1), keras.ops.mean(x, axis=1)])
    return convert(keras.Model(image, {"y": x}))


@pytest.mark.parametrize("builtins_only", [False, True])
@pytest.mark.parametrize(
    ("mode", "tolerance", "size"),
    [("dynamic", 0.02, 0.6), ("float16", 0.001, 0.7), ("int8", 0.06, 0.6), ("int16x8", 0.02, 0.6)],
)
def test_each_mode_runs_on_each_runtime(mode, tolerance, size, builtins_only):
    inputs = {"image": normal(8, 8, 8, 16)}
    content = quantized(many_layers(), mode, inputs, builtins_only=builtins_only)
    expected = run(many_layers(), inputs)["y"]
    for runtime in RUNTIMES:
        got = run(content, inputs, runtime, stock=builtins_only)["y"]
        assert relative_error(got, expected) < tolerance, runtime
    if not builtins_only:
        assert len(content) < size * len(many_layers())


@pytest.mark.parametrize("builtins_only", [False, True])
@pytest.mark.parametrize("mode", INTEGER_MODES)
def test_every_unary_op_stays_in_the_integer_domain(mode, builtins_only):
    unary = [
        op
        for op in elementwise_ops().values()
        if ((dt.float32,), dt.float32) in op.signatures and not op.takes_output_dtype
    ]
    # Tables of 2^16 entries take a while to work out.
    unary = unary[:: 6 if (mode, builtins_only) == ("int16x8", True) else 1]
    graph = Subgraph([Tensor(op.name, shape=(-1,)) for op in unary])
    for op, x in zip(unary, graph.inputs, strict=True):
        graph.outputs.append(
            graph.add(op.builtin or op.custom_name, x, options=OPTIONS.get(op.name))
        )
        graph.outputs[-1].name = op.name + "_out"
    source = model_file.to_bytes(Model.of(graph))
    start = {"acosh": 1.1}
    inputs = {
        op.name: np.linspace(0, 0.75, 99, dtype="f") + start.get(op.name, 0.2) for op in unary
    }
    content = quantized(source, mode, inputs, builtins_only=builtins_only)

    (result,) = model_file.load(content).subgraphs
    ends = {*result.inputs, *result.outputs}
    assert [t.name for t in result.tensors if t.dtype == "float32" and t not in ends] == []
    producers = result.producers()
    assert {producers[each].name for each in result.outputs} == {"DEQUANTIZE"}
    expected = run(source, inputs)
    for runtime in RUNTIMES:
        for name, got in run(content, inputs, runtime, stock=builtins_only).items():
            # A step of the input moves the steepest of these by several steps of the output.
            tolerance = (0.03 if mode == "int8" else 0.001) * np.abs(expected[name]).max()
            assert np.quantile(np.abs(got - expected[name]), 0.95) <= tolerance, (name, runtime)


@pytest.mark.parametrize("mode", MODES)
def test_an_own_op_needs_no_library_to_convert(mode, forget_own_ops):
    @tflite_ops.op
    def wobble(x, *, alpha: float = 1.0):
        return x + m.square(m.sin(alpha * x)) / alpha

    weights, x = normal(32, 32) / 8, normal(64, 32)
    source = traced(x=[None, 32])(lambda x: {"y": wobble(x @ weights, alpha=2.0) @ weights})
    (own,) = (each for each in operators(quantized(source, mode, [x])) if each.is_custom)
    assert (own.name, own.attributes) == ("Wobble", {"alpha": 2.0})
    assert {each.dtype for each in own.tensors} == {INTEGER_MODES.get(mode, "float32")}
    got = run(quantized(source, mode, [x], builtins_only=True), {"x": x}, stock=True)["y"]
    assert relative_error(got, source(x)["y"]) < 0.04


@pytest.mark.parametrize("mode", INTEGER_MODES)
@pytest.mark.parametrize(
    ("name", "function", "x", "cause"),
    [
        ("Erfinv", scipy.special.erfinv, np.linspace(-1, 1, 101), "an infinity or NaN"),
        ("Acos", np.arccos, np.linspace(-1, 1.5, 101), "an infinity or NaN"),
        ("Reciprocal", np.reciprocal, np.linspace(-1, 1, 101) + 1e-6, "a divisor crosses zero"),
    ],
)
def test_a_pole_or_a_domain_error_stays_float_and_is_named(name, function, x, cause, mode):
    x = x.astype(np.float32)
    content, report = with_report(one_op(name), mode, [x])
    assert cause in report.kept[0].reason
    assert report.kept[0].name in ("x", "y")
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(run(content, [x])[0], function(x.astype(float)), rtol=1e-6)


def test_an_input_of_unknown_rank_is_named():
    _, report = with_report(one_op("Erf", shape=None), "int8", [normal(9)])
    assert "no declared rank, which integer ops need:\n  'x'" in str(report)


ACROSS_ZERO = np.linspace(-1, 1, 1001, dtype=np.float32) + 1e-5


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda x: tf.tanh(1 / x + 1), ACROSS_ZERO),
        (lambda x: tf.tanh(tf.math.reciprocal(x) + 1), ACROSS_ZERO),
        (lambda x: tf.tanh(x**-1.0 + 2), ACROSS_ZERO),
        (lambda x: tf.math.log(3 * x * x + 1e-6), np.exp(8 * ACROSS_ZERO)),
    ],
    ids=["division", "reciprocal", "power", "log of a spectrum"],
)
def test_a_pole_does_not_ruin_the_tensors_around_it(function, x):
    source = traced(x=[None])(lambda x: {"y": function(x)})
    content = quantized(source, "int8", [x], max_error=0.01)
    np.testing.assert_allclose(run(content, {"x": x})["y"], function(x), atol=0.02)


@pytest.mark.parametrize("mode", INTEGER_MODES)
def test_scores_beside_pixels_keep_their_steps(mode):
    @traced(x=[6, 50])
    def source(x):
        rows = tf.transpose(x)
        joined = tf.concat([rows[:, :4] * 1.1, tf.tanh(rows[:, 4:])], 1)
        return {"y": tf.reverse(joined, [0])}

    x = RANDOM.uniform(size=(6, 50)).astype(np.float32) * np.float32([[640]] * 4 + [[1]] * 2)
    got, expected = run(quantized(source, mode, [x]), {"x": x})["y"], source(x)["y"]
    np.testing.assert_allclose(got[:, :4], expected[:, :4], atol=4)
    np.testing.assert_allclose(got[:, 4:], expected[:, 4:], atol=0.01 if mode == "int8" else 0.001)

    theirs = stock_converter(traced(x=[6, 50])(lambda x: tf.concat([x[4:], x[:4]], 0)))
    theirs.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    with pytest.warns(UserWarning, match="one scale for parts of very different sizes"):
        quantized(theirs, mode, [x])


def test_indices_that_arrive_as_floats_stay_exact():
    @traced(x=[9, 5])
    def source(x):
        ids = tf.floor((tf.transpose(x[:, 1:]) + 1) * 0.5)
        return {"ids": tf.cast(ids, tf.int32), "is_seven": tf.reverse(x, [0]) == 7}

    x = RANDOM.integers(3000, size=(9, 5)).astype(np.float32)
    x[:, 0], x[0, 1:] = normal(9), [6, 7, 8, 9]
    got = run(quantized(source, "int8", [x]), {"x": x})
    for name, expected in source(x).items():
        np.testing.assert_array_equal(got[name], expected)


@pytest.mark.parametrize("mode", INTEGER_MODES)
def test_every_measured_builtin_survives_the_stock_quantizer(mode):
    wrong = []
    for name in RECIPES:
        if not stock.all_take(RUNTIMES, name, "float32"):
            continue
        source, values, _ = probe(name, "float32")
        model = model_file.load(source)
        (graph,) = model.subgraphs
        for number, tensor in enumerate(graph.tensors):
            tensor.name = f"t{number}"
        # A whole number would sit on a jump of FLOOR and CEIL.
        inputs = [
            np.frombuffer(data, np.float32).reshape(tensor.shape) - 0.25
            for data, tensor in zip(values, graph.inputs, strict=True)
        ]
        (expected,) = run(source, inputs, stock=True)
        graph.outputs[0].shape = expected.shape
        try:
            content = quantized(model_file.to_bytes(Model.of(graph)), mode, inputs)
            for runtime in RUNTIMES:
                np.testing.assert_allclose(run(content, inputs, runtime)[0], expected, 0.03, 0.07)
        except (AssertionError, ConversionError, RuntimeError) as error:
            wrong.append(f"{name}: {error}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("builtins_only", [False, True])
@pytest.mark.parametrize("mode", INTEGER_MODES)
def test_a_range_that_ends_at_the_edge_of_the_domain(mode, builtins_only):
    x = np.linspace(-1, 1, 101, dtype=np.float32)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        content = quantized(one_op("Acos"), mode, [x], builtins_only=builtins_only)
    (got,) = run(content, [np.float32([-1.1, -1, 0.5, 1])], stock=builtins_only)
    # The slope is infinite at the ends, where half a step of int8 is worth 0.09.
    np.testing.assert_allclose(got, [np.pi, np.pi, np.pi / 3, 0], atol=0.1)


@pytest.mark.parametrize("mode", MODES)
def test_huge_and_infinite_constants_keep_their_meaning(mode):
    mask = np.where(np.arange(32) % 4, 0, -1e9).astype(np.float32)
    tiny = np.full(32, 1e-12, np.float32)

    @traced(x=[None, 32])
    def source(x):
        return {
            "large": tf.nn.softmax(x + mask),
            "infinite": tf.nn.softmax(x + np.where(mask, -np.inf, 0).astype(np.float32)),
            "tiny": x * tiny,
        }

    x = normal(16, 32)
    results = run(quantized(source, mode, [x]), {"x": x})
    for name, expected in source(x).items():
        assert relative_error(results[name].astype(float), np.float64(expected)) < 0.02, name


@pytest.mark.parametrize("mode", MODES)
def test_signatures_loops_and_names_survive(mode, tmp_path):
    weights = normal(32, 32) / 6
    module = tf.Module()
    module.both = traced(b=[None, 32], a=[None, 32])(
        lambda b, a: {"sum": tf.math.erf(a @ weights) + b, "same": a, "power": tf.math.xdivy(a, b)}
    )
    module.loop = traced(x=[None, 32])(
        lambda x: {
            "y": tf.scan(lambda y, row: tf.math.erf(y @ weights + row), x[:, None]) @ weights
        }
    )
    tf.saved_model.save(module, tmp_path, {"both": module.both, "loop": module.loop})
    samples = [
        ("both", {"a": normal(40, 32), "b": 9 + normal(40, 32)}),
        ("loop", {"x": normal(9, 32)}),
    ]
    content = convert(
        tmp_path, quantize=mode, calibration=samples if mode in INTEGER_MODES else None
    )
    for runtime in RUNTIMES:
        for key, inputs in samples:
            results = run(content, inputs, runtime, signature=key)
            for name, expected in getattr(module, key)(**inputs).items():
                assert relative_error(results[name], expected) < 0.03, (runtime, name)
    if mode == "int8":
        with pytest.raises(ConversionError, match=r"no samples for the signatures \['loop'\]"):
            convert(tmp_path, quantize=mode, calibration=samples[:1])


def fused_recurrent_model():
    """As Keras 2 converts: an embedding, and layers that are one builtin with its state."""

    def weights(count, *shape):
        return [constant(normal(*shape) / 6) for _ in range(count)]

    def state():
        return Tensor("state", shape=(2, 32), stored=schema.TensorT(isVariable=True))

    tanh = {"fusedActivationFunction": schema.ActivationFunctionType.TANH}
    sequence = {"dtype": "float32", "shape": (2, 5, 32)}
    graph = Subgraph([Tensor("ids", "int32", (2, 5))])
    x = graph.add("GATHER", constant(normal(40, 32)), *graph.inputs, **sequence)
    gates = (*weights(8, 32, 32), *[ABSENT] * 3, *weights(4, 32), ABSENT, ABSENT)
    options = schema.UnidirectionalSequenceLSTMOptionsT(**tanh)
    x = graph.add(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", x, *gates, state(), state(), options=options, **sequence
    )
    cell = (*weights(2, 32, 32), *weights(1, 32), state())
    options = schema.SequenceRNNOptionsT(**tanh)
    x = graph.add("UNIDIRECTIONAL_SEQUENCE_RNN", x, *cell, options=options, **sequence)
    graph.outputs = [graph.add("Erf", x)]
    return model_file.to_bytes(Model.of(graph))


@pytest.mark.parametrize("mode", MODES)
def test_embeddings_and_fused_recurrent_layers(mode):
    source, ids = fused_recurrent_model(), RANDOM.integers(40, size=(2, 5), dtype=np.int32)
    content = quantized(source, mode, [ids])
    assert len(content) < 0.6 * len(source)
    (expected,) = run(source, [ids])
    for runtime in RUNTIMES:
        assert relative_error(run(content, [ids], runtime)[0], expected) < 0.03, runtime


@pytest.mark.parametrize("width", list(Width))
def test_each_width_of_each_layer_runs_on_each_runtime(width):
    product = Subgraph([Tensor("x", shape=(2, 4, 32))])
    uneven = constant(normal(2, 32, 32) * np.geomspace(0.01, 1, 32)[:, None], "float32")
    product.outputs = [
        product.add(
            "BATCH_MATMUL",
            *product.inputs,
            uneven,
            options=schema.BatchMatMulOptionsT(),
            shape=(2, 4, 32),
        )
    ]
    for source, x in (
        (many_layers(), normal(2, 8, 8, 16)),
        (fused_recurrent_model(), RANDOM.integers(40, size=(2, 5), dtype=np.int32)),
        (model_file.to_bytes(Model.of(product)), normal(2, 4, 32)),
    ):
        model = model_file.load(source)
        plan = dict.fromkeys(model.operators(), width)
        built = Builder(model, "dynamic", RUNTIMES, False, ()).build(plan, {}, {})
        content = convert(model_file.to_bytes(built), check=False)
        assert (len(content) < 0.6 * len(source)) == (width != Width.FLOAT)
        (expected,) = run(source, [x])
        for runtime in RUNTIMES:
            assert relative_error(run(content, [x], runtime)[0], expected) < 0.03, runtime


def test_every_form_of_calibration_gives_one_file():
    x = np.linspace(-2, 2, 9, dtype=np.float32)
    forms = [
        lambda: iter([[x]]),
        [{"x": x}],
        [("serving_default", {"x": x.astype(">f8")})],
        [tf.constant(x)],
        ((each,) for each in (x[::2], x[1::2])),
        tf.lite.RepresentativeDataset(lambda: [[x.tolist()]]),
        tf.data.Dataset.from_tensor_slices(x).batch(9),
    ]
    assert len({with_report(one_op("Erf"), "int8", each)[0] for each in forms}) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantize": "int4"}, "must be one of .*'int16x8'.*not 'int4'"),
        ({"quantize": "int8"}, "pass calibration="),
        ({"quantize": "dynamic", "calibration": []}, "only for quantize='int8'"),
        ({"quantize": "int8", "calibration": []}, "gave no samples"),
        ({"quantize": "int8", "calibration": {"x": [1]}}, "iterable of samples.*not dict"),
        ({"quantize": "int8", "calibration": [{"z": [1]}]}, r"sample 0: it names \['z'\]"),
        ({"quantize": "int8", "calibration": [np.ones(1), np.ones((1, 1))]}, "sample 1.*shape"),
        ({"quantize": "int8", "calibration": [[np.ones(1)] * 2]}, "2 values for the inputs"),
        ({"quantize": "int8", "calibration": [np.ones(1, complex)]}, "complex128, not float32"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(ConversionError, match=message):
        convert(one_op("Erf"), **options)


def test_a_quantized_model_is_not_quantized_again():
    with pytest.raises(ConversionError, match="already quantized"):
        convert(convert(many_layers(), quantize="float16"), quantize="dynamic")


def test_a_converter_that_allows_only_integer_ops():
    def converted(function):
        source = traced(x=[8])(function)
        theirs = stock_converter(source)
        theirs.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        theirs.representative_dataset = lambda: [[np.linspace(1, 2, 8, dtype=np.float32)]]
        theirs.inference_input_type = theirs.inference_output_type = tf.int8
        return convert(theirs)

    assert [each.name for each in operators(converted(lambda x: tf.math.erf(x)))] == ["Erf"]
    with pytest.raises(ConversionError, match=r"stay float.*Xlogy at"):
        converted(lambda x: tf.math.xlogy(x, x))


def test_a_file_from_the_stock_quantizer_loses_its_detour_through_float(runtime):
    steps = Quantization((1 / 64,), (0,))
    graph = Subgraph([Tensor("x", "int8", (256,), quantization=steps)])
    real = graph.add("FlexErf", graph.add("DEQUANTIZE", *graph.inputs, dtype="float32"))
    graph.outputs = [graph.add("QUANTIZE", real, dtype="int8", quantization=steps)]
    content = convert(model_file.to_bytes(Model.of(graph)))
    assert [each.name for each in operators(content)] == ["FlexErf"]
    x = np.arange(-128, 128, dtype=np.int8)
    np.testing.assert_allclose(
        run(content, [x], runtime)[0], 64 * scipy.special.erf(x / 64), atol=0.51
    )


@pytest.mark.parametrize(("mode", "bytes_each"), [("dynamic", 1), ("float16", 2)])
def test_signatures_store_their_common_weights_once(mode, bytes_each, tmp_path):
    weights = np.random.default_rng(0).normal(size=(256, 256)).astype(np.float32)
    spec = [tf.TensorSpec([1, 256], name="x")]
    signatures = {
        "plain": tf.function(lambda x: x @ weights, spec),
        "size": tf.function(lambda x: tf.abs(x @ weights), spec),
    }
    tf.saved_model.save(tf.Module(), tmp_path, signatures)
    content = convert(tmp_path, quantize=mode, check=False)
    assert len(content) < 1.3 * bytes_each * weights.size
