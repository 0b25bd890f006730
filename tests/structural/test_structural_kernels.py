"""The kernels against TensorFlow's, on random shapes, attributes and indices."""

import math
from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from support import run
from support.structural_cases import (
    FAMILIES,
    Case,
    accepted,
    assert_results,
    check_family,
    model_of,
)
from tensorflow.python.framework import op_def_registry

from tflite_ops.model_file import to_bytes
from tflite_ops.ops import registry
from tflite_ops.ops.native import NativeOp


@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_tensorflow(family, runtime, isa):
    check_family(family, partial(run, runtime=runtime, isa=isa))


def test_every_op_has_cases():
    """Lists and FullyConnected come only out of a converter, and are tested that way."""
    tested = {registry.find(case.op) for family in FAMILIES for case, _ in accepted(family)}
    ops = {op for op in registry.all_ops().values() if isinstance(op, NativeOp)}
    untested = {op.custom_name for op in ops - tested if op.source != "lists/lists.cc"}
    assert untested == {"FullyConnected"}


def test_every_attribute_that_tensorflow_writes_is_known():
    """The stock converter writes them all, types too, even where they have their default."""
    for family in FAMILIES:
        for case, results in {case.op: (case, y) for case, y in accepted(family)}.values():
            definition = op_def_registry.get(case.op)
            types = {each.name: 0 for each in definition.attr if each.type == "type"}
            flags = {e.name: e.default_value.b for e in definition.attr if e.type == "bool"}
            check(case._replace(attributes=types | flags | case.attributes), results)


def results_of(case, like, **arguments):
    model, feeds = model_of([(case, like)])
    return run(to_bytes(model), feeds, **arguments)


def check(case, expected, **arguments):
    assert_results([(case, expected)], results_of(case, expected, **arguments))


@pytest.mark.parametrize("shape", [(1_000_003,), (300_001, 3)])
def test_a_long_sum_is_within_a_few_roundings(shape, isa):
    """Added in order, these tenths are off by about 10^5 roundings."""
    x = np.full(shape, 0.1)
    exact = math.fsum(x.reshape(len(x), -1)[:, 0])
    (total,) = results_of(Case("Sum", [x, np.int32(0)], {}), [x[0]], isa=isa)
    assert np.all(np.abs(total - exact) <= 4 * np.spacing(exact))


def test_halves_are_summed_and_multiplied_without_overflow():
    x = np.full((1, 5000), 60000, np.float16)
    check(Case("Mean", [x, np.int32(1)], {}), [x[:, 0]])
    signs = np.float16([1] * 2500 + [-1] * 2500)[:, None]
    check(Case("MatMul", [x, signs], {}), [np.zeros((1, 1), np.float16)])


def test_special_values_pass_through_reductions_and_pools(isa):
    x = np.ones((4, 27))
    x[0, 5], x[1, 26], x[2], x[3, :2] = np.nan, np.inf, -np.inf, (np.inf, -np.inf)
    with np.errstate(invalid="ignore"):
        for op, function in (("Sum", np.sum), ("Max", np.max), ("Min", np.min)):
            check(Case(op, [x, np.int32(1)], {}), [function(x, 1)], isa=isa)
    window = {"ksize": [1, 3, 3, 3, 1], "strides": [1] * 5, "padding": "VALID"}
    largest = np.float32(x.max(1)).reshape(4, 1, 1, 1, 1)
    check(Case("MaxPool3D", [np.float32(x).reshape(4, 3, 3, 3, 1)], window), [largest], isa=isa)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_pools_take_channels_first(dtype):
    x = np.random.default_rng(0).normal(size=(2, 5, 6, 7, 3)).astype(dtype)
    last = {"ksize": [1, 2, 3, 2, 1], "strides": [1, 2, 1, 3, 1], "padding": "SAME"}
    (expected,) = Case("MaxPool3D", [x], last, "float32").expected()
    first = last | {"ksize": [1, 1, 2, 3, 2], "strides": [1, 1, 2, 1, 3], "data_format": "NCDHW"}
    check(Case("MaxPool3D", [np.moveaxis(x, -1, 1)], first), [np.moveaxis(expected, -1, 1)])


@pytest.mark.parametrize("op", ["MaxPool3D", "AvgPool3D"])
def test_pools_pad_as_documented_when_the_stride_skips_cells(op):
    """So does XLA. TensorFlow's Eigen kernel pads by a negative amount here, and so shifts."""
    x = np.random.default_rng(0).normal(size=(1, 6, 9, 4, 2)).astype(np.float32)
    window = {"ksize": [1] * 5, "strides": [1, 3, 3, 4, 1], "padding": "SAME"}
    compiled = tf.function(lambda x: getattr(tf.raw_ops, op)(input=x, **window), jit_compile=True)
    check(Case(op, [x], window), [compiled(x).numpy()])


def test_detections_may_have_scores_under_minus_one():
    """TensorFlow ranks its empty slots, which have score -1, above such logits."""
    boxes = np.float32([[0, 0, 0.5, 0.5], [0, 0, 0.5, 0.5], [0.5, 0.5, 1, 1]]).reshape(1, 3, 1, 4)
    scores = np.float32([-3, -2, -4]).reshape(1, 3, 1)
    inputs = [boxes, scores, *np.int32([3, 2]), *np.float32([0.5, -np.inf])]
    expected = [boxes[:, 1:, 0], scores[:, 1:, 0], np.zeros((1, 2), np.float32), np.int32([2])]
    check(Case("CombinedNonMaxSuppression", inputs, {}), expected)


@pytest.mark.parametrize("count", [600, 2000])
def test_ties_rank_as_in_tensorflow_where_its_sort_turns_to_a_heap(count):
    """Scores that rise and then fall across the classes defeat a median of three."""
    ramp = np.arange(count // 2) // 2 / count
    scores = np.float32([*ramp, *ramp[::-1]]).reshape(1, 1, count)
    boxes = np.float32([0, 0, 1, 1]).reshape(1, 1, 1, 4)
    inputs = [boxes, scores, *np.int32([1, count]), *np.float32([0.5, -1])]
    case = Case("CombinedNonMaxSuppression", inputs, {})
    check(case, case.expected())
