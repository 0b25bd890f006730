"""`inspect` accepts exactly the operands that the library's hand-written kernels accept."""

import numpy as np
import pytest
import tensorflow as tf
from support import RUNTIMES, run
from support.structural_cases import FAMILIES, accepted, model_of

from tflite_ops import converter, model_file
from tflite_ops.arrays.promotion import numpy_dtype
from tflite_ops.inspection import inspect
from tflite_ops.inspection.operands import FORMS
from tflite_ops.model_file import Model, Quantization, Subgraph, Tensor, constant, operator
from tflite_ops.ops import registry
from tflite_ops.ops.native import NativeOp

NODE_OPS = [op.custom_name for op in registry.all_ops().values() if isinstance(op, NativeOp)]
TYPES = (
    *("float16", "bfloat16", "float32", "float64", "complex64", "bool"),
    *("int8", "int16", "int32", "int64", "uint16"),
)
ROWS, ROW, ONE, PAIR = np.ones((2, 2), "f"), np.ones(2, "f"), np.int32(1), np.int32([0, 1])
SHAPE, LIST = np.int32([2]), "list"
# Inputs and outputs. A list is one of two rows.
BY_HAND = {
    "FullyConnected": ([ROWS, ROWS, ROW], [ROWS]),
    "EmptyTensorList": ([SHAPE, ONE], [LIST]),
    "TensorListReserve": ([SHAPE, ONE], [LIST]),
    "TensorListFromTensor": ([ROWS, SHAPE], [LIST]),
    "TensorListScatterV2": ([ROWS, PAIR, SHAPE, ONE + 1], [LIST]),
    "TensorListSplit": ([ROWS, np.int32([1, 2]), np.int64([1, 1])], [LIST]),
    "TensorListSetItem": ([LIST, ONE, ROW], [LIST]),
    "TensorListScatterIntoExistingList": ([LIST, ROWS, PAIR], [LIST]),
    "TensorListPushBack": ([LIST, ROW], [LIST]),
    "TensorListPopBack": ([LIST, SHAPE], [LIST, ROW]),
    "TensorListResize": ([LIST, ONE], [LIST]),
    "TensorListGetItem": ([LIST, ONE, SHAPE], [ROW]),
    "TensorListStack": ([LIST, SHAPE], [ROWS]),
    "TensorListGather": ([LIST, PAIR, SHAPE], [ROWS]),
    "TensorListConcatV2": ([LIST, SHAPE, np.int64([2, 2])], [ROW, np.int64([2, 2])]),
    "TensorListLength": ([LIST], [ONE]),
    "TensorListElementShape": ([LIST], [SHAPE]),
}


def sample(name):
    """The op's attributes, inputs and outputs, in a small call whose indices fit every type."""
    if name in BY_HAND:
        return {}, *BY_HAND[name]
    found = [
        (case.attributes, case.arrays, results)
        for family in FAMILIES
        for case, results in accepted(family)
        if registry.find(case.op).custom_name == name
        and any(x.dtype.kind in "fc" for x in case.arrays)
        and all(x.size for x in (*case.arrays, *results))
        and all(np.abs(x).max() < 2**15 for x in case.arrays if x.dtype.kind == "i")
    ]
    return min(found, key=lambda each: sum(x.size for x in each[1]))


def model_with(name, attributes, inputs, outputs, changes):
    """`changes` has a type and a quantization for some operands, by position."""
    graph, operands = Subgraph(), []
    for position, value in enumerate([*inputs, *outputs]):
        is_input = position < len(inputs)
        if value is LIST:
            operands.append(Tensor("list", "int64", ()))
            continue
        dtype, steps = changes.get(position, (value.dtype.name, None))
        if is_input:
            operands.append(constant(np.real(value).astype(numpy_dtype(dtype))))
        else:
            operands.append(Tensor("y", dtype, (-1,) * value.ndim))
        operands[-1].quantization = steps
    if name in ("TensorListGetItem", "TensorListPopBack"):
        # They read their element_shape only for an element that was never set.
        unset = [constant(-ONE), constant(2 * ONE)]
        graph.operators.append(operator("TensorListReserve", unset, operands[:1]))
    elif inputs[0] is LIST:
        rows = [changes.get(k, ("float32",))[0] for k in data_positions(inputs, outputs)]
        filled = [constant(ROWS, *rows[:1]), constant(SHAPE)]
        graph.operators.append(operator("TensorListFromTensor", filled, operands[:1]))
    node = operator(name, operands[: len(inputs)], operands[len(inputs) :], attributes)
    graph.operators.append(node)
    # Python cannot read every type.
    graph.outputs = [graph.add("RANK", y, dtype="int32", shape=()) for y in node.outputs]
    return Model([graph])


def data_positions(inputs, outputs):
    values = list(enumerate([*inputs, *outputs]))
    return [k for k, x in values if x is not LIST and x.dtype.kind in "fc"]


def variations(inputs, outputs):
    data = data_positions(inputs, outputs)
    values = [*inputs, *outputs]
    singles = [k for k, x in enumerate(values) if x is not LIST and k in (*range(7), len(inputs))]
    for dtype in TYPES:
        yield dict.fromkeys(data, (dtype, None))
        for position in singles:
            yield {position: (dtype, None)}
    plain, shifted = Quantization((0.5,), (0,)), Quantization((0.5,), (1,))
    for dtype in ("int8", "float32"):
        alike = dict.fromkeys(data, (dtype, plain))
        yield alike
        for position in data[:1] + data[-1:]:
            yield alike | {position: (dtype, shifted)}
            yield alike | {position: (dtype, None)}


def test_every_op_has_a_form():
    assert sorted(FORMS) == sorted(NODE_OPS)


@pytest.mark.parametrize("name", NODE_OPS)
def test_inspection_agrees_with_the_library(name):
    attributes, inputs, outputs = sample(name)
    disagreements, verdicts = [], set()
    for changes in variations(inputs, outputs):
        model = model_with(name, attributes, inputs, outputs, changes)
        refusals = [each.advice for each in inspect(model).unrunnable]
        try:
            run(model_file.to_bytes(model), [])
            error = None
        except RuntimeError as caught:
            error = str(caught)
        verdicts.add(error is None)
        if bool(refusals) != bool(error):
            disagreements.append((changes, refusals, error))
    assert disagreements == []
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
    model, _ = model_of(accepted("rolls")[:1])
    model.subgraphs[0].operators[0].inputs.pop()
    assert inspect(model).unrunnable[0].advice == "tflite-ops has Roll, but not with 2 inputs"
