"""Lookup tables from every kind of source, against TensorFlow on the three runtimes."""

import gc
import shutil
import warnings
from functools import cache

import keras
import numpy as np
import pytest
import tensorflow as tf
from converting import ops_in
from support import RUNTIMES, Runner, run
from support.conversions import select_tf_ops

from tflite_ops import converter, model_file
from tflite_ops.converter import CheckWarning, ConversionError
from tflite_ops.converter.passes import tables as passes

lookup = tf.lookup
WORDS = np.array([b"cat", b"", "猫".encode(), b"a\0b", b"\xff", b"dog", b"a\0c"], object)
IDS = np.int64([3, -1, 2**40, 0, 7, 1, 2])
TEXT, NUMBERS = tf.TensorSpec([None], tf.string, "x"), tf.TensorSpec([None], tf.int64, "x")


@pytest.fixture(autouse=True)
def every_conversion_is_checked():
    with warnings.catch_warnings():
        warnings.simplefilter("error", CheckWarning)
        yield


def static(keys=WORDS[:5], values=IDS[:5], default=-5, **options):
    entries = lookup.KeyValueTensorInitializer(keys, values)
    return lookup.StaticHashTable(entries, default, **options)


def from_file(path, **options):
    index = lookup.TextFileIndex
    return lookup.TextFileInitializer(
        str(path), tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER, **options
    )


def traced(function, *specs):
    return tf.function(function, specs or [TEXT], autograph=False)


def listed(outputs):
    return {name: np.asarray(each).tolist() for name, each in outputs.items()}


def assert_runs_like(function, content, inputs, **options):
    expected = listed(function(**inputs))
    for runtime in RUNTIMES:
        assert listed(run(content, inputs, runtime, **options)) == expected


def saved(folder, table, **functions):
    module = tf.Module()
    module.table = table
    tf.saved_model.save(module, folder, functions)
    return folder


def test_static_tables_of_every_pair_of_types():
    keys = {"string": WORDS, "int64": IDS, "int32": np.int32(IDS % 99)}
    values = {**keys, "float32": np.float32(IDS / 3), "float64": IDS / 3, "bool": IDS > 1}
    tables = {
        (a, b): static(keys[a][:5], values[b][:5], values[b][6])
        for a in keys
        for b in values
        if (a, b) not in (("int32", "int64"), ("int32", "bool"), ("int64", "bool"))
    }

    def find(*given):
        named = dict(zip(keys, given, strict=True))
        return {f"{a}_{b}": table.lookup(named[a]) for (a, b), table in tables.items()}

    function = traced(find, *(tf.TensorSpec([None, 1], name, name) for name in keys))
    content = converter.convert(function)
    inputs = {name: x[:, None] for name, x in keys.items()}
    assert_runs_like(lambda **x: function(*x.values()), content, inputs)
    assert_runs_like(
        lambda **x: function(*x.values()), content, {k: x[:0] for k, x in inputs.items()}
    )
    outputs = model_file.load(content).signatures["serving_default"].outputs
    assert {each.shape for each in outputs.values()} == {(-1, 1)}


def test_tables_between_string_and_int64_need_no_library_unless_they_are_large(monkeypatch):
    forth, back = static(), static(IDS[:4], WORDS[:4], "?")
    steps = tf.Variable(0.0)

    def there_and_back(x):
        steps.assign(1.0)
        return {"y": back.lookup(forth.lookup(x)), "size": back.size(), "steps": steps + 0}

    function = traced(there_and_back)
    assert_runs_like(function, converter.convert(function), {"x": WORDS}, stock=True)
    monkeypatch.setattr(passes, "_MOST_BUILTIN_ENTRIES", 8)
    content = converter.convert(function, check=False)
    assert ops_in(content)["LookupTableFindV2"] == 2
    assert_runs_like(function, content, {"x": WORDS})
    assert ops_in(converter.convert(content, builtins_only=True))["HASHTABLE_FIND"] == 2


def test_builtins_only_names_a_table_of_other_types():
    table = static(IDS, IDS)
    with pytest.raises(ConversionError, match="LookupTableFindV2"):
        converter.convert(traced(lambda x: table.lookup(x), NUMBERS), builtins_only=True)


