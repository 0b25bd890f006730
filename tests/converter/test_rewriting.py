"""Ops stay whole, constants fold rightly, and what nobody runs is refused."""

import csv
import math
from pathlib import Path

import keras
import numpy as np
import pytest
import scipy.special
import tensorflow as tf
from converting import X, assert_close, assert_matches_tensorflow, ops_behind, ops_in, traced
from support import run

from tflite_ops import converter
from tflite_ops import math as m
from tflite_ops.converter import ConversionError

with (Path(__file__).parents[1] / "data/stock-faults.tsv").open() as file:
    FAULTS = list(csv.DictReader(file, delimiter="\t"))

ROOT_2, SLOPE = math.sqrt(2), math.sqrt(2 / math.pi)
erf = tf.math.erf
EXACT_GELUS = [
    tf.nn.gelu,
    keras.activations.gelu,
    m.gelu,
    lambda x: x * (0.5 * (1 + erf(x / ROOT_2))),
    lambda x: 0.5 * x * (1 + erf(x / tf.sqrt(2.0))),
    lambda x: x * (erf(x * 0.7071068) + 1) / 2,
    lambda x: x * (0.5 + 0.5 * erf(x / 1.41421)),
    lambda x: x / 2 + x / 2 * erf(x / ROOT_2),
    lambda x: x * tf.math.erfc(-x / ROOT_2) * 0.5,
]
TANH_GELUS = [
    lambda x: tf.nn.gelu(x, approximate=True),
    keras.ops.gelu,
    lambda x: m.gelu(x, approximate=True),
    lambda x: 0.5 * x * (1 + tf.tanh(SLOPE * (x + 0.044715 * x * x * x))),
    lambda x: 0.5 * x * (1 + tf.tanh(x * 0.7978845608 * (1 + 0.044715 * tf.square(x)))),
]
NOT_GELUS = [
    lambda x: x * (0.5 * (1 + erf(x / 1.4))),
    lambda x: x * (0.5 * (2 + erf(x / ROOT_2))),
    lambda x: tf.abs(x) * (0.5 * (1 + erf(x / ROOT_2))),
    lambda x: x * (tf.constant([0.5, 0.5, 0.25]) * (1 + erf(x / ROOT_2))),
]


@pytest.fixture(scope="module")
def fault_model():
    names = sorted({row["function"].rpartition(".")[2] for row in FAULTS})
    return converter.convert(traced(lambda x: {n: getattr(tf.math, n)(x) for n in names}, [None]))


@pytest.mark.parametrize(
    "row", FAULTS, ids=lambda row: f"{row['function']}({row['float32_input']})"
)
def test_stock_fault(fault_model, row, runtime):
    outputs = run(fault_model, {"x": np.float32([row["float32_input"]])}, runtime)
    (got,) = outputs[row["function"].rpartition(".")[2]]
    if got.dtype == bool:
        assert str(got) == row["right_result"]
    else:
        np.testing.assert_allclose(got, np.float32(row["right_result"]), rtol=3 * 2**-23)


@pytest.mark.parametrize(("dtype", "name"), [("float32", "GELU"), ("float64", "Gelu")])
def test_gelu_spellings_become_one_op(dtype, name):
    # tf.sqrt(2.0) is a float32.
    exact = EXACT_GELUS if dtype == "float32" else EXACT_GELUS[:4]
    spellings = [*exact, *TANH_GELUS]

    def function(x):
        # Each has an input of its own, which is itself arithmetic.
        return {f"f{i}": gelu(x * (i + 2) + 1) for i, gelu in enumerate(spellings)}

    source = traced(function, dtype=dtype)
    content = assert_matches_tensorflow(source, {"x": X.astype(dtype) / 8})
    for i, spelling in enumerate(spellings):
        *before, last = ops_behind(content)[f"f{i}"]
        attributes = last.attributes if last.is_custom else vars(last.options)
        assert (len(before), last.name) == (2, name), i
        assert attributes == {"approximate": spelling in TANH_GELUS}, i


def test_what_only_looks_like_gelu_stays_as_written():
    source = traced(lambda x: [each(x) for each in NOT_GELUS])
    assert "GELU" not in ops_in(assert_matches_tensorflow(source, {"x": X}))


def test_part_of_a_spelling_is_still_there_for_its_other_readers():
    def function(x):
        gate = tf.sigmoid(x)
        return x * gate, gate

    content = assert_matches_tensorflow(traced(function), {"x": X})
    assert ops_in(content) == {"Silu": 1, "LOGISTIC": 1}


