"""A bad attribute, index or size is an error that names it."""

import re

import numpy as np
import pytest
from support import Runner, run

from tflite_ops.model_file import Model, Subgraph, Tensor, constant, to_bytes
from tools.calls.call import Call
from tools.calls.models import model_of

i32, i64, f32 = np.int32, np.int64, np.float32
X = np.zeros((2, 3))
IMAGE, VOLUME = np.zeros((2, 4, 4, 3), f32), np.zeros((1, 4, 4, 4, 2), f32)
BOX = f32([[0, 0, 1, 1]])
HUGE = 2**31 - 1
PATCHES = {"ksizes": [1, 2, 2, 1], "strides": [1] * 4, "rates": [1] * 4, "padding": "SAME"}
POOL = {"ksize": [1, 2, 2, 2, 1], "strides": [1] * 5, "padding": "VALID"}
DETECTOR = [np.zeros((1, 5, 1, 4), f32), np.zeros((1, 5, 3), f32), *i32([2, 2]), *f32([0.5, 0])]
DETECTIONS = [f32(0), f32(0), f32(0), i32(0)]


def detector(position, value):
    return [*DETECTOR[:position], value, *DETECTOR[position + 1 :]]


# The op, its inputs, its attributes, and the message. Then its outputs, if unlike input 0.
BAD_CALLS = [
    ("StridedSlice", [X, *i32([[0], [1], [0]])], {}, "strides[0] is 0"),
    ("StridedSlice", [X, *i32([[2], [3], [1]])], {"shrink_axis_mask": 1}, "index 2 is outside"),
    ("StridedSlice", [X, *np.ones((3, 3), i32)], {}, "3 indices are too many for shape [2, 3]"),
    ("StridedSlice", [X, *np.ones((3, 2), i32)], {"ellipsis_mask": 3}, "ellipsis_mask"),
    ("StridedSlice", [X, *np.ones((3, 64), i32)], {"new_axis_mask": -1}, "past the limit"),
    ("Slice", [X, i32([0, 2]), i32([1, 2])], {}, "size 2 is outside [0, 2)"),
    ("Slice", [X, i64([-1, 0]), i64([1, 1])], {}, "begin -1 is outside"),
    ("Transpose", [X, i32([1, 1])], {}, "axis 1 is listed twice"),
    ("Transpose", [X, i32([0])], {}, "perm has 1 values, and must have 2"),
    ("ReverseV2", [X, i64([2**32])], {}, "axis 4294967296 is out of range for rank 2"),
    ("BroadcastTo", [X, i32([2, 4])], {}, "does not broadcast"),
    ("BroadcastTo", [X, i32([HUGE, HUGE, 2, 3])], {}, "too large for memory"),
    ("Tile", [X, i32([HUGE, 1])], {}, "a dimension of the output is 4294967294"),
    ("Fill", [i32([2, -1]), f32(1)], {}, "a dimension of the output is -1", [f32(0)]),
    ("Pad", [X, i32([[0, -1], [0, 0]])], {}, "a padding is -1"),
    ("Pack", [[X, X.T]], {}, "shapes [2, 3] and [3, 2] cannot be joined"),
    ("Pack", [[X, X]], {"N": 3}, "3"),
    ("Pack", [[X, f32(X)]], {}, "values has type float32, and must be float64"),
    ("ConcatV2", [[X, X[0]], i32(0)], {}, "cannot be joined"),
    ("Unpack", [X], {}, "does not have 1 pieces"),
    ("Split", [i32(1), X], {}, "do not add up", [X, X]),
    ("SplitV", [X, i32([-1, -1]), i32(1)], {}, "the size of a piece -1", [X, X]),
    ("GatherV2", [X, i32([0, -1]), i32(1)], {}, "index -1 is outside [0, 3)"),
    ("GatherV2", [X, i32([[0]]), i32(1)], {"batch_dims": 1}, "batch dimensions"),
    ("GatherNd", [X, i64([[1, 3]])], {}, "index 3 is outside [0, 3)"),
    ("Roll", [X, i32([1, 1]), i32([0])], {}, "axis has 1 values, and must have 2"),
    ("Roll", [X, i32(1), i32(-3)], {}, "axis -3 is out of range"),
    ("Sum", [X, i32(2)], {}, "axis 2 is out of range"),
    ("Sum", [X, i32(0)], {"keepdims": True}, "unknown attribute 'keepdims'"),
    ("Sum", [X, i32(0)], {}, "output has type float32, and must be float64", [f32(0)]),
    (
        "Max",
        [X * 1j, i32(0)],
        {},
        "complex128, and must be float32, int32, uint8, int64, int16, int8, float16",
    ),
    ("ArgMax", [X[:0], i32(0)], {}, "is empty", [i64(0)]),
    ("Cumprod", [X, f32(0)], {}, "axis has type float32"),
    ("MatMul", [X, X], {}, "shapes [2, 3] and [2, 3] cannot be multiplied"),
    ("BatchMatMulV2", [np.ones((2, 1, 1)), np.ones((3, 1, 1))], {}, "cannot be multiplied"),
    ("BiasAdd", [X, X[:, 0]], {}, "a bias of shape [2]"),
    ("AddN", [[X, X.T]], {}, "differ"),
    ("ExtractImagePatches", [IMAGE], PATCHES | {"rates": [1, 0, 1, 1]}, "rates is 0"),
    ("ExtractImagePatches", [IMAGE], PATCHES | {"ksizes": [1, HUGE, HUGE, 1]}, "area of a patch"),
    ("ExtractImagePatches", [IMAGE], PATCHES | {"padding": "EXPLICIT"}, "padding is 'EXPLICIT'"),
    ("ExtractImagePatches", [IMAGE[0]], PATCHES, "must have rank 4"),
    ("MaxPool3D", [VOLUME], POOL | {"ksize": [1, 2, 2, 2, 2]}, "ksize must be 1 for the batch"),
    ("MaxPool3D", [VOLUME], POOL | {"ksize": [1, 9, 2, 2, 1]}, "a window of 9 does not fit"),
    ("AvgPool3D", [VOLUME], POOL | {"strides": [1, 1]}, "the length of strides is 2"),
    ("AvgPool3D", [VOLUME], {}, "ksize"),
    ("CropAndResize", [IMAGE, BOX, i32([2]), i32([2, 2])], {}, "box_ind 2 is outside [0, 2)"),
    ("CropAndResize", [IMAGE, BOX * np.nan, i32([0]), i32([2, 2])], {}, "box 0 is not finite"),
    ("CropAndResize", [IMAGE, BOX, i32([0]), i32([0, 2])], {}, "crop_size is 0"),
    ("CropAndResize", [IMAGE, BOX, i32([0]), i32([HUGE, HUGE])], {}, "would give more than"),
    ("CropAndResize", [IMAGE, BOX, i32([0]), i32([2, 2])], {"method": "area"}, "method is 'area'"),
    (
        "CombinedNonMaxSuppression",
        detector(0, np.zeros((1, 5, 2, 4), f32)),
        {},
        "boxes has shape",
        DETECTIONS,
    ),
    ("CombinedNonMaxSuppression", detector(3, i32(0)), {}, "max_total_size is 0", DETECTIONS),
    ("CombinedNonMaxSuppression", detector(4, f32(1.5)), {}, "iou_threshold is 1.5", DETECTIONS),
    ("TensorListLength", [i64(65536)], {}, "not a list that this model made", [i32(0)]),
    ("TensorListReserve", [i32(-1), i32(-2)], {}, "num_elements is -2", [i64(0)]),
]


