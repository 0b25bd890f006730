"""What the delegate claims, on each runtime."""

import numpy as np
import pytest
from native.graphs import activation, model, vector
from scipy import special
from support import Runner, call_on, run

import tflite_ops
from tflite_ops.build.builder import build_library
from tflite_ops.build.sources import ops_named, target_sources
from tflite_ops.build.targets import host_target
from tflite_ops.model_file import Tensor, constant, schema

X = np.linspace(-3, 3, 101, dtype=np.float32)


def close(actual, expected, rtol=1e-6):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=1e-30)


def test_one_interpreter_follows_every_resize(runtime):
    content = model([vector()], lambda add, x: [add("Erf", x), add("FlexErf", x)])
    with Runner(content, runtime) as runner:
        for shape in [(5,), (), (0,), (3, 0, 2), (1000,), (2,) * 12, (1,) * 32, (5,)]:
            x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
            for y in runner([x]):
                close(y, special.erf(x))


def test_broadcasting_is_numpys_at_any_rank(runtime):
    content = model([vector("a"), vector("b")], lambda add, a, b: add("Xdivy", a, b))
    pairs = [
        ((), ()),
        ((), (70,)),
        ((300, 1), (1, 3)),
        ((9, 5000), (5000,)),
        ((3, 1), (3, 5000)),
        ((4001, 7), (7,)),
        ((900, 5, 3), (5, 1)),
        ((2, 1, 3, 1, 2, 1, 5, 1, 2), (4, 1, 2, 1, 3, 5, 2, 1)),
        ((0, 3), (1, 3)),
        ((1, 1, 1), (7,)),
    ]
    random = np.random.default_rng(0)
    with Runner(content, runtime) as runner:
        for shapes in pairs + [pair[::-1] for pair in pairs]:
            a, b = (random.uniform(1, 2, shape).astype(np.float32) for shape in shapes)
            close(runner([a, b])[0], a / b, rtol=0)


def test_shapes_that_do_not_broadcast_are_both_named_and_the_interpreter_recovers(runtime):
    content = model([vector("a"), vector("b")], lambda add, a, b: add("Xdivy", a, b))
    with Runner(content, runtime) as runner:
        with pytest.raises(RuntimeError, match=r"Xdivy: shapes \[2, 3\] and \[4\] do not broad"):
            runner([np.ones((2, 3), np.float32), np.ones(4, np.float32)])
        close(runner([X, np.float32([2])])[0], X / 2)


@pytest.mark.parametrize(("name", "combine"), [("Xdivy", np.divide), ("AddN", np.add)])
def test_a_failed_resize_leaves_memory_for_xnnpacks_ops(runtime, name, combine):
    """2.14 drops XNNPACK at the failure, so the values between its ops then need tensors."""

    def build(add, a, b):
        return add(name, a, b), add("SOFTMAX", add("ADD", b, add("ABS", b)))

    with Runner(model([vector("a"), vector("b")], build), runtime) as runner:
        for count in (2, 5, 40):
            x = X[-count:]
            close(runner([x, x])[0], combine(x, x))
            with pytest.raises(RuntimeError, match=rf"{name}: shapes \[3\] and \[{count}\]"):
                runner([X[:3], x])
            assert runner([x, x])[1].shape == x.shape


@pytest.fixture(scope="module")
def library_without_guards(tmp_path_factory):
    path = tmp_path_factory.mktemp("library") / "libbare.so"
    target = host_target()
    build_library(target, target_sources(target, ops=ops_named("erf,rsqrt"), guards=False), path)
    return path


