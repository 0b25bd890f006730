"""Recurrent layers, tf.TensorArray, tf.map_fn and tf.scan, with dynamic shapes."""

from functools import cache

import keras
import numpy as np
import pytest
import tensorflow as tf
from support import call_on
from support.conversions import select_tf_ops

from tflite_ops import converter, model_file

RAW = tf.raw_ops
FLOAT = {"element_dtype": tf.float32}
WIDTH = 4096


def traced(function, *shape):
    return tf.function(function, [tf.TensorSpec(shape, name="x")], autograph=False)


def inputs(*shapes):
    random = np.random.default_rng(0)
    return [{"x": random.normal(size=shape).astype(np.float32)} for shape in shapes]


def repeat(count, step, *state):
    def body(i, *state):
        return i + 1, *step(i, *state)

    return tf.while_loop(lambda i, *_: i < count, body, (0, *state))[1:]


@cache
def recurrent():
    keras.utils.set_random_seed(0)
    layers = keras.layers
    x = keras.Input((None, 4))
    masked = layers.Masking()(x)
    outputs = {
        "lstm": layers.LSTM(5, return_sequences=True, return_state=True)(masked),
        "gru": layers.GRU(3, return_state=True, go_backwards=True)(masked),
        "simple": [layers.SimpleRNN(2, return_sequences=True)(x)],
        "both": layers.Bidirectional(layers.LSTM(3, return_sequences=True, return_state=True))(x),
        "masked_both": [layers.Bidirectional(layers.GRU(3, return_sequences=True))(masked)],
        "conv": layers.ConvLSTM2D(2, 3, padding="same", return_sequences=True, return_state=True)(
            layers.Reshape((-1, 2, 2, 1))(x)
        ),
    }
    named = {f"{name}_{k}": y for name, ys in outputs.items() for k, y in enumerate(ys)}
    model, calls = keras.Model(x, named), inputs((2, 7, 4), (1, 1, 4), (5, 70, 4), (2, 3, 4))
    calls[0]["x"][0, 4:] = calls[0]["x"][1, 2] = calls[2]["x"][3] = 0
    return traced(lambda x: model(x), None, None, 4), calls


@cache
def loops():
    def function(x):
        rows = tf.shape(x)[0]
        (grown,) = repeat(
            rows,
            lambda i, a: [a.write(2 * i, x[i])],
            tf.TensorArray(tf.float32, 0, dynamic_size=True),
        )
        # Both start as one list, which the converter makes once.
        evens, odds = repeat(
            rows,
            lambda i, a, b: (a.write(i, x[i] + 2), b.write(i, x[i] + 1)),
            *(tf.TensorArray(tf.float32, rows) for _ in range(2)),
        )
        types = (tf.int64, tf.bool, tf.int32)

        def each_type(value):
            return tf.cast(value * 9, tf.int64), value > 0, tf.cast(value * 5, tf.int32)

        nested = tf.map_fn(
            lambda row: tf.map_fn(each_type, row, fn_output_signature=types),
            x,
            fn_output_signature=types,
        )
        return {
            "grown": grown.stack(),
            "size": grown.size(),
            "evens": evens.stack(),
            "odds": odds.stack(),
            "scan": tf.scan(lambda total, row: total + row, x, reverse=True),
            **{f"nested_{k}": each for k, each in enumerate(nested)},
        }

    return traced(function, None, None), inputs((3, 2), (1, 1), (19, 5), (2, 3))


