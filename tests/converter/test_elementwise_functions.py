"""Every elementwise function of TensorFlow and Keras converts, and is right on edge inputs."""

import contextlib
import itertools

import numpy as np
import pytest
import scipy.special
import tensorflow as tf
from converting import ops_behind
from elementwise_functions import elementwise_functions
from support import run

from tflite_ops import converter
from tflite_ops.ops import registry

MAGNITUDES = [0, 1e-30, 1e-8, 0.3, 0.5, 1, 2.5, 7, 20, 89, 100, 1e10, 2.5e38, 3.4028235e38, np.inf]
EDGES = {
    "float32": np.array([*MAGNITUDES, *np.negative(MAGNITUDES), np.nan], np.float32),
    "int32": np.array([0, 1, 5, 31, 32, 1000, 2**31 - 1, -1, -77, -(2**31)], np.int32),
}
OUR_NAMES = {
    "absolute": "abs", "arccos": "acos", "arccosh": "acosh", "arcsin": "asin", "arcsinh": "asinh",
    "arctan": "atan", "arctan2": "atan2", "arctanh": "atanh", "exponential": "exp",
    "gammainc": "igamma", "isfinite": "is_finite", "isinf": "is_inf", "isnan": "is_nan",
    "negative": "neg", "power": "pow", "rint": "round", "swish": "silu", "i0": "bessel_i0",
    "tanh_shrink": "tanhshrink", "gelu(exact)": "gelu", "gelu(approximate)": "gelu",
}  # fmt: skip
APPROXIMATE = ("keras.ops.gelu", "tf.nn.gelu(approximate)")
# Plain arithmetic, min, max and ReLU stay stock builtins, with the two faults that the docs list.
DROP_NAN = {"MINIMUM", "MAXIMUM", "RELU6"}
CLAMP_ON_2_14 = {"ADD", "SUB", "MUL", "DIV", "HARD_SWISH"}


def edge_inputs(count, dtype):
    return [x.ravel() for x in np.meshgrid(*[EDGES[dtype]] * count, indexing="ij")]


def references(name):
    """The exact value where the function is one of our ops, else TensorFlow's in each precision."""
    function, count, dtype = elementwise_functions()[name]
    inputs = edge_inputs(count, dtype)
    wide = [x.astype(np.float64) if dtype == "float32" else x for x in inputs]
    short_name = name.rpartition(".")[2]
    op = registry.elementwise_ops().get(OUR_NAMES.get(short_name, short_name))
    attributes = {"approximate": True} if name in APPROXIMATE else {}
    with np.errstate(all="ignore"):
        if op and op.group != "arithmetic" and op.accuracy.ieee:
            exact = op.accuracy.ieee(np, scipy.special, *wide, **op.attributes | attributes)
            return [np.asarray(exact).astype(dtype)]
        narrow = function(*map(tf.constant, inputs)).numpy()
        with contextlib.suppress(TypeError, ValueError, tf.errors.InvalidArgumentError):
            return [narrow, function(*map(tf.constant, wide)).numpy().astype(narrow.dtype)]
    return [narrow]


@pytest.fixture(scope="module")
def everything():
    """One model. Each function has its own inputs, so that none is fused with another."""
    functions = elementwise_functions()
    keys = {name: f"f{index}" for index, name in enumerate(functions)}
    inputs = {
        f"{keys[name]}_{position}": x
        for name, (_, count, dtype) in functions.items()
        for position, x in enumerate(edge_inputs(count, dtype))
    }

    def model(*tensors):
        given = iter(tensors)
        return {
            keys[name]: function(*itertools.islice(given, count))
            for name, (function, count, _) in functions.items()
        }

    specs = [tf.TensorSpec([None], x.dtype, name) for name, x in inputs.items()]
    content = converter.convert(tf.function(model, specs, autograph=False))
    return content, inputs, {name: (key, references(name)) for name, key in keys.items()}


def test_the_search_finds_functions_in_every_namespace():
    found = elementwise_functions()
    assert len(found) > 260
    assert {"tf.math.betainc", "tf.math.special.dawsn", "tf.nn.selu", "tf.bitwise.invert"} < {
        *found
    }
    assert {"keras.activations.mish", "keras.ops.nan_to_num"} < {*found}
    assert not {"tf.nn.softmax", "tf.math.cumsum", "keras.ops.sort"} & {*found}


def judged(name, operators, runtime, expected):
    """Which elements have a right answer that the default settings promise."""
    _, count, dtype = elementwise_functions()[name]
    inputs = np.array(edge_inputs(count, dtype))
    builtins = {each.name for each in operators}
    mask = np.ones(expected.shape, bool)
    if builtins and builtins <= DROP_NAN:
        mask &= ~np.isnan(inputs).any(axis=0)
    if builtins & CLAMP_ON_2_14 and runtime == "tflite-runtime":
        mask &= ~np.isinf(expected) & ~(abs(inputs) > 1e38).any(axis=0)
    if name == "tf.nn.weighted_cross_entropy_with_logits":
        # TensorFlow flushes exp(-logit) to zero, and then multiplies that by a huge weight.
        mask &= ~np.isin(inputs[1], [89, 100])
    if name == "keras.activations.elu(alpha)":
        mask &= inputs[0] != np.float32(-1e-30)  # TensorFlow's exp(x) - 1 gives 0.
    return mask


def test_every_function_is_right_on_edge_inputs(everything, runtime):
    content, inputs, expected = everything
    outputs, behind = run(content, inputs, runtime), ops_behind(content)
    wrong = []
    for name, (key, choices) in expected.items():
        got = outputs[key]
        if (got.dtype, got.shape) != (choices[0].dtype, choices[0].shape):
            wrong.append(f"{name} gives {got.dtype} of shape {got.shape}")
            continue
        # Several ops round in a composite, and stock arithmetic flushes subnormals.
        with np.errstate(all="ignore"):
            is_close = [np.isclose(got, each, 1e-5, 1e-37, equal_nan=True) for each in choices]
        is_wrong = ~np.any(is_close, axis=0) & judged(name, behind[key], runtime, choices[0])
        for i in np.flatnonzero(is_wrong)[:2]:
            arguments = [x[i].item() for x in edge_inputs(*elementwise_functions()[name][1:])]
            wrong.append(f"{name}{arguments} gives {got[i]}, not {choices[0][i]}")
    assert not wrong, "\n".join(wrong)