@pytest.mark.parametrize("call", BAD_CALLS, ids=lambda call: f"{call[0]}-{call[3][:24]}")
def test_bad_call(call, runtime):
    op, inputs, attributes, message, *outputs = call
    case = Call.of(op, inputs, attributes)
    # Constants are refused in Prepare, and run-time values in Eval.
    for is_constant in (lambda *_: False, lambda _, array: array.dtype.kind == "i"):
        model, feeds = model_of([(case, outputs[0] if outputs else case.operands[:1])], is_constant)
        with pytest.raises((RuntimeError, ValueError), match=f"{op[:3]}.*{re.escape(message)}"):
            run(to_bytes(model), feeds, runtime)


def test_one_tensor_cannot_be_two_outputs(runtime):
    call = Call.of("DynamicPartition", [f32([1, 2, 3]), i32([0, 2, 2])], {"num_partitions": 3})
    model, feeds = model_of([(call, call.blank_results())])
    (node,) = model.operators()
    node.outputs[2] = node.outputs[0]
    model.subgraphs[0].outputs.pop()
    with pytest.raises(RuntimeError, match="DynamicPartition: output 2 is also an earlier output"):
        run(to_bytes(model), feeds, runtime)


def test_a_list_refuses_bad_use_and_then_works(runtime):
    graph = Subgraph(
        [Tensor("write", "int32", ()), Tensor("read", "int32", ()), Tensor("x", shape=(-1,))]
    )
    write, read, x = graph.inputs
    shape = constant([2], "int32")
    empty = graph.add("TensorListReserve", shape, constant(3, "int32"), dtype="variant")
    written = graph.add("TensorListSetItem", empty, write, x, dtype="variant", shape=())
    graph.outputs = [graph.add("TensorListGetItem", written, read, shape, dtype="float32")]
    with Runner(to_bytes(Model([graph])), runtime) as runner:
        for inputs, message in (
            ([i32(3), i32(0), f32([1, 2])], r"SetItem.*index 3 is outside \[0, 3\)"),
            ([i32(0), i32(-1), f32([1, 2])], r"GetItem.*index -1 is outside \[0, 3\)"),
            ([i32(0), i32(0), f32([1, 2, 3])], r"shape \[3\] does not go with shape \[2\]"),
        ):
            with pytest.raises(RuntimeError, match=message):
                runner(inputs)
        assert runner([i32(1), i32(1), f32([1, 2])])[0].tolist() == [1, 2]
        assert runner([i32(2), i32(1), f32([1, 2])])[0].tolist() == [0, 0]
