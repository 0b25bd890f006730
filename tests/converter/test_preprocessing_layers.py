"""Keras's layers for text and tables, in each of their output modes, on the three runtimes."""

from functools import cache

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from support import Runner, run

from tflite_ops import converter
from tflite_ops.models import text_classifier

TEXT = ["The cat sat, the CAT!", "", "naïve 猫 dog\tand  cat", "Ünknown words", "dog"]
WORDS = [["cat", "猫", "cat"], ["", "dog", "x"], ["y", "z", "dog"], ["cat", "", ""], ["a"] * 3]
IDS = [[12, 0, 12], [-7, 36, 5], [1, 2, 2**40], [36, 36, 36], [4, 0, 3]]
INPUTS = {
    "text": np.char.encode(TEXT).astype(object),
    "words": np.char.encode(WORDS).astype(object),
    "ids": np.int64(IDS),
    "sizes": np.float32(np.random.default_rng(0).normal(size=(5, 3))),
}
ENCODED = ("one_hot", "multi_hot", "count")


def adapted(layer, name):
    layer.adapt(tf.constant(INPUTS[name][:3]))
    return layer


def modes(*names):
    """Each, and as a sparse tensor too where Keras can give one."""
    return [
        {"output_mode": name} | sparse
        for name in names
        for sparse in ({}, {"sparse": True})[: 1 + (name in ENCODED)]
    ]


def text_vectorization():
    for options in (
        *modes("int", "multi_hot", "count", "tf_idf"),
        *(each | {"split": None} for each in modes("one_hot")),
        {"output_mode": "one_hot"},
        {"ragged": True},
        {"output_sequence_length": 4, "ngrams": 2},
        {"output_mode": "tf_idf", "ngrams": (1, 3), "max_tokens": 40, "pad_to_max_tokens": True},
        {"split": "character", "standardize": "lower"},
        {"split": None, "standardize": "strip_punctuation"},
    ):
        yield options, adapted(layers.TextVectorization(**options), "text"), "text"


def lookups(kind, name, mask):
    for options in (
        *modes("int", *ENCODED, "tf_idf"),
        {"num_oov_indices": 3, "mask_token": mask},
        {"output_mode": "count", "mask_token": mask, "max_tokens": 9, "pad_to_max_tokens": True},
    ):
        yield options, adapted(kind(**options), name), name


def string_lookup():
    yield from lookups(layers.StringLookup, "words", "")
    yield "salt", layers.StringLookup(vocabulary=["cat"], num_oov_indices=5, salt=7), "words"
    yield "invert", layers.StringLookup(vocabulary=["a", "猫"], mask_token="", invert=True), "ids"
    yield "no oov", layers.StringLookup(vocabulary=np.unique(WORDS), num_oov_indices=0), "words"


def integer_lookup():
    yield from lookups(layers.IntegerLookup, "ids", 0)
    hashed = layers.IntegerLookup(vocabulary=[12], num_oov_indices=5, oov_method="farmhash")
    yield "farmhash", hashed, "ids"
    yield "invert", layers.IntegerLookup(vocabulary=[9, 8, 7], invert=True), "ids"
    yield "no oov", layers.IntegerLookup(vocabulary=np.unique(IDS), num_oov_indices=0), "ids"


def hashing():
    for name, mask in (("words", ""), ("ids", 0)):
        for options in (*modes("int", *ENCODED), {"salt": [1, 2], "mask_value": mask}):
            yield (name, options), layers.Hashing(7, **options), name


def hashed_crossing():
    for options in modes("int", "one_hot"):
        layer = layers.HashedCrossing(11, **options)
        yield options, lambda a, b, layer=layer: layer((a, b[:, 0])), "text ids"


def category_encoding():
    for options in modes(*ENCODED):
        layer = layers.CategoryEncoding(
            5, **options, dtype="int64" if options.get("sparse") else None
        )
        yield options, lambda ids, layer=layer: layer(ids % 5), "ids"
    counting = layers.CategoryEncoding(5, "count")
    yield "weights", lambda ids, weights: counting(ids % 5, count_weights=weights), "ids sizes"


def numbers():
    for options in modes("int", *ENCODED):
        yield options, adapted(layers.Discretization(num_bins=4, **options), "sizes"), "sizes"
    for invert in (False, True):
        yield invert, adapted(layers.Normalization(invert=invert), "sizes"), "sizes"


def feature_space():
    kinds = keras.utils.FeatureSpace

    def columns(text, ids, sizes):
        named = {"string": text[:, None], "integer": ids[:, :1], "float": sizes[:, :1]}
        return {name: named[name.partition("_")[0]] for name in names}

    names = ["string_categorical", "string_hashed", "integer_categorical", "integer_hashed"]
    names += ["float_discretized", "float_normalized", "float_rescaled", "float"]
    for whole, mode in (("concat", "one_hot"), ("dict", "int")):
        options = {name: {"output_mode": mode} for name in names[:5]}
        options = {name: options.get(name, {}) for name in names}
        for name in ("string_hashed", "integer_hashed", "float_discretized"):
            options[name]["num_bins"] = 4
        cross = kinds.cross(("string_categorical", "float_discretized"), 8, mode)
        space = kinds({x: getattr(kinds, x)(**options[x]) for x in names}, whole, [cross])
        seen = columns(*(INPUTS[name][:3] for name in ("text", "ids", "sizes")))
        space.adapt(tf.data.Dataset.from_tensors(seen))
        yield whole, lambda *given, space=space: space(columns(*given)), "text ids sizes"


FAMILIES = (
    text_vectorization,
    string_lookup,
    integer_lookup,
    hashing,
    hashed_crossing,
    category_encoding,
    numbers,
    feature_space,
)


