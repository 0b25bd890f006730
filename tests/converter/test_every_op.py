"""Every op in every type converts from TensorFlow as itself, and runs on the three runtimes."""

from functools import cache

import numpy as np
import pytest
import tensorflow as tf
from converting import ops_behind
from support import run

from tflite_ops import converter
from tflite_ops import math as m
from tflite_ops.arrays.promotion import numpy_dtype
from tflite_ops.converter.internals import op_definition
from tflite_ops.inspection import use_of
from tflite_ops.language import dtypes as dt
from tflite_ops.ops import registry

OPS = {name: op for name, op in registry.elementwise_ops().items() if op.group != "own"}
ATTRIBUTES = {
    "scale": {"scale": 3.1, "bias": -2.0, "bias_after_scale": False},
    "softplus": {"beta": 0.1},
    "gelu": {"approximate": True},
}


def sample(op, position, dtype):
    random = np.random.default_rng(position)
    low, high = op.typical[position]
    values = random.uniform(max(low, 0) if dtype.kind == "uint" else low, high, (2, 5))
    if op.name == "cast":
        values = abs(values)  # Stock kernels have no one answer out of range.
    if op.name == "polygamma" and position == 0:
        values = np.round(values)
    if dtype is dt.bool_:
        return values > (low + high) / 2
    if dtype.is_complex:
        values = values + 1j * random.uniform(-2, 2, values.shape)
    elif dtype.is_integer:
        values = np.where(abs(values) < 1, 1, values)
    return values.astype(numpy_dtype(dtype.name))


def raw_op(name, signature):
    """TensorFlow's op as a function of its inputs, or None if it lacks the type."""
    definition = op_definition(name)
    wanted = tf.as_dtype(signature.dtype.name).as_datatype_enum
    for each in definition.attr:
        if each.name == "T" and wanted not in (each.allowed_values.list.type or [wanted]):
            return None
    output = {
        each.name: signature.output.name
        for each in definition.attr
        if each.name in ("Tout", "DstT")
    }
    names = [each.name for each in definition.input_arg]
    return lambda *x: getattr(tf.raw_ops, name)(**dict(zip(names, x, strict=True)), **output)


@cache
def cases(dtype, has_bfloat16=True):
    """key -> (op, signature, function of tensors, keywords), by each way to write each op."""
    found = {}
    for op in OPS.values():
        for signature in (each for each in op.signatures if each.dtype is dtype):
            if op.name == "nextafter" and dtype is dt.bfloat16 and not has_bfloat16:
                continue  # It steps through the format itself.
            key = f"{op.name}_to_{signature.output}"
            keywords = {"dtype": signature.output.name} if op.takes_output_dtype else {}
            if "leaky_relu" in op.name:  # TensorFlow's attribute is a float32 in every type.
                keywords = {"alpha": float(np.float32(0.2))}
            raw = {n: raw_op(n, signature) for n in (op.tf, *op.aliases) if n and op_definition(n)}
            found |= {f"{key}_as_{n}": (op, signature, f, keywords) for n, f in raw.items() if f}
            if op.name in ATTRIBUTES or not any(raw.values()):
                keywords = keywords | ATTRIBUTES.get(op.name, {})
                found[key] = op, signature, None, keywords
    return found


@cache
def converted(dtype, newest_runtime):
    """Each case has its own inputs."""
    inputs = {}
    expected = {}
    for key, (op, signature, _, keywords) in cases(dtype, newest_runtime).items():
        arrays = [sample(op, position, each) for position, each in enumerate(signature.inputs)]
        inputs |= {f"{key}_{position}": widened(x) for position, x in enumerate(arrays)}
        expected[key] = widened(getattr(m, op.name)(*arrays, **keywords))

    def model(*tensors):
        given = iter(tensors)
        outputs = {}
        for key, (op, signature, raw, keywords) in cases(dtype, newest_runtime).items():
            operands = [tf.cast(next(given), each.name) for each in signature.inputs]
            y = raw(*operands) if raw else getattr(m, op.name)(*operands, **keywords)
            outputs[key] = tf.cast(y, expected[key].dtype)
        return outputs

    specs = [tf.TensorSpec([None, 5], x.dtype, name) for name, x in inputs.items()]
    source = tf.function(model, specs, autograph=False)
    return converter.convert(source, newest_runtime=newest_runtime), inputs, expected


def widened(x):
    """No interpreter takes bfloat16 from Python, and that of 2.14 no uint16."""
    return x.astype({"bfloat16": np.float32, "uint16": np.int32}.get(x.dtype.name, x.dtype))


@pytest.mark.parametrize("dtype", dt.ALL, ids=str)
def test_each_op_gives_what_its_kernel_gives_on_arrays(dtype, runtime):
    """The accuracy tests hold the kernels to the exact values. A stock builtin may round apart."""
    has_real_bfloat16 = dtype is dt.bfloat16 and runtime != "tflite-runtime"
    content, inputs, expected = converted(dtype, has_real_bfloat16)
    outputs = run(content, inputs, runtime)
    behind = ops_behind(content)
    wrong = []
    for key, (op, signature, _, _) in cases(dtype, has_real_bfloat16).items():
        is_ours = op.builtin is None or behind[key][-1].is_custom
        output = signature.output.part
        tolerance = 0 if is_ours or not output.is_float else 4 * output.epsilon
        got = outputs[key]
        if (got.dtype, got.shape) != (expected[key].dtype, expected[key].shape) or not np.all(
            np.isclose(got, expected[key], tolerance, 0, equal_nan=True)
        ):
            wrong.append(f"{key}: {got.ravel()[:3]} is not {expected[key].ravel()[:3]}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("dtype", dt.ALL, ids=str)
def test_each_op_stays_whole(dtype):
    behind = ops_behind(converted(dtype, dtype is dt.bfloat16)[0])
    apart = {}
    for key, (op, *_) in cases(dtype).items():
        uses = map(use_of, behind[key])
        names = [use.op.name if use else None for use in uses]
        if op.builtin is None and [name for name in names if name != "cast"] != [op.name]:
            apart[key] = [each.name for each in behind[key]]
    assert not apart
