"""Values that pass through loops, branches and signatures."""

from functools import cache

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.compiled_model import CompiledModel
from support import Runner, call_on, run
from support.conversions import stock_converter

from tflite_ops import converter, model_file
from tflite_ops.converter.passes.control_flow import repair_control_flow

PROGRAMS = {}
SIZES = (3, 1, 4, 4, 0, 2)


def program(function):
    """A function of a float vector `x`, of any length, and a count `n`."""
    PROGRAMS[function.__name__] = function
    return function


def evaluate(function, x, n):
    outputs = tf.nest.flatten(function(tf.convert_to_tensor(x), tf.convert_to_tensor(n)))
    return {f"y{k:02}": tf.convert_to_tensor(y) for k, y in enumerate(outputs)}


def loop(n, step, *state, shape=...):
    """The state after `n` steps. With `shape`, each value may be of any such shape."""
    state = [tf.convert_to_tensor(each) for each in state]
    shapes = [each.shape if shape is ... else tf.TensorShape(shape) for each in state]
    return tf.while_loop(
        lambda i, *_: i < n,
        lambda i, *state: (i + 1, *step(i, *state)),
        (0, *state),
        (tf.TensorShape([]), *shapes),
    )[1:]


def traced(function, shape=(None,)):
    specs = [tf.TensorSpec(shape, name="x"), tf.TensorSpec([], tf.int32, "n")]
    return tf.function(lambda x, n: evaluate(function, x, n), specs, autograph=False)


@cache
def convert(function, shape=(None,), **options):
    return converter.convert(traced(function, shape), check=False, **options)


@program
def moved(x, n):
    return (
        loop(n, lambda i, a, b: (a + b, a), x, x * 3),
        loop(n, lambda i, a, b, c: (b, c, a), x, x + 1, x + 2),
        loop(n, lambda i, a, b, c: (c, a, a), x, x + 1, x + 2),
        loop(n, lambda i, a, b: (i, i), n, -n),
    )


@program
def moved_in_each_type(x, n):
    types = (tf.bool, tf.int8, tf.uint8, tf.int16, tf.int64, tf.float16, tf.float64, tf.complex64)
    first = [tf.cast(x[:2] - 1, each) for each in types]
    second = [tf.cast(x[:2], each) for each in types]
    return loop(n, lambda i, *all: (*all[len(types) :], *all[: len(types)]), *first, *second)


@program
def repeated_constant_and_unused(x, n):
    def step(i, a, b, same, fixed, unused, size):
        twice = a + b + same
        return twice, twice, same, tf.constant([7.0, 8.0]), unused + 1, tf.shape(a)

    a, b, same, fixed, _, size = loop(n, step, x, x, x, [0.0, 0.0], x, [-1])
    return a, b, same, fixed, size, x


@program
def growing_and_shrinking(x, n):
    def append(i, a):
        return [tf.concat([a, [tf.cast(i, tf.float32)]], 0)]

    return (
        loop(n, append, tf.zeros([0]), shape=[None]),
        loop(n, append, x, shape=[None]),
        loop(n, lambda i, a: [a[1:]], x, shape=[None]),
        loop(n, lambda i, a: [x * 2], tf.zeros([0]), shape=[None]),
        loop(n, lambda i, a, b: (tf.concat([a, b], 0), a), x, [5.0], shape=[None]),
        loop(n, lambda i, a: [tf.concat([a, [[1.0, 2]]], 0)], tf.zeros([0, 2]), shape=[None, 2]),
        loop(n, lambda i, a: [tf.expand_dims(a + 1, -1)], tf.cast(n, tf.float32), shape=None),
    )


@program
def nested(x, n):
    def outer(i, a, b):
        c, d = loop(i, lambda j, c, d: (d + 1, c), a, b)
        return tf.cond(i % 2 == 0, lambda: (d, a), lambda: (b, c * 2))

    return loop(n, outer, x, -x)


@program
def in_place_kernels(x, n):
    def step(i, a, b):
        view = tf.reshape(a, [-1, 1])
        return tf.reshape(view * 2 + 1, [-1]), tf.squeeze(view, 1)

    return loop(n, step, x, x)


@program
def conditions(x, n):
    flagged = tf.while_loop(lambda go, i: go, lambda go, i: (i < n, i + 1), (n > 1, 0))
    lagging = tf.while_loop(lambda a, b: b < n, lambda a, b: (a + 1, a), (0, 0))
    return flagged, lagging


@program
def branches(x, n):
    def twice(y):
        return y, y

    def choose(first, second):
        return tf.cond(n > 2, first, second)

    return (
        choose(lambda: twice(x + 1), lambda: (x, x * 2)),
        choose(lambda: twice(x), lambda: twice(-x)),
        choose(lambda: (x, n), lambda: (x * 2, tf.constant(9))),
        choose(lambda: twice(tf.constant([1.0, 2.0])), lambda: (x, x[:1])),
        choose(lambda: tf.shape(x), lambda: tf.shape(x) * 2 + 1),
        choose(lambda: tf.zeros([0]), lambda: x),
    )