@cache
def arrays():
    def function(x):
        rows = tf.shape(x)[0]
        whole = tf.TensorArray(tf.float32, rows, clear_after_read=False).unstack(x)
        changed = whole.write(1, -x[0])
        (ragged,) = repeat(
            rows,
            lambda i, a: [a.write(i, x[: i + 1])],
            tf.TensorArray(tf.float32, rows, infer_shape=False),
        )
        pieces = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [1, rows - 1])
        sparse = tf.TensorArray(tf.float32, 2 * rows).scatter(2 * tf.range(rows), x)
        empty = RAW.EmptyTensorList(element_shape=[3], max_num_elements=-1, **FLOAT)
        (pushed,) = repeat(
            rows, lambda i, a: [RAW.TensorListPushBack(input_handle=a, tensor=x[i])], empty
        )
        popped, last = RAW.TensorListPopBack(input_handle=pushed, element_shape=-1, **FLOAT)
        regrown = RAW.TensorListResize(input_handle=popped, size=rows + 20)
        scattered = RAW.TensorListScatterV2(
            tensor=x, indices=rows - tf.range(rows), element_shape=-1, num_elements=-1
        )
        cut = RAW.TensorListResize(input_handle=scattered, size=2)
        lists = {"pushed": pushed, "regrown": regrown, "scattered": scattered}
        lists["cut"] = RAW.TensorListResize(input_handle=cut, size=rows + 1)
        return {
            "changed": changed.stack(),
            "unchanged": whole.write(0, x[1]).gather([1, 0, 1]),
            "ragged": ragged.concat(),
            "ragged_item": ragged.read(rows - 2),
            "piece": pieces.read(1),
            "sparse": sparse.stack(),
            "unset": sparse.read(1),
            "last": last,
            "shape": RAW.TensorListElementShape(input_handle=popped, shape_type=tf.int32),
        } | {
            name: RAW.TensorListStack(input_handle=handle, element_shape=-1, **FLOAT)
            for name, handle in lists.items()
        }

    return traced(function, None, 3), inputs((2, 3), (37, 3), (5, 3))


@cache
def escaping():
    """Each step begins a list, and some outlive the next several steps."""

    def function(x):
        def stack(handle):
            return RAW.TensorListStack(input_handle=handle, element_shape=[], **FLOAT)

        def new(row):
            return RAW.TensorListFromTensor(tensor=row, element_shape=tf.zeros([0], tf.int32))

        def step(i, kept, previous, total):
            fresh = RAW.TensorListSetItem(input_handle=new(x[i]), index=0, item=x[i, 1])
            kept = tf.cond(i % 7 == 1, lambda: fresh, lambda: kept)
            return kept, fresh, total + stack(previous) + stack(kept)

        kept, _, total = repeat(tf.shape(x)[0], step, new(x[0]), new(-x[0]), tf.zeros([3]))
        return {"kept": stack(kept), "total": total}

    return traced(function, None, 3), inputs((20, 3), (3, 3), (6, 3))


@cache
def zero_length():
    def function(x):
        (array,) = repeat(
            tf.shape(x)[0],
            lambda i, a: [a.write(i, x[i] + 1)],
            tf.TensorArray(tf.float32, tf.shape(x)[0], element_shape=[3]),
        )
        return {"array": array.stack(), "size": array.size(), "map": tf.map_fn(tf.abs, x)}

    return traced(function, None, 3), inputs((0, 3), (2, 3), (0, 3))


PROGRAMS = [recurrent, loops, arrays, escaping, zero_length]


@cache
def stock_file(program):
    return select_tf_ops(program()[0])


@cache
def converted(program):
    return converter.convert(program()[0])


def dtypes_in(model):
    return {tensor.dtype for each in model_file.load(model).operators() for tensor in each.tensors}


@pytest.mark.parametrize("source", [converted, stock_file])
@pytest.mark.parametrize("program", PROGRAMS)
def test_agrees_with_tensorflow(program, source, runtime, assert_agrees):
    # The stock float32 kernels around the lists round differently from TensorFlow's.
    assert_agrees(source(program), *program(), runtime, tolerance=1e-5)


def test_only_a_list_that_outlives_its_subgraph_stays_a_variant():
    assert [each for each in PROGRAMS if "variant" in dtypes_in(converted(each))] == [escaping]


@cache
def in_builtins(program):
    return converter.convert(stock_file(program), builtins_only=True)


@pytest.mark.parametrize("program", [recurrent, loops])
def test_builtins_only_runs_on_a_bare_runtime(program, runtime, assert_agrees):
    assert_agrees(in_builtins(program), *program(), runtime, tolerance=1e-5, stock=True)


def test_builtins_only_takes_a_file_that_was_converted_before(assert_agrees):
    model = converter.convert(converter.convert(stock_file(recurrent)), builtins_only=True)
    assert_agrees(model, *recurrent(), "litert", tolerance=1e-5, stock=True)


def test_builtins_only_says_why_a_list_must_stay():
    with pytest.raises(converter.ConversionError, match="its list goes through TensorListSplit"):
        in_builtins(arrays)