def test_tables_in_loops_and_branches_and_made_inside_the_function():
    following = static(IDS, np.roll(IDS, 1), 0, experimental_is_anonymous=True)

    def walk(x):
        _, last = tf.while_loop(
            lambda k, _: k < 3,
            lambda k, y: (k + 1, following.lookup(y)),
            (0, x),
            (tf.TensorShape([]), x.shape),
        )
        inner = static(IDS[:3], np.float32([1, 2, 3]), 0)
        return {
            "y": tf.cond(x[0] > 0, lambda: following.lookup(last), lambda: x),
            "z": inner.lookup(x),
        }

    function = traced(walk, NUMBERS)
    concrete = function.get_concrete_function()
    gc.collect()
    content = converter.convert(concrete)
    for ids in (IDS, IDS[1:]):
        assert_runs_like(function, content, {"x": ids})


def test_asset_files_go_into_the_file(tmp_path):
    path = tmp_path / "vocabulary.txt"
    path.write_bytes("\ufeffcat\r\n猫\r\ndog \r\ncat".encode())
    table = lookup.StaticVocabularyTable(from_file(path), 3)
    function = traced(lambda x: {"y": table.lookup(x)})
    folder = saved(tmp_path / "saved", table, serving_default=function)
    sources = [folder, tf.saved_model.load(folder).signatures["serving_default"], function]
    # The function's table has read the file already.
    path.write_text("dog\n")
    contents = [converter.convert(each) for each in sources]
    (folder / "assets" / path.name).write_text("cat\n\ndog\n")
    with pytest.raises(ConversionError, match=r"cannot fill a lookup table: .*assets/vocabulary"):
        converter.convert(folder)
    shutil.rmtree(folder)
    for content in contents:
        assert_runs_like(function, content, {"x": WORDS})


def test_tensorflow_1_saved_model_and_frozen_graph(tmp_path):
    v1, path = tf.compat.v1, tmp_path / "vocabulary.txt"
    path.write_text("dog\ncat\n")
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x = v1.placeholder(tf.string, [None], "x")
        y = tf.identity(v1.lookup.StaticHashTable(from_file(path), -1).lookup(x), "y")
        v1.saved_model.simple_save(
            session, str(tmp_path / "saved"), {"x": x}, {"y": y}, v1.tables_initializer()
        )
    (tmp_path / "frozen.pb").write_bytes(graph.as_graph_def().SerializeToString())
    contents = [converter.convert(tmp_path / "frozen.pb", outputs="y")]
    path.unlink()
    for content in (*contents, converter.convert(tmp_path / "saved")):
        assert run(content, {"x": WORDS})["y"].tolist() == [1, -1, -1, -1, -1, 0, -1]


@cache
def counters():
    """Makers of a table from strings or pairs of numbers, each with an entry."""
    return {
        "scalars": lambda: lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.5),
        "vectors": lambda: lookup.experimental.MutableHashTable(tf.string, tf.float32, [0.5, 2]),
        "dense": lambda: lookup.experimental.DenseHashTable(tf.string, tf.float32, [0.5], "E", "D"),
    }


@pytest.mark.parametrize("kind", counters())
def test_signatures_share_a_mutable_table_that_starts_as_it_was_saved(kind, tmp_path):
    table = counters()[kind]()

    def count(x):
        table.insert(x, table.lookup(x) + 1)
        return {"size": table.size()}

    def forget(x):
        table.remove(x)
        return {"size": table.size()}

    functions = {"count": count, "forget": forget, "read": lambda x: {"y": table.lookup(x)}}
    count(tf.constant(WORDS[:3]))
    forget(tf.constant(WORDS[:1]))
    signatures = {key: traced(each) for key, each in functions.items()}
    content = converter.convert(saved(tmp_path, table, **signatures))
    calls = [("read", WORDS), ("count", WORDS[2:]), ("forget", WORDS[1:4]), ("count", WORDS[:2])]
    calls += [("read", WORDS[::-1]), ("read", WORDS[:1])]
    expected = [listed(functions[key](tf.constant(x))) for key, x in calls]
    for runtime in RUNTIMES:
        with Runner(content, runtime) as first, Runner(content, runtime) as second:
            assert [listed(first({"x": x}, key)) for key, x in calls] == expected
            assert listed(second({"x": WORDS}, "read")) == expected[0]


