"""Published example values, through tflite_ops.math and through a converted model, on each ISA."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import run
from support.commands import python

from tflite_ops import math as m

_LINES = (Path(__file__).parents[1] / "data/core-examples.tsv").read_text().splitlines()[2:]
_ROWS = [line.split("\t") for line in _LINES]
INPUTS = {name: np.float32(inputs.split(",")) for name, inputs, _ in _ROWS}
OUTPUTS = {name: np.float32(outputs.split(",")) for name, _, outputs in _ROWS}


def assert_published(got):
    for name, expected in OUTPUTS.items():
        np.testing.assert_allclose(got[name], expected, rtol=0, atol=1e-6, err_msg=name)


def test_through_math(isa):
    """The ISA is read once for each kernel, so each needs a process of its own."""
    script = (
        "import json, numpy, tflite_ops\n"
        f"inputs = { {name: x.tolist() for name, x in INPUTS.items()} }\n"
        "call = lambda name: getattr(tflite_ops.math, name)(numpy.float32(inputs[name])).tolist()\n"
        "print(json.dumps({name: call(name) for name in inputs}))"
    )
    got = json.loads(python("-c", script, TFLITE_OPS_ISA=isa).stdout)
    assert_published(got)
    for name, expected in OUTPUTS.items():
        np.testing.assert_array_equal(np.signbit(got[name]), np.signbit(expected), name)


def test_math_obeys_the_isa_variable():
    done = python("-c", "import tflite_ops; tflite_ops.math.erf(1)", TFLITE_OPS_ISA="mmx")
    assert "mmx" in done.stderr


@pytest.fixture(scope="module")
def model():
    import tensorflow as tf

    from tflite_ops import converter

    @tf.function(input_signature=[{name: tf.TensorSpec([4], name=name) for name in INPUTS}])
    def examples(inputs):
        return {name: getattr(m, name)(x) for name, x in inputs.items()}

    return converter.convert(examples)


def test_through_a_converted_model(model, runtime, isa):
    assert_published(run(model, INPUTS, runtime, isa=isa))
