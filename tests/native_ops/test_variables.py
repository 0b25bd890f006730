"""Assignments to part of a variable, in whole models and over several calls."""

import numpy as np
import pytest
import tensorflow as tf
from support import RUNTIMES, Runner

from tflite_ops import converter, model_file

SIGNATURE = [tf.TensorSpec([None], tf.int32, "rows"), tf.TensorSpec([None, 2], name="x")]
CALLS = [
    {"rows": np.int32([2, 0, 2]), "x": np.float32([[1, 2], [3, 4], [5, 6]])},
    {"rows": np.int32([1]), "x": np.float32([[-2, 8]])},
    {"rows": np.int32([3, 1]), "x": np.float32([[4, 2], [2, 1]])},
]


class Cache(tf.Module):
    def __init__(self):
        self.keys = tf.Variable(np.float32(np.arange(8).reshape(4, 2)))
        self.wide = tf.Variable(np.ones((4, 2)))
        self.half = tf.Variable(np.zeros((4, 2), np.float16))
        self.steps = tf.Variable(0)

    @tf.function(input_signature=SIGNATURE)
    def step(self, rows, x):
        before = self.keys.read_value()
        self.keys[self.steps % 4, ::-1].assign(x[0])
        self.keys.scatter_max(tf.IndexedSlices(x, rows))
        self.keys.scatter_nd_sub(rows[:, None], tf.math.erf(x))
        for k in tf.range(tf.size(rows)):
            if x[k, 0] > 1:
                self.wide.scatter_mul(tf.IndexedSlices(tf.cast(x[k], tf.float64), rows[k]))
        self.half.scatter_sub(tf.IndexedSlices(tf.cast(x, tf.float16), rows))
        self.steps.assign_add(1)
        values = {"keys": self.keys, "wide": self.wide, "half": self.half}
        return {"before": before, **{name: each.read_value() for name, each in values.items()}}


def by_stock_converter(*ops):
    def convert(module):
        function = module.step.get_concrete_function()
        tool = tf.lite.TFLiteConverter.from_concrete_functions([function], module)
        tool.target_spec.supported_ops.update(ops)
        tool.allow_custom_ops = not ops
        return tool.convert()

    return convert


@pytest.mark.parametrize(
    "convert",
    [
        lambda module: converter.convert(module.step, examples=CALLS),
        by_stock_converter(),
        by_stock_converter(tf.lite.OpsSet.SELECT_TF_OPS),
    ],
    ids=["convert", "custom", "flex"],
)
def test_state_follows_tensorflow_and_belongs_to_one_interpreter(convert):
    module = Cache()
    content = convert(module)
    expected = [module.step(**inputs) for inputs in CALLS]
    for runtime in RUNTIMES:
        with Runner(content, runtime) as first, Runner(content, runtime) as second:
            for inputs, outputs in zip(CALLS, expected, strict=True):
                for got in (first(inputs), second(inputs)):
                    for name, value in outputs.items():
                        np.testing.assert_allclose(got[name], value, 1e-6, 1e-6, err_msg=name)
            with pytest.raises(RuntimeError, match=r"Scatter\w+: index 4 is outside \[0, 4\)"):
                first(CALLS[1] | {"rows": np.int32([4])})


def test_an_update_in_a_wide_type_keeps_the_builtin_variables():
    table = tf.Variable(np.zeros((4, 2)))

    @tf.function(input_signature=SIGNATURE)
    def step(rows, x):
        table.scatter_update(tf.IndexedSlices(tf.cast(x, tf.float64), rows))
        return {"y": table.read_value()}

    content = converter.convert(step, check=False)
    names = {each.name for each in model_file.load(content).operators()}
    assert names >= {"VAR_HANDLE", "TensorScatterUpdate"}
    with Runner(content, "litert") as runner:
        for inputs in CALLS:
            np.testing.assert_array_equal(runner(inputs)["y"], step(**inputs)["y"])


@pytest.mark.parametrize("is_written", [False, True])
def test_gather_nd_of_a_variable(is_written):
    table = tf.Variable(np.float32(np.arange(8).reshape(4, 2)))

    @tf.function(input_signature=SIGNATURE)
    def step(rows, x):
        before = table.gather_nd(rows[:, None])
        if is_written:
            table.scatter_nd_add(rows[:, None], x)
            table.assign_add(tf.ones([4, 2]))
        return {"before": before, "after": table.gather_nd(tf.stack([rows, rows % 2], 1))}

    content = converter.convert(step, examples=CALLS)
    expected = [step(**call) for call in CALLS]
    for runtime in RUNTIMES:
        with Runner(content, runtime, stock=not is_written) as runner:
            for call, want in zip(CALLS, expected, strict=True):
                np.testing.assert_equal(runner(call), tf.nest.map_structure(np.asarray, want))