def test_a_mutable_table_follows_a_dict_through_many_changes():
    table = lookup.experimental.MutableHashTable(tf.int64, tf.string, "none")

    def change(keys, values, gone):
        table.insert(keys, values)
        table.remove(gone)
        return dict(zip(("keys", "values"), table.export(), strict=True), y=table.lookup(gone + 1))

    types = {"keys": tf.int64, "values": tf.string, "gone": tf.int64}
    function = traced(change, *(tf.TensorSpec([None], x, name) for name, x in types.items()))
    with pytest.warns(CheckWarning, match="export.* arbitrary order"):
        content = converter.convert(function)
    random, known = np.random.default_rng(0), {}
    with Runner(content) as runner:
        for _ in range(150):
            keys, gone = (random.integers(0, 500, random.integers(200)) << 20 for _ in range(2))
            values = np.array([random.bytes(random.integers(20)) for _ in keys], object)
            got = listed(runner({"keys": keys, "values": values, "gone": gone}))
            known |= zip(keys.tolist(), values, strict=True)
            known = {key: known[key] for key in known.keys() - {*gone.tolist()}}
            assert sorted(zip(got["keys"], got["values"], strict=True)) == sorted(known.items())


def test_a_dense_table_has_vectors_for_keys_and_refuses_those_it_sets_aside():
    table = lookup.experimental.DenseHashTable(tf.string, tf.int64, -1, ["", ""], ["", "-"])
    table.insert([["a", "bc"], ["ab", "c"]], tf.constant([1, 2], tf.int64))
    spec = tf.TensorSpec([None, 2], tf.string, "x")
    function = traced(lambda x: {"y": table.lookup(x)}, spec)
    content = converter.convert(function)
    keys = np.array([[b"ab", b"c"], [b"abc", b""], [b"a", b"bc"], [b"", b"-"]], object)
    assert_runs_like(function, content, {"x": keys[:3]})
    with pytest.raises(RuntimeError, match="LookupTableFindV2: key 3 is the table's deleted_key"):
        run(content, {"x": keys})
    with pytest.raises(ConversionError, match=r"export\(\) of a DenseHashTable"):
        converter.convert(traced(lambda x: table.export(), spec))


def test_a_flex_file_with_a_table_runs_unchanged():
    table = static(IDS, np.float32(IDS))
    function = traced(lambda x: {"y": table.lookup(x), "size": table.size()}, NUMBERS)
    content = select_tf_ops(function, table)
    assert ops_in(content)["FlexLookupTableFindV2"]
    assert_runs_like(function, content, {"x": IDS + 1})


@pytest.mark.parametrize("mode", ["dynamic", "int8", "int16x8"])
def test_a_model_with_a_table_is_quantized(mode):
    keras.utils.set_random_seed(0)
    x = keras.Input((7,), dtype="int64", name="x")
    vectors = keras.layers.Embedding(8, 256)(keras.layers.IntegerLookup(vocabulary=IDS[2:])(x))
    model = keras.Model(x, {"y": keras.layers.Dense(8)(vectors)})
    content = converter.convert(
        model, quantize=mode, calibration=[[IDS[None]]] if "int" in mode else None, check=False
    )
    expected = model(IDS[None])["y"].numpy()
    np.testing.assert_allclose(
        run(content, {"x": IDS[None]})["y"], expected, atol=0.05 * abs(expected).max()
    )


@pytest.mark.parametrize("spec", [TEXT, NUMBERS], ids=["string", "int64"])
def test_the_check_sees_a_wrong_entry_that_made_up_inputs_would_miss(spec, monkeypatch):
    def fill_wrongly(model, contents, fill=passes.fill):
        wrong = model_file.constant([2, 1], "int32")
        fill(model, {name: (keys, wrong) for name, (keys, _) in contents.items()})

    monkeypatch.setattr(passes, "fill", fill_wrongly)
    keys = ["aardvark", "zebra"] if spec is TEXT else np.int64([12345, 54321])
    table = static(keys, [1, 2], 0)
    with pytest.raises(ConversionError, match="wrong on generated inputs"):
        converter.convert(traced(lambda x: table.lookup(x), spec))


def test_what_cannot_work_is_refused_by_name(tmp_path):
    (tmp_path / "words.txt").write_text("cat\n")
    reading = traced(
        lambda x: lookup.StaticHashTable(from_file(tmp_path / "words.txt"), 0).lookup(x)
    )
    with pytest.raises(ConversionError, match=r"InitializeTableFromTextFileV2 .* outside the func"):
        converter.convert(reading)
    table = counters()["scalars"]()
    with pytest.raises(ConversionError, match="changes to tables would be lost"):
        converter.convert(
            saved(tmp_path / "saved", table, forget=traced(lambda x: (table.remove(x), {})[1]))
        )
