"""Files from the stock converter run unchanged, and `convert` repairs them."""

import zipfile
from functools import cache

import numpy as np
import pytest
import tensorflow as tf
from converting import X, assert_close, ops_behind, ops_in, traced
from support import run
from support.conversions import stock_converter

from tflite_ops import converter, model_file
from tflite_ops.converter import ConversionError
from tflite_ops.models import black_scholes, option_book, transmission_line


@cache
def stock_file(module, flex):
    return stock_converter(module.build(), flex=flex).convert()


@pytest.mark.parametrize("flex", [False, True], ids=["allow_custom_ops", "SELECT_TF_OPS"])
@pytest.mark.parametrize("module", [black_scholes, option_book, transmission_line])
def test_stock_file_runs_unchanged(module, flex, runtime):
    content, inputs = stock_file(module, flex), module.example_inputs(50)
    assert any(name.startswith("Flex") for name in ops_in(content)) == flex
    with pytest.raises(RuntimeError, match=r"unresolved custom op|Select TensorFlow op"):
        run(content, inputs, runtime, stock=True)
    # Prices are differences of terms near 100.
    tolerance = 1e-12 if module is option_book else 1e-4
    assert_close(run(content, inputs, runtime), module.build()(**inputs), tolerance, tolerance)


def test_convert_joins_what_the_stock_converter_took_apart(runtime):
    functions = {
        "Softplus": tf.math.softplus,
        "LogSigmoid": tf.math.log_sigmoid,
        "Log1p": tf.math.log1p,
        "Expm1": tf.math.expm1,
        "Mish": lambda x: x * tf.tanh(tf.math.softplus(x)),
        "GELU": lambda x: x * (0.5 * (1 + tf.math.erf(x / 2**0.5))),
    }
    source = traced(lambda x: {name: f(x) for name, f in functions.items()}, [None])
    content = converter.convert(stock_converter(source, flex=True).convert())
    for name, operators in ops_behind(content).items():
        assert [each.name for each in operators] == [name]
    x = np.float32([89, -100, -0.5, 1e-8, 1e-7, 3])
    assert_close(run(content, {"x": x}, runtime), run(converter.convert(source), {"x": x}), 0, 0)


def test_existing_file_keeps_names_metadata_and_packed_files(tmp_path):
    model = model_file.load(stock_converter(traced(lambda x: tf.math.softplus(x))).convert())
    model.metadata.append(("TFLITE_METADATA", b"about this model"))
    path = tmp_path / "modèle un.bin"
    path.write_bytes(model_file.to_bytes(model))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    before = path.read_bytes()

    content = converter.convert(path)
    assert path.read_bytes() == before
    assert content == converter.convert(str(path)) == converter.convert(bytearray(before))
    assert ops_in(content) == {"Softplus": 1}
    new = model_file.load(content)
    assert dict(new.metadata) == dict(model.metadata)
    for old_ends, new_ends in zip(ends(model), ends(new), strict=True):
        assert [each.name for each in old_ends] == [each.name for each in new_ends]
    path.write_bytes(content)
    assert zipfile.ZipFile(path).read("labels.txt") == b"cat\ndog\n"
    assert converter.convert(content) == content


def ends(model):
    return model.subgraphs[0].inputs, model.subgraphs[0].outputs


def test_file_without_a_signature_gets_one():
    function = traced(lambda x: tf.math.erf(x))
    stock = tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()])
    stock.allow_custom_ops = True
    content = stock.convert()
    assert not model_file.load(content).signatures
    assert_close(run(converter.convert(content), {"x": X}), {"Identity": function(X)})


def test_existing_file_with_an_op_that_nobody_runs_is_refused():
    source = traced(lambda x: tf.audio.encode_wav(x, 8000), (3, 3))
    content = stock_converter(source, flex=True).convert()
    with pytest.raises(ConversionError, match="FlexEncodeWav"):
        converter.convert(content)
    assert "FlexEncodeWav" in ops_in(converter.convert(content, allow_ops=["EncodeWav"]))
