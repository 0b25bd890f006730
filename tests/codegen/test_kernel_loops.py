"""A sweep meets each input in one lane of one loop. These cover the other ways through a kernel."""

import numpy as np
import pytest

from tflite_ops.codegen.emit_kernel import MAX_BLOCK
from tflite_ops.language.evaluate import NumPyBackend
from tflite_ops.language.primitives import (
    CLOSE_ESTIMATE_ERROR,
    RSQRT_ESTIMATE_ERROR,
    estimate_rsqrt,
    has_close_estimate,
)
from tools.accuracy.cases import case_of
from tools.accuracy.reference import reference

CORRECTLY_ROUNDED = {"sqrt": np.sqrt, "reciprocal": np.reciprocal}


def floats_between(low, high, step=1):
    return np.arange(*np.float32([low, high]).view(np.int32), step, np.int32).view(np.float32)


def assert_same_bits(got, expected):
    assert np.array_equal(got.view(np.int32), expected.view(np.int32))


@pytest.mark.parametrize("name", CORRECTLY_ROUNDED)
def test_the_vector_that_spares_the_divider_rounds_correctly(name, isa):
    """On every significand, and along all exponents, in each quarter of a block."""
    run = case_of(name).runner(isa)
    for x in (floats_between(1, 4), floats_between(0, np.inf, 251), -floats_between(1, 2, 7)):
        x = abs(x) if name == "sqrt" else x
        with np.errstate(all="ignore"):
            expected = CORRECTLY_ROUNDED[name](x)
        for shift in range(0, MAX_BLOCK, 8):
            assert_same_bits(run([x[shift:]]), expected[shift:])


@pytest.mark.parametrize("name", ["exp", "erfc", "gelu", "sigmoid", "rsqrt"])
@pytest.mark.parametrize("spacing", [3, 50, 700, 5000])
def test_rare_lanes_change_no_other_result(name, spacing, isa):
    """Each spacing switches between the hot and the general loop in another rhythm."""
    case = case_of(name)
    x = np.random.default_rng(0).uniform(*case.op.typical[0], 40_000).astype(np.float32)
    rare = np.float32([np.inf, -np.inf, -100, 100, -10, 7, 0])
    run, mixed = case.runner(isa), x.copy()
    mixed[spacing::spacing] = np.resize(rare, len(mixed[spacing::spacing]))
    is_kept = mixed == x
    got = run([mixed])
    assert_same_bits(got[is_kept], run([x])[is_kept])
    assert reference(case, [mixed]).errors(got).max() <= case.bound


@pytest.mark.parametrize("lean", [-1, 1])
@pytest.mark.parametrize("error", [RSQRT_ESTIMATE_ERROR, CLOSE_ESTIMATE_ERROR])
def test_rsqrt_holds_for_the_worst_estimate_that_a_cpu_may_give(lean, error):
    class WithWorstEstimate(NumPyBackend):
        def call(self, call, arguments):
            results = super().call(call, arguments)
            if call.function is estimate_rsqrt:
                return [results[0] * np.float32(1 + lean * error)]
            if call.function is has_close_estimate:
                return [results[0] | (error == CLOSE_ESTIMATE_ERROR)]
            return results

        def primitive(self, node, operands):
            if node.kind == "fma":
                return super().primitive(node, list(map(np.float64, operands))).astype(np.float32)
            return super().primitive(node, operands)

    case, x = case_of("rsqrt"), floats_between(1, 4, 3)
    (got,) = WithWorstEstimate().run(case.kernel.graph, [x])
    assert 1 < reference(case, [x]).errors(got).max() <= case.bound
