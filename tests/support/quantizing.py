"""Shared by the tests of quantization."""

import numpy as np
import pytest
import tensorflow as tf

from tflite_ops import model_file
from tflite_ops.converter import convert
from tflite_ops.converter.checking.child import Child
from tflite_ops.converter.quantization import measuring, running

INTEGER_MODES = {"int8": "int8", "int16x8": "int16"}


@pytest.fixture(scope="module", autouse=True)
def one_child():
    """Starting a process for each small model would take most of the time."""
    child = Child(running.Host)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(measuring, "Child", lambda _: child)
        patch.setattr(measuring.Judge, "close", lambda _: None)
        yield
    child.close()


def traced(**shapes):
    specs = [tf.TensorSpec(shape, name=name) for name, shape in shapes.items()]
    return tf.function(input_signature=specs, autograph=False)


def with_report(source, mode, samples=None, **options):
    """The samples are the calibration or the examples, as the mode has it."""
    options["calibration" if mode in INTEGER_MODES else "examples"] = samples
    reports = []
    content = convert(source, quantize=mode, check=False, on_quantized=reports.append, **options)
    return content, reports[0]


def operators(content):
    return list(model_file.load(content).operators())


def relative_error(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)