@program
def branches_that_agree_on_one_size(x, n):
    @tf.function(input_signature=[tf.TensorSpec([None]), tf.TensorSpec([], tf.int32)])
    def shared(y, k):
        (z,) = loop(k, lambda i, z: [z * 2], y)
        return tf.cond(k > 2, lambda: z + 1, lambda: tf.ones([3]) * tf.cast(k, z.dtype))

    return shared(x, n), shared(tf.concat([x, x], 0), n + 1), shared(tf.ones([3]), n)


@program
def not_run(x, n):
    def pairs(y):
        return tf.reduce_sum(tf.reshape(y, [-1, 2]), 1)

    size = tf.shape(x)[0]
    halved = tf.while_loop(
        lambda y: (tf.shape(y)[0] % 2 == 0) & (tf.shape(y)[0] > 0), lambda y: [pairs(y)], [x]
    )
    return (
        tf.cond((size % 2 == 0) & (size > 0), lambda: pairs(x), lambda: x),
        tf.cond(size == 3, lambda: x + tf.constant([1.0, 2, 3]), lambda: x),
        tf.cond(size >= 2, lambda: tf.math.top_k(x, 2).values, lambda: tf.zeros([2])),
        tf.cond(size == 1, lambda: tf.squeeze(x, 0), lambda: 0.0),
        halved,
        loop(size // 4, lambda i, a: [a + tf.reshape(x * a[0, 0], [2, 2])], tf.ones([2, 2])),
    )


@program
def signature_outputs(x, n):
    y = x + 1
    return x, x, y, y, tf.constant([1.0, 2.0]), tf.shape(x), n


@program
def text(x, n):
    words = tf.gather(["a", "bb", "cccc", "the longest of them"], [n % 4, (n + 1) % 4])
    first, second = words[:1], words[1:]
    return (
        loop(n, lambda i, a, b: (b, a), first, second),
        loop(n, lambda i, a: [tf.constant(["fixed"])], first),
        loop(n, lambda i, a, k: (a, k + tf.cast(tf.equal(a, "bb"), tf.int32)), first, [0]),
        tf.cond(n > 2, lambda: (first, n), lambda: (tf.constant(["other"]), n + 1)),
    )


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        wanted = np.asarray(value.numpy())
        np.testing.assert_array_equal(actual[name], wanted, name, strict=wanted.dtype != object)


@pytest.mark.parametrize("name", PROGRAMS)
def test_agrees_with_tensorflow(name, runtime):
    for sizes in (SIZES, (1, 3), (0, 2)):
        with Runner(convert(PROGRAMS[name]), runtime) as runner:
            for size, n in zip(sizes, (5, 0, 3, 2, 4, 1), strict=False):
                inputs = {"x": np.arange(1, size + 1, dtype=np.float32), "n": np.int32(n)}
                assert_same(runner(inputs), evaluate(PROGRAMS[name], **inputs))


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_repaired_file_needs_no_repair(name):
    model = model_file.load(convert(PROGRAMS[name]))
    before = len(list(model.operators()))
    repair_control_flow(model)
    assert len(list(model.operators())) == before


def fibonacci(x, n):
    return loop(10, lambda i, current, previous: (current + previous, current), x[0], x[1])[0]


def last_counter(x, n):
    return loop(n, lambda i, k: [i], 0)[0]


def second_order_filter(x, n):
    return tf.scan(lambda s, v: (v + 1.2 * s[0] - 0.5 * s[1], s[0]), x, (0.0, 0.0))[0]


@pytest.mark.parametrize(
    ("function", "expected"),
    [(fibonacci, 89), (last_counter, 4), (second_order_filter, [1, 1.2, 0.94, 0.528, 0.1636])],
)
def test_a_value_that_moves_to_another_place(function, expected, runtime):
    inputs = {"x": np.float32([1, 0, 0, 0, 0]), "n": np.int32(5)}
    result = run(convert(function, (5,)), inputs, runtime)["y00"]
    np.testing.assert_allclose(result, expected, rtol=1e-5)


def test_a_stock_file_whose_loops_share_their_subgraphs(runtime):
    def function(x, n):
        return [loop(n, lambda i, a, b: (a + b, a), y, y * 2)[0] for y in (x, tf.concat([x, x], 0))]

    model = model_file.load(stock_converter(traced(function)).convert())
    first, second = (each for each in model.operators() if each.name == "WHILE")
    second.options = first.options
    repaired = converter.convert(model_file.to_bytes(model), check=False)
    inputs = {"x": np.float32([1, 2, 3]), "n": np.int32(4)}
    assert_same(run(repaired, inputs, runtime, stock=True), evaluate(function, **inputs))


def test_variables_keep_the_values_that_were_read(runtime):
    def with_variables():
        a, b = tf.Variable([1.0, 2.0]), tf.Variable([10.0, 20.0])

        def step(i, seen):
            before = a.read_value()
            a.assign(b + before)
            b.assign(before)
            return [seen + before]

        def function(x, n):
            before = a.read_value()
            (seen,) = loop(n, step, x)
            between = tf.cond(n > 1, lambda: b.assign_add(x).read_value(), b.read_value)
            b.assign(x)
            return before, seen, between, a.read_value(), b.read_value()

        return function

    source = with_variables()
    with Runner(convert(with_variables(), (2,)), runtime, stock=True) as runner:
        for n in (3, 0, 2):
            inputs = {"x": np.float32([n, 1]), "n": np.int32(n)}
            assert_same(runner(inputs), evaluate(source, **inputs))


def test_plain_loops_and_branches_are_left_alone():
    def function(x, n):
        (y,) = loop(n, lambda i, a: [a * 2], x)
        return tf.cond(n > 1, lambda: y + 1, lambda: y * 3)

    graphs = model_file.load(convert(function, (3, None))).subgraphs
    names = {each.name for graph in graphs if graph.inputs for each in graph.operators}
    assert names == {"WHILE", "IF", "LESS", "GREATER", "ADD", "MUL"}


def with_xnnpack(runtime, content, calls, is_stock):
    """For `call_on`. On 2.14 a signature runner alone does not apply XNNPACK."""
    import tflite_ops
    from tflite_ops.runtime.runtimes import interpreter_module

    if is_stock:
        interpreter = interpreter_module(runtime).Interpreter(model_content=content)
    else:
        interpreter = tflite_ops.Interpreter(model_content=content, runtime=runtime)
    interpreter.allocate_tensors()
    results = [interpreter.get_signature_runner()(**each) for each in calls]
    return results, [each["op_name"] for each in interpreter._get_ops_details()]


def plain(x, n):
    (y,) = loop(n, lambda i, a: [a + a * a], x * 0.5)
    return tf.cond(n > 1, lambda: y + 1, lambda: y * 3)


@pytest.mark.parametrize("is_stock", [True, False])
@pytest.mark.parametrize("function", [plain, moved, nested, in_place_kernels])
def test_bodies_and_branches_follow_a_resize_under_xnnpack(function, is_stock, runtime):
    calls = [
        {"x": np.arange(size, dtype="f"), "n": np.array(n, "i")}
        for size, n in ((1, 3), (2, 0), (3, 2), (5, 1), (1, 2))
    ]
    results, ops = call_on(runtime, with_xnnpack, convert(function), calls, is_stock)
    for inputs, outputs in zip(calls, results, strict=True):
        assert_same(outputs, evaluate(function, **inputs))
    if function is plain:
        assert "DELEGATE" in ops


def static_outputs(x, n):
    return (
        signature_outputs(x, n),
        tf.map_fn(lambda row: row * 2 + 1, x),
        loop(n, lambda i, a: [a + tf.reduce_sum(x[:i])], x),
        tf.cond(n > 1, lambda: x[:n][0], lambda: x[0]),
        x[n],
        tf.roll(x, n, 0),
    )


def test_compiled_model_gets_every_output_of_a_fixed_shape():
    model = CompiledModel.from_buffer(convert(static_outputs, (4, 2), builtins_only=True))
    key = "serving_default"
    for first in (0, 5):
        inputs = {"x": np.arange(first, first + 8, dtype="f").reshape(4, 2), "n": np.int32(2)}
        expected = {name: y.numpy() for name, y in evaluate(static_outputs, **inputs).items()}
        given = {name: model.create_input_buffer_by_name(key, name) for name in inputs}
        results = {name: model.create_output_buffer_by_name(key, name) for name in expected}
        for name, value in inputs.items():
            given[name].write(np.atleast_1d(value))
        model.run_by_name(key, given, results)
        for name, y in expected.items():
            np.testing.assert_array_equal(results[name].read(y.size, y.dtype.type), y.flat, name)


def high_ranks(x, n):
    values = [tf.reshape(x, [-1, *[1] * (rank - 1)]) for rank in (5, 6, 7, 8)]
    return [loop(n, lambda i, a, b: (b, a), each, -each) for each in values]


def test_values_of_high_rank(runtime):
    inputs = {"x": np.float32([1, 2, 3]), "n": np.int32(3)}
    results = run(convert(high_ranks), inputs, runtime, stock=True)
    assert_same(results, evaluate(high_ranks, **inputs))
