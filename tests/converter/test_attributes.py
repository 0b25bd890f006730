"""A node's attributes reach the file, and reading them leaves the node as it was."""

import ast
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from converting import X, assert_matches_tensorflow, ops_in, traced
from support import RUNTIMES, run

from tflite_ops import converter
from tflite_ops.converter.internals import op_definition
from tflite_ops.ops import registry


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_leaky_relu_keeps_its_slope(dtype):
    def slopes(x):
        folded = tf.nn.leaky_relu(tf.constant(-8, dtype), 0.125)
        return {"y": tf.stack([tf.nn.leaky_relu(x, 0.01), tf.nn.leaky_relu(x), x + folded])}

    content = converter.convert(traced(slopes, [], dtype), check=False)
    for runtime in RUNTIMES:
        y = run(content, {"x": np.array(-8, dtype)}, runtime)["y"]
        np.testing.assert_allclose(y, [-0.08, -1.6, -9], 1e-3 if dtype == "float16" else 1e-7)


def test_every_attribute_of_an_elementwise_op_is_accounted_for():
    """A new op, or a new TensorFlow, that brings another one must be taught to the rewrite."""
    declared = {
        (name, each.name)
        for op in registry.elementwise_ops().values()
        for name in (op.custom_name, *op.aliases)
        for each in getattr(op_definition(name), "attr", ())
        if each.type != "type" and not (each.type == "float" and each.name in op.attributes)
    }
    assert declared == {
        ("Cast", "Truncate"),
        ("Equal", "incompatible_shape_error"),
        ("NotEqual", "incompatible_shape_error"),
    }


def test_a_cast_that_truncates_is_refused():
    source = traced(lambda x: tf.raw_ops.Cast(x=x, DstT=tf.float16, Truncate=True))
    with pytest.raises(converter.ConversionError, match="Cast at 'Cast' has Truncate=True"):
        converter.convert(source)


def test_a_variable_gathered_at_constant_positions():
    table = tf.Variable(np.float32(np.arange(12).reshape(4, 3)))
    source = traced(lambda x: {"y": x + tf.gather(table, tf.range(2))}, [2, 3])
    assert ops_in(assert_matches_tensorflow(source, {"x": X})) == {"ADD": 1}


def test_no_read_of_a_protobuf_map_can_insert_a_key():
    """`node.attr[name]` may only start an edit: an assignment to a field, or a call that sets."""
    maps, edits = (
        ("attr", "ret", "signature_def", "collection_def"),
        ("CopyFrom", "insert", "extend"),
    )
    reads = []
    folder = Path(converter.__file__).parent
    for file in folder.rglob("*.py"):
        tree = ast.parse(file.read_text())
        parents = {child: each for each in ast.walk(tree) for child in ast.iter_child_nodes(each)}
        for each in ast.walk(tree):
            if isinstance(each, ast.Subscript) and getattr(each.value, "attr", "") in maps:
                whole = each
                while isinstance(parents[whole], ast.Attribute):
                    whole = parents[whole]
                if isinstance(whole.ctx, ast.Load) and getattr(whole, "attr", "") not in edits:
                    reads.append(f"{file.name}:{each.lineno}")
    assert reads == []