def test_our_ops_outlive_a_failure_of_xnnpack(runtime, library_without_guards):
    """It refuses a resize to rank 7, and 2.14 then removes every delegate."""

    def build(add, a, b):
        return add("Erf", a), add("RSQRT", a), add("ADD", b, b)

    x = np.float32([-1, 4])
    content = model([vector("a"), vector("b")], build)
    with Runner(content, runtime) as runner:
        runner([x, x])
        assert runner([x, x.reshape((1,) * 6 + (2,))])[2].ravel().tolist() == [-2, 8]
    with Runner(content, runtime, library=library_without_guards) as runner:
        runner([x, x])
        with pytest.raises(RuntimeError, match=r"(?i)XNNPACK"):
            runner([x, x.reshape((1,) * 6 + (2,))])
        erf, inverse_root, _ = runner([x, x])
    close(erf, special.erf(x))
    close(inverse_root, [np.nan, 0.5])


def test_constant_inputs(runtime):
    content = model([vector()], lambda add, x: add("Xdivy", add("Erf", constant(X)), x))
    close(run(content, [np.float32([2])], runtime)[0], special.erf(X) / 2)


def test_wrong_builtins_are_taken_unless_handed_back(runtime):
    content = model([vector()], lambda add, x: add("SIN", x))
    x = np.float32([1e10, 1])
    close(run(content, [x], runtime)[0], np.sin(np.float64(x)))

    def partitions(runtime, content, replace):
        interpreter = tflite_ops.Interpreter(
            model_content=content, runtime=runtime, delegate_options={"replace_builtins": replace}
        )
        return [each["op_name"] for each in interpreter._get_ops_details()].count("DELEGATE")

    assert [call_on(runtime, partitions, content, each) for each in (True, False)] == [1, 0]


def test_builtin_options_are_followed(runtime):
    def build(add, x):
        exact, approximate, leaky = (
            schema.GeluOptionsT(),
            schema.GeluOptionsT(),
            schema.LeakyReluOptionsT(),
        )
        approximate.approximate, leaky.alpha = True, 0.25
        wide = add("Scale", x, options={"scale": 2.0})
        return [
            add("GELU", x, options=exact),
            add("GELU", x, options=approximate),
            add("LEAKY_RELU", wide, options=leaky),
            add("ADD", wide, x, options=activation("ADD", "relu6")),
            add("SUB", wide, x, options=activation("SUB", "relu")),
            add("MUL", wide, x, options=activation("MUL", "relu_n1_to_1")),
        ]

    x = np.float64(X)
    expected = [
        x * special.ndtr(x),
        x * special.expit(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3)),
        np.where(x < 0, x / 2, 2 * x),
        np.clip(3 * x, 0, 6),
        np.maximum(x, 0),
        np.minimum(2 * x * x, 1),
    ]
    for actual, wanted in zip(run(model([vector()], build), [X], runtime), expected, strict=True):
        close(actual, wanted)


@pytest.mark.parametrize("dtype", ["float16", "float64", "complex64"])
def test_builtins_on_types_that_stock_kernels_lack_survive_resizing(runtime, dtype):
    def build(add, x, other):
        flat = add("RESHAPE", x, constant([-1], "int32"), dtype=dtype)
        return add("NEG", add("EXP", flat)), add("ABS", other)

    # With a float32 op, 2.14 applies XNNPACK, and then undoes all delegates at each resize.
    with Runner(model([vector(dtype=dtype), vector("other")], build), runtime) as runner:
        for count in (1, 7, 101):
            x = X[:count].astype(dtype)
            close(runner([x, X])[0], -np.exp(x), rtol=4 * np.finfo(dtype).eps)


def test_a_float16_input_that_is_also_dequantized_survives_resizing(runtime):
    def build(add, x, other):
        return add("Trunc", x), add("DEQUANTIZE", x, dtype="float32"), add("ABS", other)

    with Runner(model([vector(dtype="float16"), vector("other")], build), runtime) as runner:
        for count in (1, 7, 101):
            x = X[:count].astype(np.float16)
            close(runner([x, X])[0], np.trunc(x), rtol=0)


