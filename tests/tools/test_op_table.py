"""The committed measurements, and the table made from them, describe today's kernels."""

from pathlib import Path

import pytest

from tflite_ops.ops import registry
from tools.accuracy import records, table
from tools.accuracy.cases import cases
from tools.accuracy.prove import is_recorded, is_settled
from tools.accuracy.reference import reference

SWEPT = ("core", "erf", "activation")
RECORDED = [c for op in registry.elementwise_ops().values() for c in cases(op) if is_recorded(c)]


def distinct_isas(case):
    return ["avx2", "baseline", *["avx512"] * bool(case.kernel.on("avx512").own_body)]


def test_every_kernel_has_a_pass_on_record():
    stale = [
        case.name
        for case in RECORDED
        if not is_settled(case, distinct_isas(case), by_sweep=case.op.group in SWEPT)
    ]
    assert not stale, "run `make accuracy`"


def test_worst_inputs_still_give_the_recorded_error(isa):
    """A record's digest covers the definition. This covers the emitter and the compiler."""
    for case in (each for each in RECORDED if each.kernel.has_portable_bits):
        record = records.read(case)
        # One definition gives the same bits on every ISA that has a fused multiply-add.
        twin = isa if isa in distinct_isas(case) else "baseline" if isa == "armv7" else "avx2"
        index = list(record.errors).index(twin)
        inputs = [each[index : index + 1] for each in record.inputs(case)]
        error = reference(case, inputs).errors(case.runner(isa)(inputs))[0]
        assert error == pytest.approx(record.errors[twin], abs=0.01), case.name


def test_table_is_current():
    page = Path(__file__).parents[2] / "docs/ops.md"
    assert page.read_text(encoding="utf-8") == table.render(), "run `make accuracy`"
