"""With our delegate, each builtin does what TensorFlow does at the edges of its inputs."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from stock.edge_cases import PROGRAMS
from support import RUNTIMES, call_on

from tflite_ops import converter


def results(runtime, content, inputs, uses_xnnpack):
    """For `call_on`. One interpreter takes the inputs in turn, and a failure gives its message."""
    import tflite_ops
    from tflite_ops.runtime.runtimes import interpreter_module

    kinds = interpreter_module(runtime).OpResolverType
    kind = kinds.AUTO if uses_xnnpack else kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    found, run = [], None
    for x in inputs:
        try:
            if run is None:
                interpreter = tflite_ops.Interpreter(
                    model_content=content, runtime=runtime, experimental_op_resolver_type=kind
                )
                # On 2.14 a signature runner alone does not apply XNNPACK.
                interpreter.resize_tensor_input(
                    interpreter.get_input_details()[0]["index"], x.shape
                )
                interpreter.allocate_tensors()
                run = interpreter.get_signature_runner()
            outputs = run(x=x)
            found.append([outputs[f"output_{k}"] for k in range(len(outputs))])
        except RuntimeError as error:
            found.append(str(error))
            # 2.14 itself can crash after one of its ops has refused a resize.
            run = None if runtime == "tflite-runtime" else run
    return found


def eager(function, x):
    try:
        return [each.numpy() for each in tf.nest.flatten(function(tf.constant(x)))]
    except (tf.errors.InvalidArgumentError, ValueError):
        return None


@pytest.mark.parametrize("name", PROGRAMS)
def test_agrees_with_tensorflow(name):
    program = PROGRAMS[name]
    source = tf.function(program.function, autograph=False).get_concrete_function(program.spec)
    content = converter.convert(source, check=False)
    inputs = program.inputs()
    expected = [eager(program.function, x) for x in inputs]
    assert any(expected)
    for runtime, uses_xnnpack in itertools.product(RUNTIMES, (True, False)):
        found = call_on(runtime, results, content, inputs, uses_xnnpack)
        for x, got, wanted in zip(inputs, found, expected, strict=True):
            where = f"{runtime}, {uses_xnnpack=}, on {x!r}"
            if wanted is None:
                # TensorFlow refuses a few empty operands for which nothing is a fair answer.
                assert isinstance(got, str) or not any(each.size for each in got), where
                continue
            assert not isinstance(got, str), f"{where}: {got}"
            for actual, value in zip(got, wanted, strict=True):
                np.testing.assert_allclose(actual, value, 1e-5, 1e-5, err_msg=where, strict=True)