def test_a_float16_slice_whose_end_is_an_offset(runtime):
    def build(add, x, begin):
        options = schema.StridedSliceOptionsT()
        options.offset = True
        length, stride = (constant([value], "int32") for value in (3, 1))
        return add("STRIDED_SLICE", x, begin, length, stride, options=options, dtype="float16")

    x = np.arange(10, dtype=np.float16)
    content = model([Tensor("x", "float16", (10,)), Tensor("begin", "int32", (1,))], build)
    with Runner(content, runtime) as runner:
        for begin in (0, 4, 8, -5, -3, -11):
            assert runner([x, np.int32([begin])])[0].tolist() == x[begin : begin + 3].tolist()


@pytest.mark.parametrize("dtype", ["bool", "float16", "float32", "float64", "complex128"])
def test_a_column_against_rows_of_any_length(isa, dtype):
    inputs = [vector("c", "bool"), vector("a", dtype), vector("b", dtype)]
    content = model(inputs, lambda add, *operands: add("SelectV2", *operands, dtype=dtype))
    random = np.random.default_rng(0)
    with Runner(content, isa=isa) as runner:
        for length in (15, 16, 17, 33, 63, 64, 65, 129, 255, 256, 257, 1001, 4099):
            c = random.random((23, length)) < 0.5
            a, b = (random.integers(0, 3, (23, 1)).astype(dtype) for _ in range(2))
            a = a * (1 + 2j) if dtype == "complex128" else a
            np.testing.assert_array_equal(runner([c, a, b])[0], np.where(c, a, b))


def test_select_keeps_its_own_broadcasting(runtime):
    """SELECT lines a vector up with the first axis, and SELECT_V2 with the last."""
    inputs = [Tensor("c", "bool", (2,)), Tensor("x", "float32", (2, 2))]
    content = model(inputs, lambda add, c, x: add("SELECT", c, add("Trunc", x), x))
    (y,) = run(content, [np.array([True, False]), np.full((2, 2), 1.5, np.float32)], runtime)
    assert y.tolist() == [[1, 1], [1.5, 1.5]]


@pytest.fixture(scope="module")
def control_flow():
    import tensorflow as tf

    from tflite_ops import converter

    @tf.function(input_signature=[tf.TensorSpec([None], name="x")])
    def function(x):
        def step(i, y):
            y = tf.cond(i % 2 == 0, lambda: tf.math.erf(y) * 2, lambda: tf.math.sinh(y) - 1)
            return i + 1, tf.concat([y, y[:1]], 0)

        invariants = [tf.TensorShape([]), tf.TensorShape([None])]
        _, y = tf.while_loop(lambda i, _: i < 5, step, [0, x], shape_invariants=invariants)
        return {"y": tf.math.atan(tf.boolean_mask(y, y > 0))}

    return function, converter.convert(function)


def test_bodies_of_loops_and_branches_with_growing_shapes(runtime, control_flow):
    function, content = control_flow
    with Runner(content, runtime) as runner:
        for x in (X[40:], X[-1:], X):
            close(runner({"x": x})["y"], function(x)["y"].numpy(), rtol=1e-4)


@pytest.mark.parametrize("name", ["Unheard", "ReadFile", "FlexDecodePng"])
def test_a_missing_op_is_named_with_the_command_that_explains_it(name, runtime):
    content = model([vector()], lambda add, x: add(name, add("Erf", x)))
    with pytest.raises(RuntimeError, match=f"'{name}'.*tflite-ops inspect FILE") as caught:
        run(content, [X], runtime)
    assert ("--ops" in str(caught.value)) != name.startswith("Flex")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fusoin": False}, "fusoin"),
        ({"fusion": "perhaps"}, "fusion must be true or false, not 'perhaps'"),
        ({"isa": "mmx"}, "'mmx', but on this CPU the library can use"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        tflite_ops.load_delegate(**options)


def test_the_environment_forces_an_isa(isa, monkeypatch):
    def address(**options):
        return tflite_ops.load_delegate(**options)._get_native_delegate_pointer()

    by_name = {name: address(isa=name) for name in tflite_ops.runtime.library.load().isas}
    monkeypatch.setenv("TFLITE_OPS_ISA", isa)
    assert [name for name, each in by_name.items() if each == address()] == [isa]
