"""From 32 MB up, x86 kernels store past the cache, with instructions that need alignment."""

import numpy as np
import pytest
from native.graphs import model
from support import Runner

from tflite_ops import math
from tflite_ops.bench.array_peers import aligned_empty
from tflite_ops.model_file import Tensor

BYTES = 32 << 20
# It is odd, so each value meets every lane.
PERIOD = 10_007


def one_period(dtype):
    x = np.random.default_rng(0).uniform(0.1, 3, PERIOD).astype(dtype)
    x[[700, 5000, 5001]] = 1e30, -100, 0
    return x


@pytest.mark.parametrize("offset", [0, 1, 4], ids=["aligned", "by one", "by four"])
@pytest.mark.parametrize(
    ("name", "dtype"), [("abs", "f4"), ("sqrt", "f4"), ("erfc", "f4"), ("exp", "f8")]
)
def test_an_output_at_any_alignment(name, dtype, offset):
    function, period = getattr(math, name), one_period(dtype)
    count = BYTES // period.itemsize + 13
    x, expected = np.resize(period, count), np.resize(function(period), count)
    memory = aligned_empty((offset + count + 1,), dtype)
    memory[:] = 7
    out = memory[offset:-1]
    np.testing.assert_array_equal(function(x, out=out), expected)
    assert (memory[:offset] == 7).all() and memory[-1] == 7
    out[:] = x
    np.testing.assert_array_equal(function(out, out=out), expected)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("other_shape", [(1, 1), (1, PERIOD), (839, 1)])
def test_a_broadcast_operand(other_shape, threads, isa):
    x = np.resize(one_period("f4"), (839, PERIOD))
    y = np.resize(one_period("f4")[:600], other_shape)
    assert x.nbytes > BYTES
    inputs = [Tensor("x", "float32", x.shape), Tensor("y", "float32", y.shape)]
    content = model(inputs, lambda add, a, b: [add("Xdivy", a, b)])
    with Runner(content, isa=isa, num_threads=threads) as runner:
        np.testing.assert_array_equal(runner([x, y])[0], x / y)
