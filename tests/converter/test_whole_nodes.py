"""Any node reaches the file as a custom op with TensorFlow's name and attributes."""

import numpy as np
import pytest
import tensorflow as tf
from converting import assert_matches_tensorflow, ops_in, traced

from tflite_ops import converter, model_file
from tflite_ops.converter.graph import stock_rules


@pytest.fixture
def keep(monkeypatch):
    def these(*names):
        monkeypatch.setattr(stock_rules, "is_kept_whole", lambda node: node.op in names)
        return names

    return these


def test_nodes_keep_their_results_shapes_and_attributes(keep):
    def function(x):
        values, places = tf.math.top_k(x, 2, sorted=False)
        text = tf.strings.as_string(x, precision=3, fill="0")
        return {
            "values": values * 2,
            "places": places + 1,
            "again": tf.math.top_k(x, 2, sorted=False).values * 3,
            "buckets": tf.raw_ops.Bucketize(input=x, boundaries=[0.5, 1.5]),
            "grams": tf.strings.join([text, text], separator=b"\xff"),
            "shaped": tf.ensure_shape(x, [None, 3]),
            "noise": tf.random.uniform(tf.shape(x)) - tf.random.uniform(tf.shape(x)),
            "inside": tf.cond(x[0, 0] > 0, lambda: tf.math.top_k(x).values, lambda: x[:, :1]),
        }

    names = keep("TopKV2", "Bucketize", "AsString", "StringJoin", "EnsureShape", "RandomUniform")
    content = converter.convert(traced(function), check=False, allow_ops=names)
    found = {each.name: each for each in model_file.load(content).subgraphs[0].operators}
    assert found["TopKV2"].attributes == {"sorted": False}
    assert [(y.dtype, y.shape) for y in found["TopKV2"].outputs] == [
        ("float32", (-1, 2)),
        ("int32", (-1, 2)),
    ]
    assert found["Bucketize"].attributes == {"boundaries": [0.5, 1.5]}
    assert found["StringJoin"].attributes == {"N": 2, "separator": b"\xff"}
    assert found["EnsureShape"].attributes == {"shape": [-1, 3]}
    assert {"precision": 3, "fill": "0", "width": -1}.items() <= found[
        "AsString"
    ].attributes.items()
    counts = ops_in(content)
    # A repeat is computed once, unless the op has state.
    assert (counts["TopKV2"], counts["RandomUniform"]) == (2, 2)


def test_whole_nodes_run_and_fold_on_constants(keep):
    def function(x):
        left, right = tf.split(x, [1, 2], 1)
        first, second = tf.split(tf.constant([[1.0, 2.0, 3.0]]), [2, 1], 1)
        return {"a": left * second, "b": right + first}

    keep("SplitV")
    inputs = {"x": np.arange(6, dtype=np.float32).reshape(2, 3)}
    assert ops_in(assert_matches_tensorflow(traced(function), inputs))["SplitV"] == 1
