"""Broken row splits, indices and examples, on which TensorFlow cannot be the judge."""

from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf.message import DecodeError
from support import run

from tflite_ops.model_file import to_bytes
from tflite_ops.ops import registry
from tools.calls.call import Call, Refused
from tools.calls.drawing import draw_calls
from tools.calls.models import assert_results, model_of

OPS = [op for op in registry.native_ops().values() if op.source.startswith("sparse/")]
_PLACES = ("indices", "splits", "row_partition_tensors")


def broken(call):
    """With one index or row split that is out of range for any call."""
    for place, argument in enumerate(call.op.definition.inputs):
        value = call.inputs[place]
        tensors = value if isinstance(value, list) else [value]
        if not (argument.name.endswith(_PLACES) and tensors and tensors[-1].size):
            continue
        for far in (-1, np.iinfo(tensors[-1].dtype).max, np.iinfo(tensors[-1].dtype).min):
            changed = tensors[-1].copy()
            changed.flat[changed.size // 2] = far
            inputs = list(call.inputs)
            inputs[place] = [*tensors[:-1], changed] if isinstance(value, list) else changed
            yield replace(call, inputs=inputs)


@pytest.mark.parametrize(
    "op",
    [op for op in OPS if any(x.name.endswith(_PLACES) for x in op.definition.inputs)],
    ids=lambda op: op.custom_name,
)
def test_a_bad_index_or_split_is_an_error_that_names_the_op(op):
    cases = [(bad, results) for call, results in draw_calls(op).accepted for bad in broken(call)]
    assert len(cases) >= 12
    for case in cases[:12]:
        model, feeds = model_of([case])
        with pytest.raises(RuntimeError, match=f"{op.custom_name}: .*(index|split|row id)"):
            run(to_bytes(model), feeds)


def test_indices_of_more_than_64_bits_are_sorted_and_grouped():
    random = np.random.default_rng(0)
    shape = np.int64([2**40, 3, 2**62, 2**30])
    indices = np.unique(random.integers(0, 3, (200, 4)), axis=0) * (shape - 1) // 2 % shape
    x = [random.permutation(np.unique(indices, axis=0))]
    x += [np.arange(len(x[0]), dtype=np.int32), shape]
    order = np.lexsort(x[0].T[::-1])
    groups, places = np.unique(x[0][:, [0, 2, 3]], axis=0, return_inverse=True)
    sums = np.int32(np.bincount(places.ravel(), x[1]))
    cases = [
        (Call.of("SparseReorder", x), [x[0][order], x[1][order]]),
        (Call.of("SparseReduceSumSparse", [*x, np.int32(1)]), [groups, sums, shape[[0, 2, 3]]]),
    ]
    model, feeds = model_of(cases)
    assert_results(cases, run(to_bytes(model), feeds))


def mutated(example, random):
    data = bytearray(example)
    at, byte = random.integers(len(data)), random.choice([0, 1, 8, 10, 13, 18, 26, 127, 128, 255])
    kept, new = [(1, [byte]), (1, [data[at] ^ 1]), (0, [byte]), (1, [])][random.integers(4)]
    data[at : at + kept] = new
    return bytes(data)


def canonical(example):
    """As protobuf's own parser reads it, or None if that refuses it or finds unknown fields."""
    try:
        message = tf.train.Example.FromString(example)
    except DecodeError:
        return None
    whole = message.SerializeToString()
    message.DiscardUnknownFields()
    return whole if len(message.SerializeToString()) == len(whole) else None


def in_tensorflow(call, example):
    """None if it is refused."""
    if example is None:
        return None
    try:
        return replace(call, inputs=[np.array([example], object), *call.inputs[1:]]).expected()
    except Refused:
        return None


def test_damaged_examples_are_read_as_in_tensorflow_or_refused():
    """TensorFlow's parser takes some bytes that protobuf's refuses, and the other way round."""
    random, counts = np.random.default_rng(0), {"read": 0, "refused": 0}
    for call, results in draw_calls(registry.find("ParseExample")).accepted[:12]:
        model, feeds = model_of([(call, results)])
        content = to_bytes(model)
        for example in (mutated(each, random) for each in call.inputs[0] for _ in range(30)):
            expected = in_tensorflow(call, example)
            try:
                got = run(content, [np.array([example], object), *feeds[1:]])
            except RuntimeError as error:
                assert "ParseExample: " in str(error)
                assert not (expected and canonical(example)), (example, error)
                counts["refused"] += 1
                continue
            expected = expected or in_tensorflow(call, canonical(example))
            assert expected, example
            assert_results([(call, expected)], got)
            counts["read"] += 1
    assert min(counts.values()) > 50, counts
