"""Finds the elementwise functions of TensorFlow and Keras by trying every public function."""

import contextlib
import inspect
import warnings
from functools import cache

import keras
import numpy as np
import tensorflow as tf

NAMESPACES = {
    "tf.math": tf.math,
    "tf.math.special": tf.math.special,
    "tf.nn": tf.nn,
    "tf.bitwise": tf.bitwise,
    "keras.activations": keras.activations,
    "keras.ops": keras.ops,
}
# These pass for elementwise on one array, but join arrays or look at all of one.
LOOKALIKES = {"hstack", "vstack", "stack", "isin", "view", "squeeze", "empty_like"}
# Elementwise too, given arguments that the search does not try.
WITH_ARGUMENTS = {
    "tf.nn.gelu(approximate)": lambda x: tf.nn.gelu(x, approximate=True),
    "tf.nn.silu(beta)": lambda x: tf.nn.silu(x, beta=1.702),
    "tf.nn.sigmoid_cross_entropy": lambda x, y: tf.nn.sigmoid_cross_entropy_with_logits(x, y),
    "tf.math.pow(2)": lambda x: tf.pow(x, 2.0),
    "tf.math.pow(3)": lambda x: tf.pow(x, 3.0),
    "tf.math.pow(0.5)": lambda x: tf.pow(x, 0.5),
    "tf.math.pow(-0.5)": lambda x: tf.pow(x, -0.5),
    "tf.math.pow(-1)": lambda x: tf.pow(x, -1.0),
    "tf.math.divide(tiny)": lambda x: x / 2e-38,
    "tf.math.divide(huge)": lambda x: x / 3e38,
    "tf.math.divide(root)": lambda x, y: x / tf.sqrt(y),
    "tf.math.multiply(0)": lambda x: x * 0.0,
    "tf.math.multiply(0, integer)": lambda x: tf.cast(x > 0, tf.int32) * 0,
    "tf.math.multiply(zeros_like)": lambda x: x * tf.zeros_like(x),
    "tf.math.add(0)": lambda x: x + 0.0,
    "tf.math.subtract(itself)": lambda x: x - x,
    "tf.math.divide(0)": lambda x: x / 0.0,
    "tf.math.divide(of 0)": lambda x: 0.0 / x,
    "tf.math.pow(0)": lambda x: tf.pow(x, 0.0),
    "tf.math.pow(1)": lambda x: tf.pow(x, 1.0),
    "tf.math.pow(of 1)": lambda x: tf.pow(1.0, x),
    "tf.math.logical_and(False)": lambda x: tf.logical_and(x > 0, False),
    "tf.math.logical_or(True)": lambda x: tf.logical_or(x > 0, True),
    "tf.where(True)": lambda x: tf.where(True, 1.0, x),
    "tf.math.minimum(inf)": lambda x: tf.minimum(x, np.inf),
    "tf.math.add(-inf)": lambda x: x - np.inf,
    "keras.activations.elu(alpha)": lambda x: keras.activations.elu(x, alpha=0.5),
    "keras.ops.gelu(exact)": lambda x: keras.ops.gelu(x, approximate=False),
    "keras.ops.round(decimals)": lambda x: keras.ops.round(x, 1),
    "keras.ops.where": lambda x, y, z: keras.ops.where(x > 0, y, z),
}


def required_inputs(function):
    parameters = inspect.signature(function).parameters.values()
    return sum(p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters)


def _is_elementwise(function, count, dtype):
    """Whether each element of the result is what that element's inputs give in other company."""
    random = np.random.default_rng(0)
    scale = 20 if dtype == "int32" else 1
    inputs = [(scale * random.uniform(0.1, 0.9, (4, 3))).astype(dtype) for _ in range(count)]
    order = random.permutation(12)[:10]
    # Most functions are not elementwise, and refuse these inputs in their own way.
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        whole = function(*map(tf.constant, inputs))
        part = function(*(tf.constant(x.ravel()[order]) for x in inputs))
        return (
            tf.is_tensor(whole)
            and (whole.shape, part.shape) == ((4, 3), (10,))
            and np.allclose(whole.numpy().ravel()[order], part, rtol=1e-5, atol=0, equal_nan=True)
        )
    return False


@cache
def elementwise_functions():
    """name -> (function, number of inputs, input type): float32, or int32 for bit operations."""
    found = {name: (f, required_inputs(f), "float32") for name, f in WITH_ARGUMENTS.items()}
    for prefix, namespace in NAMESPACES.items():
        for name, function in inspect.getmembers(namespace, inspect.isfunction):
            count = required_inputs(function)
            dtype = "int32" if "bitwise" in prefix + name or name.endswith("_shift") else "float32"
            is_candidate = name[0] != "_" and name not in LOOKALIKES and 1 <= count <= 3
            if is_candidate and _is_elementwise(function, count, dtype):
                found[f"{prefix}.{name}"] = function, count, dtype
    return found
