"""Each native op against TensorFlow, on the calls that its record draws.

DRAWS=300 SEED=1 in the environment makes a longer run.
"""

import os
from functools import cache

import pytest
from support import run

from tflite_ops.build.sources import native_folder
from tflite_ops.inspection import inspect
from tflite_ops.model_file import to_bytes
from tflite_ops.ops import registry
from tflite_ops.runtime.library import load
from tools.calls.drawing import draw_calls, spoil_calls, timed_calls
from tools.calls.models import assert_results, model_of

DRAWS, SEED = int(os.environ.get("DRAWS", 30)), int(os.environ.get("SEED", 0))
OPS = [op for op in registry.native_ops().values() if not op.uses_files]


def each_of(ops):
    return pytest.mark.parametrize("op", ops, ids=lambda op: f"{op.family}-{op.custom_name}")


@cache
def accepted_model(op, has_bfloat16):
    cases = draw_calls(op, DRAWS, SEED).accepted
    cases = [each for each in cases if has_bfloat16 or "bfloat16" not in each[0].types.values()]
    model, feeds = model_of(cases)
    assert inspect(model).unrunnable == []
    return cases, to_bytes(model), feeds


@each_of(OPS)
def test_results_agree(op, runtime):
    # tflite-runtime 2.14 loads no file with a bfloat16 tensor.
    cases, content, feeds = accepted_model(op, runtime in ("litert", "tensorflow"))
    assert_results(cases, run(content, feeds, runtime))


@each_of([op for op in OPS if op.per_isa])
def test_results_agree_on_lesser_isas(op):
    cases, content, feeds = accepted_model(op, True)
    for isa in load().isas[1:]:
        assert_results(cases, run(content, feeds, isa=isa))


def uses_threads(op):
    if op.custom_name == "StatelessParameterizedTruncatedNormal":  # Unlike the rest of its source.
        return False
    return "ParallelFor" in (native_folder() / "kernels" / op.source).read_text()


@each_of([op for op in OPS if op.timed and uses_threads(op)])
def test_results_agree_on_several_threads(op):
    cases = [(call, call.expected()) for call in timed_calls(op, 1_000_000)]
    model, feeds = model_of(cases)
    assert_results(cases, run(to_bytes(model), feeds, num_threads=3))


def outcome(number, call, results):
    """Our results, or the error. Every other call has constant indices."""
    model, feeds = model_of([(call, results)], lambda _, x: number % 2 and x.dtype.kind == "i")
    try:
        return run(to_bytes(model), feeds)
    except (RuntimeError, ValueError) as error:
        return str(error)


@each_of(OPS)
def test_refusals_agree(op):
    drawn, spoiled = draw_calls(op, DRAWS, SEED), spoil_calls(op, DRAWS * 4 // 5, SEED)
    faults = []
    for number, (call, message) in enumerate([*drawn.refused, *spoiled.refused]):
        ours = outcome(number, call, call.blank_results())
        if not isinstance(ours, str):
            faults.append(f"we accept {call}, where TensorFlow says: {message}")
        elif op.custom_name not in ours and "TensorList" not in ours:
            faults.append(f"the error for {call} does not name the op: {ours}")
    for number, (call, results) in enumerate(spoiled.accepted):
        ours = outcome(number, call, results)
        if not isinstance(ours, str):
            assert_results([(call, results)], ours)
        elif not call.is_refused_in_a_graph():
            faults.append(f"TensorFlow accepts {call}, where we say: {ours}")
    assert not faults, "\n".join(faults)

    different = [*drawn.different, *spoiled.different]
    for call, reason in different:
        print(f"not compared, as {reason}: {call}")
    assert len(different) <= (len(drawn.accepted) + len(spoiled.accepted)) / 2
