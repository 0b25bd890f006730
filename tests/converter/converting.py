"""Short ways to make and look at conversions."""

import inspect
from collections import Counter

import numpy as np
import tensorflow as tf
from support import RUNTIMES, run

from tflite_ops import converter, model_file

X = np.array([[-0.9, -0.25, 0.0], [0.1, 0.5, 0.75]], np.float32)


def traced(function, shape=(None, 3), dtype="float32"):
    """`function` with an input of this shape and type for each parameter."""
    names = inspect.signature(function).parameters
    specs = [tf.TensorSpec(shape, dtype, name) for name in names]
    return tf.function(function, specs, autograph=False)


def ops_in(content):
    return Counter(each.name for each in model_file.load(content).operators())


def ops_behind(content):
    """For each output, the operators that compute it, in order."""
    signature = model_file.load(content).signatures["serving_default"]
    behind = {}
    for each in signature.subgraph.operators:
        earlier = [op for tensor in each.inputs for op in behind.get(tensor, ())]
        behind |= dict.fromkeys(each.outputs, (*dict.fromkeys(earlier), each))
    return {name: behind.get(tensor, ()) for name, tensor in signature.outputs.items()}


def assert_close(got, expected, rtol=1e-5, atol=1e-6):
    """By default, to the few ULPs by which TensorFlow's float32 kernels and ours may each miss."""
    assert sorted(got) == sorted(expected)
    for name, value in expected.items():
        value = np.asarray(value)
        assert (got[name].dtype, got[name].shape) == (value.dtype, value.shape), name
        np.testing.assert_allclose(got[name], value, rtol, atol, err_msg=name)


def assert_matches_tensorflow(source, inputs, **options):
    """On the three runtimes. Returns the converted file."""
    content = converter.convert(source, check=False, **options)
    expected = converter.reference_functions(source, **options)["serving_default"](inputs)
    for runtime in RUNTIMES:
        assert_close(run(content, inputs, runtime), expected)
    return content
