"""String inputs and outputs in the check, and on their way to a runtime."""

import numpy as np
import pytest
import tensorflow as tf
from support import Runner

from tflite_ops import converter
from tflite_ops.converter import pipeline
from tflite_ops.model_file import Model, Subgraph, Tensor, to_bytes
from tflite_ops.model_file.strings import string_constant, strings_of

pytestmark = pytest.mark.filterwarnings("error::tflite_ops.converter.CheckWarning")


def of_text(function, shape):
    return tf.function(function, [tf.TensorSpec(shape, tf.string, "text")], autograph=False)


def with_word_changed(monkeypatch, old, new):
    """As if a pass had spoiled a constant."""

    def spoil(model):
        (word,) = (x for x in model.subgraphs[0].tensors if x.dtype == "string" and x.is_constant)
        assert [*strings_of(word)] == [old]
        word.data = string_constant(new).data

    monkeypatch.setattr(pipeline, "retype_list_handles", spoil)


def test_a_scalar_string_arrives_whole(runtime):
    text = Tensor("text", "string", ())
    with Runner(to_bytes(Model.of(Subgraph([text], [text]))), runtime) as runner:
        for given, expected in (
            (np.array("größe"), "größe".encode()),
            (np.array(""), b""),
            (np.array(b"ab", "S5"), b"ab"),
            (np.array(b"\xff\0", object), b"\xff\0"),
        ):
            assert runner({"text": given})["text"].item() == expected
            assert runner([given])[0].item() == expected


@pytest.mark.parametrize("shape", [[], [None, 2]])
def test_right_strings_pass(shape):
    source = of_text(lambda text: {"same": text == "größe", "twice": tf.stack([text, text])}, shape)
    converter.convert(source)
    converter.convert(source, examples=[{"text": [["größe", b"\0"]] if shape else "größe"}])


def test_a_last_nul_is_a_difference(monkeypatch):
    with_word_changed(monkeypatch, b"end\0", b"end")
    with pytest.raises(converter.ConversionError, match=r"is b'end' .* gives b'end\\x00'"):
        converter.convert(of_text(lambda text: tf.stack([text, "end\0"]), []))


def test_the_models_own_words_are_tried(monkeypatch):
    with_word_changed(monkeypatch, b"aardvark", b"aardwolf")
    with pytest.raises(converter.ConversionError, match="wrong on generated inputs"):
        converter.convert(of_text(lambda text: text == "aardvark", [None]))


def test_numbers_are_no_example_of_strings():
    with pytest.raises(converter.ConversionError, match="the input 'text' takes strings"):
        converter.convert(of_text(lambda text: text == "a", [None]), examples=[{"text": [1]}])
