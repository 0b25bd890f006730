"""Ragged and sparse tensors inside a converted model, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from converting import ops_in
from support import RUNTIMES, Runner, run
from support.conversions import select_tf_ops, stock_converter

from tflite_ops import converter, inspection, model_file

WEIGHTS = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)
WORDS = np.array([b"", b"a", "é".encode(), b"\xff", b"two words"], object)
SPECS = [
    tf.TensorSpec([None], tf.float32, "values"),
    tf.TensorSpec([None], tf.string, "words"),
    tf.TensorSpec([None], tf.int64, "splits"),
]


def inputs(*lengths):
    random = np.random.default_rng(lengths)
    return {
        "values": random.uniform(-3, 3, sum(lengths)).astype(np.float32),
        "words": random.choice(WORDS, sum(lengths)),
        "splits": np.cumsum([0, *lengths]),
    }


CALLS = [inputs(3, 0, 6, 1), inputs(2), inputs(0, 0), inputs(*[5, 0, 1, 2] * 9)]

# Each takes ragged numbers and ragged strings with the same rows.
RAGGED = {
    "padded": lambda r, s: (r.to_tensor(-1), s.to_tensor("?", shape=[None, 2])),
    "from_ids": lambda r, s: tf.RaggedTensor.from_value_rowids(
        r.values, r.value_rowids(), r.nrows()
    ).to_tensor(shape=[3, None]),
    "sparse": lambda r, s: (r.to_sparse(), tf.RaggedTensor.from_sparse(s.to_sparse())),
    "unpadded": lambda r, s: tf.RaggedTensor.from_tensor(r.to_tensor(), padding=0),
    "gather": lambda r, s: [tf.gather(x, tf.range(r.nrows())[::-1]) for x in (r, s)],
    "within_rows": lambda r, s: tf.gather(r, tf.ragged.range(r.row_lengths() // 2), batch_dims=1),
    "slices": lambda r, s: (r[:, :2], r[1:], s[:, -1:], r[0], r[:, ::-1], s[::2]),
    "range": lambda r, s: (tf.ragged.range(r.row_lengths()), tf.ragged.range(0.0, r.values, 0.7)),
    "sums": lambda r, s: [tf.reduce_sum(r, axis) for axis in (0, 1, None)],
    "reductions": lambda r, s: [f(r, 1) for f in (tf.reduce_max, tf.reduce_min, tf.reduce_prod)],
    "means": lambda r, s: (tf.reduce_mean(r, 1), tf.math.reduce_variance(r, 1)),
    "logic": lambda r, s: (tf.reduce_any(r > 0, 1), tf.reduce_all(r > 0, 1)),
    "concat": lambda r, s: (tf.concat([r, r], 0), tf.concat([r, -r], 1), tf.concat([s, s], 1)),
    "nested": lambda r, s: (tf.stack([r, r], 1).to_tensor(), tf.stack([r, r]).merge_dims(0, 1)),
    "tile": lambda r, s: tf.tile(r, [2, 2]),
    "mask": lambda r, s: tf.ragged.boolean_mask(s, r > 0),
    "softmax": lambda r, s: tf.nn.softmax(r),
    "cumsum": lambda r, s: tf.cumsum(r, 1),
    "embedding": lambda r, s: tf.reduce_sum(tf.gather(WEIGHTS, ids(r)), 1),
    "one_hot": lambda r, s: tf.one_hot(ids(r), 4).to_tensor(),
    "counts": lambda r, s: [f(ids(r), axis=-1) for f in (tf.math.bincount, tf.sparse.bincount)],
    "crosses": lambda r, s: (
        tf.ragged.cross([s, ids(r), s.to_sparse()]),
        tf.ragged.cross_hashed([s.to_tensor(), ids(r)], 1000),
    ),
}

# Each takes sparse numbers with six columns, and sparse strings with the same indices.
SPARSE = {
    "dense": lambda x, s: [
        tf.sparse.to_dense(each)
        for each in (x, s, tf.cast(x, tf.float64), x.with_values(x.values > 0))
    ],
    "five_axes": lambda x, s: tf.sparse.to_dense(tf.sparse.reshape(x, [-1, 1, 2, 1, 3])),
    "transpose": lambda x, s: (tf.sparse.transpose(x), tf.sparse.transpose(s)),
    "concat": lambda x, s: (tf.sparse.concat(0, [x, x]), tf.sparse.concat(1, [s, s])),
    "cut": lambda x, s: (tf.sparse.slice(s, [1, 1], [9, 3]), tf.sparse.split(x, 4, 1)),
    "filled": lambda x, s: tf.sparse.fill_empty_rows(s, "none"),
    "add": lambda x, s: (
        tf.sparse.add(x, tf.sparse.retain(x, x.values > 0)),
        tf.sparse.add(x, tf.sparse.to_dense(x) + 1),
    ),
    "scaled": lambda x, s: (
        x * WEIGHTS[:, 0],
        x / tf.sparse.reduce_sum(tf.abs(x), 1, keepdims=True),
    ),
    "extremes": lambda x, s: tf.sparse.maximum(x, tf.sparse.retain(x * -1.0, x.values > -1)),
    "reductions": lambda x, s: (
        tf.sparse.reduce_sum(x),
        tf.sparse.reduce_max(x, 0),
        tf.sparse.reduce_sum(x, 1, output_is_sparse=True),
    ),
    "softmax": lambda x, s: tf.sparse.softmax(x),
    "product": lambda x, s: (
        tf.sparse.sparse_dense_matmul(x, WEIGHTS),
        tf.sparse.sparse_dense_matmul(WEIGHTS.T, x, adjoint_b=True),
    ),
    "embedding": lambda x, s: tf.nn.safe_embedding_lookup_sparse(WEIGHTS, ids(x), tf.abs(x)),
    "indicator": lambda x, s: tf.sparse.to_indicator(ids(x), 4),
    "counts": lambda x, s: tf.sparse.bincount(ids(x), x, axis=-1),
    "crosses": lambda x, s: (
        tf.sparse.cross([s, ids(x)], separator="+"),
        tf.sparse.cross_hashed([ids(x), tf.sparse.to_dense(s)], 1000),
    ),
}


def ids(x):
    return x.with_values(tf.cast(abs(x.values), tf.int64))


def as_ragged(values, words, splits):
    numbers = tf.RaggedTensor.from_row_splits(values, splits)
    return numbers, numbers.with_values(words)


def as_sparse(values, words, splits):
    numbers = as_ragged(values, words, splits)[0].to_sparse()
    x = tf.SparseTensor(numbers.indices, numbers.values, tf.stack([numbers.dense_shape[0], 6]))
    return x, x.with_values(words)


def model_of(cases, operands):
    def function(values, words, splits):
        given = operands(values, words, splits)
        return {
            f"{name}_{place}": part
            for name, case in cases.items()
            for place, part in enumerate(tf.nest.flatten(case(*given), expand_composites=True))
        }

    return tf.function(function, SPECS, autograph=False)


def assert_agrees(content, function, calls):
    expected = [function(**each) for each in calls]
    for runtime in RUNTIMES:
        with Runner(content, runtime) as runner:
            for given, wanted in zip(calls, expected, strict=True):
                got = runner(given)
                assert got.keys() == wanted.keys()
                for name, tensor in wanted.items():
                    want = np.asarray(tensor.numpy(), tensor.dtype.as_numpy_dtype)
                    assert (got[name].dtype, got[name].shape) == (want.dtype, want.shape), name
                    if want.dtype.kind == "f":
                        # Sums of up to 72 numbers under 3 may be added in another order.
                        np.testing.assert_allclose(got[name], want, 1e-5, 1e-5, err_msg=name)
                    else:
                        np.testing.assert_array_equal(got[name], want, name)


@pytest.mark.parametrize(
    ("cases", "operands"), [(RAGGED, as_ragged), (SPARSE, as_sparse)], ids=["ragged", "sparse"]
)
def test_results_agree_for_any_rows(cases, operands):
    function = model_of(cases, operands)
    assert_agrees(converter.convert(function, examples=CALLS[:1]), function, CALLS)


def test_nested_rows_are_returned_outermost_first(tmp_path):
    module = tf.Module()
    module.nest = tf.function(
        lambda values, words, splits: tf.stack([as_ragged(values, words, splits)[1]] * 2), SPECS
    )
    tf.saved_model.save(module, tmp_path)
    loaded, given = tf.saved_model.load(tmp_path), inputs(2, 0, 1)
    for function in (module.nest, loaded.nest.concrete_functions[0]):
        got = run(converter.convert(function, examples=[given]), given)
        assert {name: each.tolist() for name, each in got.items()} == {
            "output_0_values": [*given["words"]] * 2,
            "output_0_row_splits_0": [0, 3, 6],
            "output_0_row_splits_1": [0, 2, 2, 3, 5, 5, 6],
        }


def test_a_flex_file_runs_unchanged():
    cases = {name: RAGGED[name] for name in ("padded", "gather", "range")}
    cases["crosses"] = lambda r, s: tf.sparse.cross([s.to_sparse(), ids(r).to_tensor()])
    function = model_of(cases, as_ragged)
    content = select_tf_ops(function)
    assert {"FlexRaggedTensorToTensor", "FlexSparseCrossV2"} <= ops_in(content).keys()
    assert_agrees(content, function, CALLS[:2])


def test_a_cross_whose_lists_the_stock_converter_dropped_is_refused():
    function = model_of({"cross": lambda r, s: tf.ragged.cross([s, s])}, as_ragged)
    content = stock_converter(function).convert()
    (verdict,) = inspection.inspect(model_file.load(content)).unrunnable
    assert "not without the lengths of its lists" in verdict.advice
    with pytest.raises(RuntimeError, match="RaggedCross: its options do not say how long"):
        run(content, CALLS[0])


def test_to_dense_needs_no_library():
    @tf.function(input_signature=[tf.TensorSpec([None, 6], name="x")])
    def function(x):
        return {"y": tf.sparse.to_dense(tf.sparse.from_dense(x), -1)}

    content = converter.convert(function)
    assert inspection.inspect(model_file.load(content)).library_ops == []
    for runtime in RUNTIMES:
        for x in (np.eye(4, 6, dtype=np.float32), np.zeros((2, 6), np.float32)):
            got = run(content, {"x": x}, runtime, stock=True)["y"]
            np.testing.assert_array_equal(got, np.where(x, x, -1))


def example(**features):
    message = tf.train.Example()
    for key, values in features.items():
        kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])]
        getattr(message.features.feature[key], kind).value.extend(values)
    return message.SerializeToString()


def test_examples_are_parsed_into_every_kind_of_feature():
    features = {
        "age": tf.io.FixedLenFeature([], tf.float32),
        "city": tf.io.FixedLenFeature([1], tf.string, ["none"]),
        "clicks": tf.io.FixedLenSequenceFeature([2], tf.int64, True, -1),
        "tags": tf.io.VarLenFeature(tf.string),
        "scores": tf.io.RaggedFeature(tf.float32),
        "pages": tf.io.RaggedFeature(tf.int64, "ids", [tf.io.RaggedFeature.RowLengths("lengths")]),
        "hot": tf.io.SparseFeature("places", "heats", tf.float32, 9),
    }

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "x")], autograph=False)
    def function(x):
        parsed = tf.io.parse_example(x, features), tf.io.parse_single_example(x[0], features)
        parts = tf.nest.flatten(parsed, expand_composites=True)
        return {f"y{place}": part for place, part in enumerate(parts)}

    full = example(
        age=[31.5],
        city=["Zürich".encode()],
        clicks=[1, -2, 2**40, 4],
        tags=[b"a", b"", b"\xff"],
        scores=[0.5, 1e30],
        ids=[7, 8, 9],
        lengths=[2, 0, 1],
        places=[5, 2],
        heats=[0.25, 4.0],
    )
    bare = example(age=[2.0], unknown=[1])
    calls = [{"x": np.array(each, object)} for each in ([full, bare, bare + full], [bare])]
    content = converter.convert(function, examples=calls)
    assert_agrees(content, function, calls)
    for bad, message in (
        (b"", "the feature 'age' of example 1 is missing, and has no default"),
        (example(age=[1]), "the feature 'age' of example 1 has another type than float32"),
        (example(age=[1.0, 2.0]), "the feature 'age' of example 1 has 2 values, and must have 1"),
        (full[:-1], "example 1 is not a serialized tf.train.Example"),
    ):
        with pytest.raises(RuntimeError, match=f"ParseExampleV2: {message}"):
            run(content, {"x": np.array([bare, bad], object)})


def reordered(indices, values, shape):
    return tf.sparse.reorder(tf.SparseTensor(indices, values, shape)).values


def padded_unchecked(values, splits):
    return tf.RaggedTensor.from_row_splits(values, splits, validate=False).to_tensor()


def parsed_word(x):
    # TensorFlow takes this word, which the check draws, for an example with no features.
    return tf.io.parse_example(x, {"word": tf.io.FixedLenFeature([], tf.string, "rd")})


@pytest.mark.filterwarnings("ignore::tflite_ops.converter.CheckWarning")
@pytest.mark.parametrize(
    ("function", "specs", "op"),
    [
        (reordered, [([None, 2], "int64"), ([None], "float32"), ([2], "int64")], "SparseReorder"),
        (padded_unchecked, [([None], "float32"), ([None], "int64")], "RaggedTensorToTensor"),
        (parsed_word, [([1], "string")], "ParseExampleV2"),
    ],
)
def test_malformed_inputs_that_the_check_makes_up_raise_no_alarm(function, specs, op):
    traced = tf.function(function, [tf.TensorSpec(*each) for each in specs], autograph=False)
    assert any(op in each for each in ops_in(converter.convert(traced)))