def heap_growth(runtime, model, shapes):
    """The bytes that malloc has handed out after each call, beyond those before the first."""
    import ctypes

    import tflite_ops

    class Statistics(ctypes.Structure):
        _fields_ = [("fields", ctypes.c_size_t * 10)]

    statistics = ctypes.CDLL(None).mallinfo2
    statistics.restype = Statistics
    mapped, in_use = 4, 7
    run = tflite_ops.Interpreter(model_content=model, runtime=runtime).get_signature_runner()
    sizes = []
    for shape in shapes:
        run(x=np.ones(shape, np.float32))
        fields = statistics().fields
        sizes.append(fields[mapped] + fields[in_use])
    return [size - sizes[0] for size in sizes]


@pytest.mark.parametrize("source", [converted, stock_file])
def test_memory_is_linear_in_the_length_and_flat_across_calls(source, runtime):
    steps = 5000
    growth = call_on(runtime, heap_growth, source(zero_length), [(1, 3), *[(steps, 3)] * 10])
    assert growth[3] < 2000 * steps
    assert growth[-1] - growth[3] < 10 * steps


def test_lists_that_die_in_a_loop_are_freed(runtime):
    steps = 5000
    growth = call_on(runtime, heap_growth, converted(escaping), [(20, 3), (steps, 3)])
    assert growth[1] < 100 * steps


def stacked(handle):
    return RAW.TensorListStack(input_handle=handle, element_shape=[WIDTH], **FLOAT)


def written(handle, index, value):
    item = tf.fill([WIDTH], tf.cast(value, tf.float32))
    return RAW.TensorListSetItem(input_handle=handle, index=index, item=item)


def four_slots():
    return RAW.TensorListReserve(element_shape=[WIDTH], num_elements=4, **FLOAT)


@cache
def overwritten():
    """Each list takes a write for each element of `x`, and stays small."""

    def function(x):
        steps, base = tf.shape(x)[0], written(four_slots(), 3, 7)

        def step(i, ring, stack, total):
            for _ in range(2):
                stack = RAW.TensorListPushBack(input_handle=stack, tensor=stacked(ring)[i % 4])
            for _ in range(2):
                stack, top = RAW.TensorListPopBack(input_handle=stack, element_shape=-1, **FLOAT)
            total += top[0] + stacked(written(base, 0, i))[0, 0] + stacked(base)[3, 0]
            return written(ring, i % 4, i), stack, total

        def inside(i, total):
            (ring,) = repeat(steps // 2, lambda k, a: [written(a, k % 4, k + i)], four_slots())
            return [total + stacked(ring)]

        ring, stack, total = repeat(steps, step, base, base, 0.0)
        (inner,) = repeat(2, inside, tf.zeros([4, WIDTH]))
        return {"ring": stacked(ring), "stack": stacked(stack), "total": total, "inner": inner}

    return traced(function, None), inputs((3,), (150,), (40,))


@cache
def kept_by_outer_loops():
    """Old lists live on in loops and branches that have no list op, while later ones are freed."""

    def function(x):
        def churn(handle, first):
            return repeat(tf.shape(x)[0], lambda k, a: [written(a, k % 3, first + k)], handle)[0]

        def middle(i, j, early, late):
            late = churn(late, 100 * j + 1000 * i)
            return tf.cond(j == 0, lambda: late, lambda: early), late

        def outer(i, oldest, older, newest):
            early, late = repeat(3, lambda j, *lists: middle(i, j, *lists), newest, newest)
            return older, early, churn(late, -100 * i)

        first = written(four_slots(), 3, 7)
        lists = (first, *repeat(3, outer, first, first, first))
        return {f"list_{k}": stacked(each) for k, each in enumerate(lists)}

    return traced(function, None), inputs((2,), (45,), (20,))


@pytest.mark.parametrize("source", [converted, stock_file])
@pytest.mark.parametrize("program", [overwritten, kept_by_outer_loops])
def test_freeing_leaves_the_lists_that_can_still_be_read(program, source, runtime, assert_agrees):
    assert_agrees(source(program), *program(), runtime)


@pytest.mark.parametrize("source", [converted, stock_file])
def test_memory_follows_the_live_elements(source, runtime):
    # These steps write 160 MB in all.
    growth = call_on(runtime, heap_growth, source(overwritten), [(4,), (2000,)])
    assert growth[1] < 3_000_000
