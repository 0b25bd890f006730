"""Each composite against TensorFlow, on the calls that its record draws.

DRAWS=300 SEED=1 in the environment makes a longer run.
"""

import os
from dataclasses import replace
from functools import cache

import pytest
import tensorflow as tf
from support import RUNTIMES, run

from tflite_ops import converter, model_file
from tflite_ops.inspection import inspect
from tflite_ops.ops import registry
from tflite_ops.ops.composite import all_composites
from tools.calls.drawing import draw_calls, spoil_calls
from tools.calls.models import assert_results, composite_model_of

DRAWS, SEED = int(os.environ.get("DRAWS", 20)), int(os.environ.get("SEED", 0))
OPS = list(all_composites().values())
each_op = pytest.mark.parametrize("op", OPS, ids=lambda op: f"{op.family}-{op.custom_name}")


def converted(cases, dynamic_axes):
    model, feeds = composite_model_of(cases, dynamic_axes)
    return converter.convert(model_file.to_bytes(model), check=False), feeds


def takes(case, dynamic_axes):
    """Whether `inspect` says that `convert` will write the op out."""
    model, _ = composite_model_of([case], dynamic_axes)
    refused = [op for op in inspect(model).unrunnable if op.name == case[0].op.custom_name]
    return all("run `tflite-ops convert`" in op.advice for op in refused)


@each_op
@pytest.mark.parametrize("dynamic_axes", [0, 1, 99], ids=["fixed", "batch", "dynamic"])
def test_results_agree(op, dynamic_axes):
    """A composite may need some sizes fixed, but not so many that a dynamic batch is rare."""
    drawn = draw_calls(op, DRAWS, SEED).accepted
    cases = [case for case in drawn if not dynamic_axes or takes(case, dynamic_axes)]
    print(f"{len(drawn) - len(cases)} of {len(drawn)} calls need fixed sizes")
    assert dynamic_axes > 1 or len(cases) >= len(drawn) / 2
    if not cases:
        pytest.skip("it needs some sizes fixed")
    content, feeds = converted(cases, dynamic_axes)
    for runtime in RUNTIMES:
        assert_results(cases, run(content, feeds, runtime))


def outcome(case, dynamic_axes):
    """Our results, or the error."""
    try:
        return run(*converted([case], dynamic_axes))
    except (RuntimeError, ValueError) as error:
        return str(error)


@each_op
def test_refusals_agree(op):
    drawn, spoiled = draw_calls(op, DRAWS, SEED), spoil_calls(op, DRAWS * 4 // 5, SEED)
    faults = []
    for number, (call, message) in enumerate([*drawn.refused, *spoiled.refused]):
        dynamic_axes = 99 * (number % 2)
        if not isinstance(outcome((call, call.blank_results()), dynamic_axes), str):
            sizes = "dynamic" if dynamic_axes else "fixed"
            faults.append(f"with {sizes} sizes we accept {call}, where TensorFlow says: {message}")
    for call, results in spoiled.accepted:
        ours = outcome((call, results), 0)
        if not isinstance(ours, str):
            assert_results([(call, results)], ours)
        elif takes((call, results), 0) and not call.is_refused_in_a_graph():
            faults.append(f"TensorFlow accepts {call}, where we say: {ours}")
    assert not faults, "\n".join(faults)

    different = [*drawn.different, *spoiled.different]
    for call, reason in different:
        print(f"not compared, as {reason}: {call}")
    assert len(different) <= (len(drawn.accepted) + len(spoiled.accepted)) / 2


@cache
def usual_case(op):
    """A small one, in the commonest types that the op has."""

    def oddness(case):
        call, results = case
        odd = sum(name not in ("float32", "int32") for name in call.all_types.values())
        # On tflite-runtime 2.14, a model's inputs and outputs cannot have this type.
        odd += 10 * ("bfloat16" in call.all_types.values())
        return not all(y.size for y in results), odd, sum(x.size for x in call.operands)

    return min(draw_calls(op, DRAWS, SEED).accepted, key=oddness)


def test_each_is_written_out_from_a_tensorflow_model():
    cases = list(map(usual_case, OPS))
    data = {
        f"x{number}_{place}": x
        for number, (call, _) in enumerate(cases)
        for place, x in enumerate(call.data)
    }

    def function(**fed):
        tensors = {id(x): fed[name] for name, x in data.items()}
        results = []
        for call, _ in cases:
            inputs = tf.nest.map_structure(lambda x: tensors.get(id(x), x), call.inputs)
            results += tf.nest.flatten(replace(call, inputs=inputs).in_tensorflow()())
        return {f"y{k:04}": y for k, y in enumerate(results)}

    specs = {name: tf.TensorSpec(x.shape, x.dtype) for name, x in data.items()}
    source = tf.function(function, autograph=False).get_concrete_function(**specs)
    results = run(converter.convert(source, check=False), data)
    assert_results(cases, [results[name] for name in sorted(results)])


@pytest.mark.parametrize("prefix", ["", "Flex"])
def test_an_unconverted_file_is_told_to_convert(prefix, capfd):
    for op in OPS:
        if registry.find(op.custom_name):
            continue
        model, feeds = composite_model_of([usual_case(op)], 0)
        (node,) = [each for each in model.operators() if each.name == op.custom_name]
        node.name = prefix + op.custom_name
        (verdict,) = inspect(model).unrunnable
        assert "run `tflite-ops convert`" in verdict.advice
        with pytest.raises(RuntimeError) as error:
            run(model_file.to_bytes(model), feeds)
        said = str(error.value) + capfd.readouterr().err
        assert f"'{node.name}' needs converting: run `tflite-ops convert" in said
