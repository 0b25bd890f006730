"""The string ops in converted models, and on more values than their records draw."""

import base64
from functools import cache

import numpy as np
import pytest
import tensorflow as tf
from support import run

from tflite_ops import converter
from tflite_ops.model_file import Model, Subgraph, Tensor, operator, to_bytes
from tools.calls.call import Call
from tools.calls.models import assert_results, model_of

RANDOM = np.random.default_rng(0)
WORDS = np.array([b"", b"a", b"A\0", b"\xff\0b", b" two  Words", "ΟΔΟΣ İ猫".encode()], object)
ROW = WORDS[1:4]


def moved(x):
    rows, picks = tf.shape(x)[0], tf.strings.length(x) % 3
    return {
        "gathered": [tf.gather(x, tf.range(rows)[::-1]), tf.gather(x, picks, batch_dims=1)],
        "looked_up": [tf.gather(ROW, picks), tf.gather_nd(x, tf.where(x != ""))],
        "joined": [tf.concat([x, ROW[None]], 0), tf.stack([x, x], 1)],
        "parted": [tf.unstack(x, axis=1), tf.split(x, [1, 2], 1)],
        "sliced": [x[::-1, 1:], x[..., None, ::2], x[:, 3:], tf.slice(x, [0, 1], [-1, 2])],
        "repeated": [
            tf.tile(x, [2, 3]),
            tf.repeat(x, [1, 0, 2], 1),
            tf.broadcast_to(ROW, [rows, 3]),
        ],
        "filled": [tf.fill([rows], b"a\0"), tf.zeros_like(x), tf.pad(x, [[1, 0], [0, 2]])],
        "turned": [tf.transpose(x), tf.reverse(x, [0, 1]), tf.roll(x, 1, 1)],
        "shaped": [x, tf.reshape(x, [-1]), tf.expand_dims(x, 1), tf.squeeze(x[:, :1], 1)],
        "chosen": [tf.where(x == "", "?", x), tf.compat.v1.where(x[:, 0] == "a", x, x + x)],
        "compared": [x == x[:, :1], x[None, None, None] != ROW, tf.unique(x[:, 0])],
    }


def edited(x):
    s, rows = tf.strings, tf.shape(x)[0]
    words = s.split(s.regex_replace(s.lower(x[:, 0], "utf-8"), b"[\0[:punct:]]", b"\xfe\0"))
    return {
        "words": [words, s.ngrams(words, [1, 2], b"\xff", ("<", ">")), s.bytes_split(x)],
        "joined": [s.reduce_join(x), s.join([x, s.as_string(rows)], "é"), s.format("{}", x)],
        "hashed": [s.to_hash_bucket_fast(x, 2**40), tf.fingerprint(x)],
        "coded": [s.unicode_split(x, "UTF-8"), tf.io.decode_base64(tf.io.encode_base64(x))],
        "matched": s.regex_full_match(x, tf.constant(r"\pL*")),
        "folded": [s.lower(b"A\0\0"), s.upper(ROW), s.regex_replace(b"a\0", "a", "b")],
        "branch": tf.cond(rows > 2, lambda: s.upper(x), lambda: x),
        "loop": tf.while_loop(lambda k, _: k < rows, lambda k, y: (k + 1, y + x[k]), (0, ROW)),
    }


@cache
def converted(function):
    def flat(x):
        return {
            f"{name}_{k}": y
            for name, results in function(tf.convert_to_tensor(x, tf.string)).items()
            for k, y in enumerate(tf.nest.flatten(results, expand_composites=True))
        }

    traced = tf.function(flat, [tf.TensorSpec([None, 3], tf.string, "x")], autograph=False)
    return converter.convert(traced), traced


@pytest.mark.parametrize("function", [moved, edited])
def test_a_model_follows_its_strings_from_call_to_call(function, runtime, assert_agrees):
    content, traced = converted(function)

    def expected(x):
        results = traced(tf.constant(x, tf.string))
        return {name: np.asarray(y.numpy(), y.dtype.as_numpy_dtype) for name, y in results.items()}

    calls = [{"x": RANDOM.choice(WORDS, (rows, 3))} for rows in (2, 9, 0, 1, 1)]
    assert_agrees(content, expected, calls, runtime)


