"""`builtins_only=True`: every model here runs on a bare runtime."""

from functools import cache, partial

import numpy as np
import pytest
import scipy.special
import tensorflow as tf
from ai_edge_litert.compiled_model import CompiledModel
from benchmarks.quantization import stock_converter
from support import Runner, run
from support.compiled_models import run_compiled
from support.models import one_op

import tflite_ops
from tflite_ops import math as m
from tflite_ops import model_file
from tflite_ops.converter import ConversionError, convert
from tflite_ops.converter.lowering.builtins_only import lowered_runner
from tflite_ops.converter.lowering.builtins_only.lower import is_silently_wrong
from tflite_ops.converter.passes.compiled_model import fit_outputs
from tflite_ops.inspection import inspect
from tflite_ops.language import dtypes as dt
from tflite_ops.model_file import Model, Subgraph, Tensor, constant
from tflite_ops.ops.registry import elementwise_ops
from tools.accuracy.cases import cases
from tools.accuracy.check import sample
from tools.accuracy.flushed import flushed_errors

REFUSED = {
    *("bessel_j0", "bessel_j1", "bessel_y0", "bessel_y1"),
    *("betainc", "igamma", "igammac", "polygamma", "zeta"),
}
# With no FMA, each step of a definition rounds twice.
EXTRA_ULP = 2


def is_written_out(case):
    """Where the builtin is right, a converted file holds that and nothing is lowered."""
    has_right_builtin = case.op.builtin and not is_silently_wrong(case.op)
    return case.signature.dtype in (dt.float32, dt.int32) and not has_right_builtin


CASES = [
    case
    for op in elementwise_ops().values()
    for case in cases(op)
    if is_written_out(case) and not case.signature.output.is_complex
]


@cache
def lowered(case):
    inputs = [f"x{index}" for index in range(len(case.signature.inputs))]
    graph = Subgraph([Tensor(name, case.signature.dtype.name, (-1,)) for name in inputs])
    output = {"dtype": case.signature.output.name, "options": case.attributes}
    graph.outputs = [graph.add(case.op.custom_name, *graph.inputs, **output)]
    return convert(model_file.to_bytes(Model.of(graph)), builtins_only=True)


@pytest.mark.parametrize(
    "case", [case for case in CASES if case.op.name not in REFUSED], ids=lambda case: case.name
)
def test_each_op_is_near_its_bound_on_each_runtime(case):
    inputs = sample(case, {}, 2000)
    for runtime in ("litert", "tensorflow", "tflite-runtime"):
        (results,) = run(lowered(case), inputs, runtime, stock=True)
        errors = flushed_errors(case, inputs, results)
        worst = [each[errors.argmax()] for each in (*inputs, results)]
        assert errors.max() <= case.bound + (EXTRA_ULP if case.bound else 0), (runtime, worst)


def reshaped(x):
    rows = tf.reshape(x, [tf.shape(x)[0], -1])
    return {"y": tf.tile(rows, [1, tf.shape(x)[0]])}


def selected(x):
    return {"y": tf.range(tf.size(tf.where(x > 0))), "z": x[x > 0]}


@cache
def bare(function):
    source = tf.function(function, [tf.TensorSpec([None, 2], name="x")])
    content = convert(source, builtins_only=True, check=False)
    # Otherwise `Runner` would not repeat its calls under CompiledModel.
    assert not fit_outputs(model_file.load(content))
    return content


def compiled(function, x):
    model = CompiledModel.from_buffer(bare(function))
    expected = {name: y.numpy() for name, y in function(tf.constant(x)).items()}
    return partial(run_compiled, model, "serving_default", {"x": x}, expected), expected


def test_compiled_model_gets_an_output_that_is_sized_as_it_runs():
    call, _ = compiled(reshaped, np.float32([[1, 2], [3, 4]]))
    for _ in range(2):
        assert call(own_buffers=True)["y"].tolist() == [1, 2, 1, 2, 3, 4, 3, 4]


@pytest.mark.parametrize("x", [[[0, 0]], [[0, 3]], [[4, 3], [0, 5]]])
def test_compiled_model_never_gives_zeros_for_a_size_that_depends_on_data(x):
    call, expected = compiled(selected, np.float32(x))
    flat = {name: y.ravel() for name, y in expected.items()}
    if expected["z"].size:
        with pytest.raises(RuntimeError, match="Failed to invoke"):
            call()
    else:
        np.testing.assert_equal(call(), flat)
    call, _ = compiled(selected, np.float32(x))
    for _ in range(2):
        np.testing.assert_equal(call(own_buffers=True), flat)


def test_the_core_set_and_the_erf_family_need_no_bit_operations():
    for case in CASES:
        if case.op.group in ("core", "erf") and case.signature.dtype is dt.float32:
            names = {each.name for each in model_file.load(lowered(case)).operators()}
            assert names.isdisjoint({"BITCAST", "BITWISE_XOR", "RIGHT_SHIFT"}), case.name


@pytest.mark.parametrize("name", sorted(REFUSED))
def test_the_rest_are_refused_by_name(name):
    op = elementwise_ops()[name]
    (signature,) = (each for each in op.signatures if each.dtype is dt.float32)
    with pytest.raises(ConversionError, match=f"{op.custom_name} at 'y': it"):
        lowered_runner(op, signature)


