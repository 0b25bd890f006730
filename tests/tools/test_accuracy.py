"""Every op, type and ISA against its bound, on a seeded sample and the worst inputs on record."""

import numpy as np
import pytest

from tflite_ops.codegen.emit_kernel import MAX_BLOCK
from tflite_ops.language.dtypes import float32
from tflite_ops.ops import registry
from tflite_ops.runtime.library import load
from tools.accuracy import records
from tools.accuracy.cases import cases, is_in_reach
from tools.accuracy.check import measure, sample, worst_of
from tools.accuracy.measure import SameAs
from tools.accuracy.reference import from_float64, from_mpmath, is_compared_exactly
from tools.accuracy.samples import joined, random_inputs, special_inputs

each_op = pytest.mark.parametrize("op", registry.elementwise_ops().values(), ids=lambda op: op.name)


def runners(case):
    return {isa: case.runner(isa) for isa in load().isas}


@each_op
def test_within_bound(op):
    failures = []
    for case in cases(op):
        inputs = sample(case, runners(case), 10_000, seed=1)
        if record := records.read(case):
            inputs = joined(inputs, record.inputs(case))
        failures += [
            f"{case.name} on {isa}: {worst}"
            for isa, (worst,) in measure(case, runners(case), inputs).items()
            if not worst.error <= case.bound
        ]
    assert not failures, "\n".join(failures)


@each_op
def test_result_does_not_depend_on_neighbours(op):
    """Cold paths and loops run on whole vectors, whenever any one lane needs them."""
    for case in cases(op):
        if case.signature != case.kernel.signature:
            continue
        inputs = joined(special_inputs(case), random_inputs(case, 500))
        chosen = np.random.default_rng(0).permutation(len(inputs[0]))[:600]
        mixed = [each[chosen] for each in inputs]
        for isa, run in runners(case).items():
            alone = run([each.repeat(MAX_BLOCK) for each in mixed])[::MAX_BLOCK]
            (worst,) = worst_of(mixed, SameAs(alone), run(mixed))
            assert worst.error == 0, f"{case.name} on {isa}: {worst}"


@each_op
def test_float64_reference_agrees_with_mpmath(op):
    """It stands in for the exact value wherever float32, the halves and complex64 are judged."""
    for case in cases(op):
        if case.signature.dtype.part is not float32 or is_compared_exactly(case):
            continue
        inputs = random_inputs(case, 60)
        if record := records.read(case):
            inputs = joined(inputs, record.inputs(case))
        inputs = [each[is_in_reach(case, inputs)] for each in inputs]
        rough, exact = from_float64(case, inputs), from_mpmath(case, inputs)
        judged = np.isfinite(rough.high).all(axis=0) & np.isfinite(exact.rounded)
        with np.errstate(all="ignore"):
            gaps = abs(np.ldexp(rough.high, rough.exponent - exact.exponent) - exact.high)
        gaps = np.where(judged, gaps.max(axis=0), 0)
        assert judged.any()
        assert gaps.max() < 0.05, (case.name, [each[gaps.argmax()] for each in inputs])