def test_python_composites_become_one_op():
    functions = {
        "LogSigmoid": tf.math.log_sigmoid,
        "Erfcinv": tf.math.erfcinv,
        "Silu": tf.nn.silu,
        "Mish": keras.activations.mish,
        "Tanhshrink": lambda x: x - tf.tanh(x),
    }
    content = converter.convert(traced(lambda x: {n: f(x) for n, f in functions.items()}))
    for name, operators in ops_behind(content).items():
        assert [each.name for each in operators] == [name]


def test_repeated_op_runs_once():
    source = traced(lambda x: m.softplus(x) * x + m.softplus(x) + m.softplus(x, beta=2.0))
    assert ops_in(assert_matches_tensorflow(source, {"x": X}))["Softplus"] == 2


def test_builtins_stay_builtins_and_fuse():
    weights = tf.constant(X.T)
    content = converter.convert(traced(lambda x: m.exp(m.relu(x @ weights + 1))))
    assert ops_in(content) == {"FULLY_CONNECTED": 1, "EXP": 1}


def test_ops_on_weights_fold_everywhere():
    weights = tf.Variable(np.float32([[100, -20, 1e-8], [0, 1, -100], [3, 89, -1]]))
    shared = tf.function(lambda x: tf.math.softplus(x) / 100)

    def function(x):
        y = shared(x) @ shared(tf.transpose(weights))
        y = tf.while_loop(
            lambda i, y: i < 2, lambda i, y: (i + 1, y @ m.frac(shared(weights))), (0, y)
        )[1]
        return tf.cond(x[0, 0] < 0, lambda: y + tf.math.erf(weights[0]), lambda: y)

    ops = ops_in(assert_matches_tensorflow(traced(function), {"x": X}))
    assert (ops["Softplus"], ops["FULLY_CONNECTED"], ops["Frac"], ops["Erf"]) == (1, 2, 0, 0)


def test_folding_gives_the_exact_value():
    tiny, small = tf.Variable([1e-8, -1e-30, 0.5]), tf.constant([1e-3, 1, 2])

    def function(x):
        return {
            "erfinv": x * tf.math.erfinv(tiny),
            "log1p": x * tf.math.log1p(tiny),
            "tanhshrink": x * (small - tf.tanh(small)),
            # Only the stock converter finds that this is constant.
            "expm1": x * tf.math.expm1(tf.fill(tf.shape(x), 1e-9) + tf.zeros_like(x)),
            "trunc": m.trunc(tf.ones_like(x) * 2.5),
        }

    content = converter.convert(traced(function, [3]))
    assert ops_in(content).keys() == {"MUL"}
    wide = np.float64([1e-3, 1, 2])
    expected = {
        "erfinv": scipy.special.erfinv(tiny.numpy()),
        "log1p": np.log1p(tiny.numpy()),
        "tanhshrink": np.float32(wide - np.tanh(wide)),
        "expm1": np.full(3, 1e-9, np.float32),
        "trunc": np.full(3, 2, np.float32),
    }
    assert_close(run(content, {"x": np.ones(3, np.float32)}), expected, 1e-6, 0)


def test_infinite_constants_stay_infinite():
    def function(x):
        masked = tf.where(x > 0, x, -np.inf)
        return {"masked": masked, "softmax": tf.nn.softmax(masked), "tiny": 1 / masked}

    assert_matches_tensorflow(traced(function), {"x": X + np.float32(0.3)})


def test_product_with_zero_keeps_its_dynamic_shape():
    def function(x):
        return [tf.cast(x, dtype) * 0 for dtype in ("float32", "int32", "int64", "complex64")]

    assert_matches_tensorflow(traced(function), {"x": X})


def test_ops_that_nobody_runs_are_all_named_with_their_nodes():
    def function(x):
        gradient = tf.raw_ops.CholeskyGrad(l=x, grad=x, name="my_gradient")
        return tf.raw_ops.EncodeWav(audio=tf.math.erf(gradient), sample_rate=8000, name="my_sound")

    source = traced(function, (3, 3))
    with pytest.raises(ConversionError) as caught:
        converter.convert(source)
    assert "EncodeWav at 'my_sound'" in str(caught.value)
    assert "CholeskyGrad at 'my_gradient'" in str(caught.value)
    assert "Erf" not in str(caught.value)

    with pytest.raises(ConversionError, match="CholeskyGrad") as caught:
        converter.convert(source, allow_ops=["EncodeWav"])
    assert "EncodeWav" not in str(caught.value)
    content = converter.convert(source, allow_ops=["EncodeWav", "CholeskyGrad"])
    assert ops_in(content) == {"EncodeWav": 1, "Erf": 1, "CholeskyGrad": 1}
    content = converter.convert(source, allow_ops=["FlexEncodeWav", "CholeskyGrad"])
    assert ops_in(content).keys() >= {"FlexEncodeWav", "Erf"}
