"""A composite beside the converter's other options, and in a file from the stock converter."""

import numpy as np
import pytest
import tensorflow as tf
from support import RUNTIMES, run
from support.commands import python
from support.conversions import stock_converter

from tflite_ops import converter, inspection, model_file
from tflite_ops.model_file import Model, Subgraph, Tensor, operator

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.normal(size=(3, 3)).astype(np.float32)
X = RANDOM.normal(size=(50, 3)).astype(np.float32)


@tf.function(input_signature=[tf.TensorSpec([None, 3], name="x")])
def turned(x):
    axis = tf.linalg.cross(x @ WEIGHTS, x) + tf.linalg.cross(WEIGHTS[0], WEIGHTS[1])
    again = tf.cond(x[0, 0] < 9, lambda: tf.linalg.cross(axis, x), lambda: x)
    return {"y": again @ WEIGHTS}


def assert_near(content, error, **options):
    expected = turned(X)["y"].numpy()
    for runtime in RUNTIMES:
        got = run(content, {"x": X}, runtime, **options)["y"]
        assert np.linalg.norm(got - expected) < error * np.linalg.norm(expected)


def test_it_needs_no_library():
    content = converter.convert(turned)
    assert inspection.inspect(model_file.load(content)).library_ops == []
    assert_near(content, 1e-6, stock=True)


def test_a_stock_file_converts_without_tensorflow(tmp_path):
    stock, result = tmp_path / "stock.tflite", tmp_path / "result.tflite"
    stock.write_bytes(stock_converter(turned).convert())
    assert "Cross" in {each.name for each in model_file.load(stock).operators()}
    code = "import sys; sys.modules['tensorflow'] = None; from tflite_ops.cli import main; "
    arguments = ["convert", str(stock), "-o", str(result), "--builtins-only"]
    done = python("-c", f"{code}sys.exit(main({arguments!r}))")
    assert done.returncode == 0, done.stderr
    assert_near(result, 1e-6, stock=True)


def test_it_is_quantized_with_the_rest():
    assert_near(converter.convert(turned, quantize="int8", calibration=[{"x": X}]), 0.1)


def test_a_refusal_gives_the_composites_reason():
    x, y = Tensor("x", shape=(2, 4)), Tensor("y", shape=(2, 4))
    model = Model.of(Subgraph([x], [y], [operator("Cross", [x, x], [y])]))
    with pytest.raises(converter.ConversionError, match=r"has Cross, but its last axis does not"):
        converter.convert(model_file.to_bytes(model))