def assert_calls_agree(*calls):
    cases = [(call, call.expected()) for call in calls]
    model, feeds = model_of(cases)
    assert_results(cases, run(to_bytes(model), feeds))


def test_case_and_script_of_every_code_point():
    """After a change of TensorFlow, `python -m tools.code_points` writes the tables again."""
    characters = [*map(chr, range(1, 0x110000))]
    plain, before_sigma = (
        np.array([between.join(characters).encode(errors="surrogatepass")], object)
        for between in ("", "Σ1")
    )
    around_sigma = np.array([" aΣ".join(characters[:0x20000]).encode(errors="ignore")], object)
    assert_calls_agree(
        Call.of("StringUpper", [plain], {"encoding": "utf-8"}),
        Call.of("StringLower", [np.hstack([before_sigma, around_sigma])], {"encoding": "utf-8"}),
        Call.of("UnicodeScript", [np.arange(-1, 0x110002, dtype=np.int32)]),
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floats_of_any_bits_print_and_parse(dtype):
    anywhere = np.frombuffer(RANDOM.bytes(40_000), dtype)
    ties = RANDOM.integers(-9999, 9999, 5000) / 2.0 ** RANDOM.integers(0, 14, 5000)
    x = np.hstack([anywhere, ties.astype(dtype)])
    styles = [{}, {"precision": 2}, {"scientific": True}, {"shortest": True, "precision": 9}]
    forms = (b"%.3f", b"%.7g", b"%.15g", b"%.30e")
    numerals = np.array([form % each for form in forms for each in x.tolist()], object)
    assert_calls_agree(
        *(Call.of("AsString", [x], each) for each in styles),
        Call.of("StringFormat", [[x]], {"summarize": -1}),
        Call.of("StringToNumber", [numerals]).with_types({"out_type": dtype}),
    )


def test_hashes_and_base64_of_every_length():
    texts = np.array([RANDOM.bytes(size) for size in range(400)], object)
    buckets = {"num_buckets": 2**63 - 1}
    assert_calls_agree(
        Call.of("StringToHashBucket", [texts], buckets),
        Call.of("StringToHashBucketFast", [texts], buckets),
        Call.of("StringToHashBucketStrong", [texts], buckets | {"key": [-1, 2]}),
        Call.of("DecodeBase64", [np.array([*map(base64.urlsafe_b64encode, texts)], object)]),
    )


def test_long_texts_split_into_words():
    """The kernel takes 4,096 bytes at a time."""
    texts = [
        RANDOM.choice(np.uint8([*b"ab\0\xff \n"]), size).tobytes() for size in range(4090, 4110)
    ]
    texts = np.array([*texts, b"a " * 9000, b"a" * 9000, b" " * 9000], object)
    assert_calls_agree(
        Call.of("StringSplit", [texts, np.array(b"a ", object)]),
        Call.of("StringSplitV2", [texts, np.array(b"", object)]),
    )


@pytest.mark.parametrize("words", [[3, 16, 17, 18], [2, 16, 18, 17], [2, 16, 17, 99], [2, 16]])
def test_bad_offsets_are_an_error(words):
    x = Tensor("x", "string", (2,), np.int32(words).tobytes() + b"ab")
    y = Tensor("y", "string", (2,))
    model = Model([Subgraph([], [y], [operator("StringLower", [x], [y])])])
    with pytest.raises(RuntimeError, match="StringLower: tensor 'x' does not hold 2 strings"):
        run(to_bytes(model), [])


def test_an_encoding_that_we_lack_is_refused_at_conversion():
    def function(x):
        return tf.strings.unicode_transcode(x, "Shift_JIS", "UTF-8")

    with pytest.raises(converter.ConversionError, match="not with input_encoding='Shift_JIS'"):
        converter.convert(tf.function(function, [tf.TensorSpec([None], tf.string)]))