def function_of(cases):
    """Sparse and ragged results are given as their parts."""

    def result(options, layer, names, named):
        inputs = [named[name] for name in names.split()]
        if "{'output_mode': 'one_hot', 'sparse': True" in str(options):
            # Keras can trace this only at fixed sizes.
            inputs = [tf.ensure_shape(x[-1:], [1, *x.shape[1:]]) for x in inputs]
        return tf.nest.flatten(layer(*inputs), expand_composites=True)

    def call(*given):
        named = dict(zip(INPUTS, given, strict=True))
        return {
            f"y{number}_{part}": each
            for number, case in enumerate(cases)
            for part, each in enumerate(result(*case, named))
        }

    specs = [
        tf.TensorSpec([None, *x.shape[1:]], tf.as_dtype(x.dtype), n) for n, x in INPUTS.items()
    ]
    return tf.function(call, specs, autograph=False)


@cache
def converted(family):
    cases = list(family())
    function = function_of(cases)
    calls = [
        {name: x[part] for name, x in INPUTS.items()} for part in (np.s_[:], np.s_[1:2], np.s_[2:])
    ]
    expected = [function(*each.values()) for each in calls]
    return cases, converter.convert(function, check=False), calls, expected


@pytest.mark.parametrize("family", FAMILIES)
def test_each_mode_gives_keras_results(family, runtime):
    cases, content, calls, expected = converted(family)
    with Runner(content, runtime) as runner:
        for inputs, outputs in zip(calls, expected, strict=True):
            got = runner(inputs)
            for name, tensor in outputs.items():
                want, case = tensor.numpy(), str(cases[int(name[1:].partition("_")[0])][0])
                assert (got[name].dtype, got[name].shape) == (want.dtype, want.shape), case
                if want.dtype.kind == "f":
                    np.testing.assert_allclose(got[name], want, 1e-6, 1e-6, err_msg=case)
                else:
                    assert got[name].tolist() == want.tolist(), case


def test_a_model_returns_the_parts_of_ragged_and_sparse_outputs():
    text = keras.Input((), dtype="string", name="text")
    options = {"vocabulary": ["cat", "dog"]}
    ids = layers.TextVectorization(**options, ragged=True)(text)
    counts = layers.TextVectorization(**options, output_mode="count", sparse=True)(text)
    content = converter.convert(keras.Model(text, {"ids": ids, "counts": counts}))
    got = run(content, {"text": np.array([b"Dog, dog", b"", b"a cat"], object)})
    assert {name: each.tolist() for name, each in got.items()} == {
        "ids_values": [3, 3, 1, 2],
        "ids_row_splits": [0, 2, 2, 4],
        "counts_indices": [[0, 2], [2, 0], [2, 1]],
        "counts_values": [2, 1, 1],
        "counts_dense_shape": [3, 3],
    }


@pytest.mark.parametrize("mode", ["one_hot", "count"])
def test_a_sparse_mode_that_keras_cannot_trace_is_refused(mode):
    ids = keras.Input((3,), dtype="int64")
    model = keras.Model(ids, layers.CategoryEncoding(5, mode, sparse=True)(ids))
    with pytest.raises(converter.ConversionError, match="trace the model: CategoryEncoding fails"):
        converter.convert(model)


@cache
def strict_lookups():
    word, number = keras.Input((), dtype="string"), keras.Input((), dtype="int64")
    ids = layers.StringLookup(vocabulary=["a", "b"], num_oov_indices=0)(word)
    hot = layers.IntegerLookup(vocabulary=[7, 5], num_oov_indices=0, output_mode="one_hot")(number)
    model = keras.Model({"word": word, "number": number}, {"ids": ids, "hot": hot})
    return converter.convert(model, check=False)


@pytest.mark.parametrize("unknown", [{"word": np.array([b"c"], object)}, {"number": np.int64([6])}])
def test_a_lookup_without_oov_indices_fails_on_an_unknown_token(unknown, runtime):
    known = {"word": np.array([b"b"], object), "number": np.int64([7])}
    with Runner(strict_lookups(), runtime) as runner:
        with pytest.raises(RuntimeError, match="GATHER"):
            runner(known | unknown)
        got = runner(known)
    assert (got["ids"].tolist(), got["hot"].tolist()) == ([1], [[1, 0]])


@pytest.mark.parametrize("kind", ["sparse", "ragged"])
def test_an_input_whose_padding_would_count_is_refused(kind):
    ids = keras.Input((None,), dtype="int64", name="ids", **{kind: True})
    with pytest.raises(converter.ConversionError, match=f"'ids' is {kind}.*takes the parts"):
        converter.convert(keras.Model(ids, layers.Hashing(5)(ids)))


def test_a_sparse_input_of_a_dense_layer_becomes_dense():
    x = keras.Input((3,), sparse=True, name="x")
    model, given = keras.Model(x, {"y": layers.Dense(2)(x)}), np.float32([[0, 2, 0]])
    got = run(converter.convert(model, check=False), {"x": given})["y"]
    np.testing.assert_allclose(got, model(tf.sparse.from_dense(given))["y"], 1e-6)


def test_a_text_classifier_converts_from_its_files(tmp_path):
    model, inputs = text_classifier.build(), text_classifier.example_inputs()
    model.save(tmp_path / "model.keras")
    model.export(tmp_path / "exported", verbose=False)
    expected = model(tf.constant(inputs["text"]))["scores"]
    for name in ("model.keras", "exported"):
        got = run(converter.convert(tmp_path / name), inputs)["scores"]
        np.testing.assert_allclose(got, expected, atol=1e-6)