def test_one_error_names_every_op_that_stays():
    x, wide = Tensor("x", shape=(2,)), Tensor("wide", "float64", (2,))
    graph = Subgraph([x, wide])
    graph.outputs = [graph.add("Erf", wide), graph.add("Igamma", x, x), graph.add("Erf", x)]
    with pytest.raises(
        ConversionError, match=r"Erf at 'Erf_0': .*float64.*\n  Igamma at 'Igamma_1'"
    ):
        convert(model_file.to_bytes(Model.of(graph)), builtins_only=True)


@cache
def stock_flex_file():
    @tf.function(input_signature=[tf.TensorSpec([None], name="x")])
    def model(x):
        looped = tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, tf.atan(y)), (0, x))[1]
        return {
            "erf": tf.math.erf(x),
            "looped": looped,
            "sin": tf.sin(x),
            "rsqrt": tf.math.rsqrt(x),
        }

    stock = stock_converter(model)
    stock.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    return stock.convert()


def test_a_stock_flex_file_runs_bare_and_its_faulty_builtins_are_repaired(runtime):
    assert "FlexErf" in inspect(model_file.load(stock_flex_file())).library_ops
    x = np.float32([0, 0.3, 2, 1e10, 3e38, np.nan])
    results = run(convert(stock_flex_file(), builtins_only=True), {"x": x}, runtime, stock=True)
    with np.errstate(divide="ignore"):
        x = x.astype(np.float64)
        expected = {
            "erf": scipy.special.erf(x),
            "looped": np.arctan(np.arctan(x)),
            "sin": np.sin(x),
            "rsqrt": x**-0.5,
        }
    for name, values in expected.items():
        np.testing.assert_allclose(results[name], values, rtol=5e-7, err_msg=name)


@pytest.mark.parametrize("exponent", [2, 3, 0.5, -0.5, -1, 0, 1, 1.5])
def test_a_constant_exponent_keeps_the_special_cases(exponent, runtime):
    x = np.float32([-2, -0.0, 0, 0.3, 7, 3e38, np.inf, -np.inf, np.nan])
    graph = Subgraph([Tensor("x", shape=(-1,))])
    graph.outputs = [graph.add("POW", *graph.inputs, constant(exponent, "float32"), shape=(-1,))]
    content = convert(model_file.to_bytes(Model.of(graph)), builtins_only=True)
    with np.errstate(all="ignore"):
        expected = np.power(x.astype(float), np.full(x.shape, exponent, float)).astype(np.float32)
    (got,) = run(content, [x], runtime, stock=True)
    np.testing.assert_allclose(got, expected, rtol=3e-7, atol=2.0**-126)


@pytest.mark.parametrize(
    ("declared", "shapes"),
    [
        ([(), ()], [[(), ()]]),
        ([(-1, 3), (3,)], [[(2, 3), (3,)], [(0, 3), (3,)], [(5, 3), (3,)]]),
        ([(2, 1, 3, 1, 2, 2), (4, 1, 1)], [[(2, 1, 3, 1, 2, 2), (4, 1, 1)]]),
        ([None, None], [[(2, 3, 2, 1, 2), ()], [(3,), (2, 1)]]),
    ],
    ids=["scalars", "dynamic", "rank 6", "unranked"],
)
def test_an_own_op_broadcasts_at_any_rank(declared, shapes, runtime, forget_own_ops):
    @tflite_ops.op
    def ripple(x, y, *, alpha: float = 1.0):
        return m.where(x > 0.25, m.square(m.sin(alpha * x)) / alpha, m.erf(y))

    @tflite_ops.op
    def first(x, y):
        return x

    graph = Subgraph(
        [Tensor(name, shape=shape) for name, shape in zip("xy", declared, strict=True)]
    )
    shape = None if None in declared else (-1,) * max(map(len, declared))
    graph.outputs = [
        graph.add("Ripple", *graph.inputs, options={"alpha": 2.0}, shape=shape),
        graph.add("First", *graph.inputs, shape=shape),
    ]
    content = convert(model_file.to_bytes(Model.of(graph)), builtins_only=True)
    random = np.random.default_rng(0)
    with Runner(content, runtime, stock=True) as runner:
        for pair in shapes:
            x, y = (np.asarray(random.normal(size=each), np.float32) for each in pair)
            rippled, same = runner([x, y])
            expected = np.where(x > 0.25, np.sin(2 * x) ** 2 / 2, scipy.special.erf(y))
            assert rippled.shape == expected.shape
            np.testing.assert_allclose(rippled, expected, rtol=1e-6)
            np.testing.assert_array_equal(same, np.broadcast_to(x, expected.shape), strict=True)


def test_a_constant_operand_may_be_an_array(runtime):
    x, y = np.float32([[1, 0, 2], [3, 4, 0]]), np.float32([0.5, 0, 9])
    graph = Subgraph([Tensor("x", shape=(2, 3))])
    graph.outputs = [graph.add("Xlog1py", *graph.inputs, constant(y), shape=(2, 3))]
    content = convert(model_file.to_bytes(Model.of(graph)), builtins_only=True)
    np.testing.assert_allclose(
        run(content, [x], runtime, stock=True)[0], x * np.log1p(y), rtol=5e-7
    )


def test_float16_goes_through_float32(runtime):
    x = np.float16([-3, -0.1, 0, 0.5, 60000])
    content = convert(one_op("Asinh", dtype="float16", shape=x.shape), builtins_only=True)
    (got,) = run(content, [x], runtime, stock=True)
    np.testing.assert_array_equal(got, np.arcsinh(x.astype(float)).astype(np.float16), strict=True)
