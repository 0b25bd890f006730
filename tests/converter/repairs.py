"""Compares small programs with TensorFlow, several to a conversion."""

import numpy as np
import tensorflow as tf
from support import RUNTIMES, run

from tflite_ops import converter

SHAPES = {
    "static": lambda x: x.shape,
    "dynamic batch": lambda x: (None, *x.shape[1:])[: x.ndim],
    "dynamic": lambda x: [None] * x.ndim,
}


def floats(*shape):
    """The same for each shape."""
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def converted(programs, shapes="static", **options):
    """`programs` maps a name to a function and its inputs. Each gets inputs of its own."""
    inputs = {
        f"{name}_{position}": np.asarray(x)
        for name, (_, *given) in programs.items()
        for position, x in enumerate(given)
    }

    def together(*tensors):
        remaining, results = iter(tensors), {}
        for name, (function, *given) in programs.items():
            outputs = tf.nest.flatten(function(*(next(remaining) for _ in given)))
            results |= {f"{name}_result_{position}": y for position, y in enumerate(outputs)}
        return results

    specs = [tf.TensorSpec(SHAPES[shapes](x), x.dtype, name) for name, x in inputs.items()]
    source = tf.function(together, specs, autograph=False)
    return converter.convert(source, check=False, **options), inputs, together


def assert_right(programs, shapes="static", *, tolerance=1e-5, stock=True, **options):
    """On the three runtimes, by default without our library. Returns the file."""
    content, inputs, together = converted(programs, shapes, **options)
    expected = together(*map(tf.constant, inputs.values()))
    for runtime in RUNTIMES:
        got = run(content, inputs, runtime, stock=stock)
        for name, value in expected.items():
            where = f"{name} on {runtime}"
            assert (got[name].dtype, got[name].shape) == (value.dtype, value.shape), where
            np.testing.assert_allclose(got[name], value, tolerance, tolerance, err_msg=where)
    return content
