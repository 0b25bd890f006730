"""`inspect` accepts exactly the nodes that the library's native kernels accept."""

import numpy as np
import pytest
import tensorflow as tf
from support import RUNTIMES, run

import tflite_ops
from tflite_ops import converter, model_file
from tflite_ops.inspection import inspect, is_taken_over, kernels_for
from tflite_ops.model_file import Model, Quantization, Subgraph, Tensor, operator, schema
from tflite_ops.ops import registry
from tflite_ops.ops.record import MOST_RANK
from tflite_ops.runtime.runtimes import interpreter_module
from tools.calls.call import ListOf, VariableOf, type_name
from tools.calls.drawing import draw_calls
from tools.calls.models import options_of

TYPES = ("bfloat16", "float32", "complex64", "bool", "int16", "int32", "int64", "uint16", "string")
FROM_THE_RECORD = (
    "input(s)",
    "output(s)",
    "attribute '",
    "must be at",
    "must be '",
    "must have rank",
)
WRONG_VALUES = (-1, 1.5, "other", [1], ["a"])


def sample(op):
    """The tensors and attributes of a call with few operands."""
    cases = draw_calls(op, 30, 0).accepted
    return parts_of(op, *min(cases, key=lambda case: len(case[0].operands) + len(case[1])))


def parts_of(op, call, results):
    def tensor(x):
        if isinstance(x, ListOf):
            return Tensor("x", "resource" if isinstance(x, VariableOf) else "int64", ())
        return Tensor("x", type_name(x), x.shape)

    outputs = [*map(tensor, results)] if op.definition.outputs else []
    return [*map(tensor, call.operands)], outputs, options_of(call)


def variations(op):
    """Each with whether only the record can refuse it."""
    inputs, outputs, attributes = sample(op)
    operands = [*inputs, *outputs]
    is_data = [x.dtype == operands[0].dtype for x in operands]

    def changed(places, **changes):
        new = [x.like("x", **changes) if k in places else x for k, x in enumerate(operands)]
        return new[: len(inputs)], new[len(inputs) :], attributes

    data = [k for k, each in enumerate(is_data) if each]
    yield changed(()), True
    for places in (data, *([k] for k in range(len(operands)))):
        for dtype in TYPES[:: 1 if places is data else 2]:
            yield changed(places, dtype=dtype), True
    for places in (data, data[:1]):
        yield changed(places, dtype="int8", quantization=Quantization((0.5,), (0,))), True
    for k in range(len(inputs)):
        for shape in ((), (1, 1), (1,) * 6):
            yield changed([k], shape=shape), False
    yield (inputs[:-1], outputs, attributes), False
    yield (inputs, [*outputs, operands[-1].like("y")], attributes), False
    yield (inputs, outputs, attributes | {"unheard_of": 1}), True
    yield (inputs, outputs, attributes | {"_note": [[[1]]]}), True
    for name in op.attributes:
        yield (inputs, outputs, {k: v for k, v in attributes.items() if k != name}), False
        for value in WRONG_VALUES:
            yield (inputs, outputs, attributes | {name: value}), False


def error_in_prepare(model, first_shape=None):
    resolver = interpreter_module("litert").OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    try:
        interpreter = tflite_ops.Interpreter(
            model_content=model_file.to_bytes(model),
            runtime="litert",
            experimental_op_resolver_type=resolver,
        )
        if first_shape:
            interpreter.resize_tensor_input(
                interpreter.get_input_details()[0]["index"], first_shape
            )
        interpreter.allocate_tensors()
    except RuntimeError as error:
        return str(error)
    return None


@pytest.mark.parametrize(
    "op",
    [op for op in registry.native_ops().values() if not op.uses_files],
    ids=lambda op: op.custom_name,
)
def test_inspection_agrees_with_the_library(op):
    """Where a size or a value may be what the kernel refuses, inspect cannot always tell."""
    disagreements, verdicts = [], set()
    for (inputs, outputs, attributes), is_exact in variations(op):
        node = operator(op.custom_name, inputs, outputs, attributes)
        model = Model([Subgraph(inputs, outputs, [node])])
        refusals = [each.advice for each in inspect(model).unrunnable]
        error = error_in_prepare(model)
        verdicts.add(error is None)
        is_the_records = is_exact or any(words in (error or "") for words in FROM_THE_RECORD)
        if bool(refusals) != bool(error) and (refusals or is_the_records):
            disagreements.append((inputs, outputs, attributes, refusals, error))
    assert disagreements == []
    assert verdicts == {False, True}


def nodes_of_builtin(op):
    sampled = sample(op)
    operands = [each[:2] for each, _ in variations(op) if each[2] == sampled[2]]
    operands += [parts_of(op, *case)[:2] for case in draw_calls(op, 30, 0).accepted]
    for k, x in enumerate(sampled[0]):
        operands.append(
            ([*sampled[0][:k], x.like("x", shape=None), *sampled[0][k + 1 :]], sampled[1])
        )
    options = [None]
    if op.builtin == "STRIDED_SLICE":
        options.append(schema.StridedSliceOptionsT())
        options[-1].ellipsisMask = 1
    return [operator(op.builtin, *ends, each) for ends in operands if ends[0] for each in options]


@pytest.mark.parametrize(
    "op", [op for op in registry.native_ops().values() if op.builtin], ids=lambda op: op.builtin
)
def test_the_builtins_that_are_taken_over_are_known(op):
    """Only our kernel refuses an input with too many axes in the name of TensorFlow's op."""
    verdicts = set()
    for node in nodes_of_builtin(op):
        model = Model([Subgraph(node.inputs, node.outputs, [node])])
        is_ours = f"{op.custom_name}: " in (error_in_prepare(model, [1] * (MOST_RANK + 1)) or "")
        assert is_taken_over(node) == is_ours, node
        assert (op in kernels_for([model])) == is_ours, node
        verdicts.add(is_ours)
    assert verdicts == {False, True}


def test_unusual_operands_that_convert_also_run():
    def function(wide, rows, halves):
        return {
            "gather": tf.gather(wide, rows),
            "argmax": tf.argmax(wide, output_type=tf.int16),
            "product": tf.raw_ops.BatchMatMulV3(x=halves, y=halves, Tout=tf.float32),
        }

    inputs = {
        "wide": np.float64([1, 7, 3]),
        "rows": np.int16([2, 0]),
        "halves": np.full([1, 2, 2], 300, np.float16),
    }
    specs = [tf.TensorSpec(x.shape, x.dtype, name) for name, x in inputs.items()]
    content = converter.convert(tf.function(function, specs, autograph=False), check=False)
    for runtime in RUNTIMES:
        got = {name: y.tolist() for name, y in run(content, inputs, runtime).items()}
        assert got == {"gather": [3, 1], "argmax": 1, "product": [[[180_000] * 2] * 2]}


def test_a_wrong_number_of_operands_is_refused():
    inputs, outputs, _ = sample(registry.find("Roll"))
    model = Model([Subgraph(inputs, outputs, [operator("Roll", inputs[:2], outputs)])])
    assert inspect(model).unrunnable[0].advice == "tflite-ops has Roll, but not with 2 inputs"
