"""What can happen in a subgraph when the sizes that a file leaves dynamic change."""

from __future__ import annotations

import math

from ...inspection import matching
from ...model_file import ABSENT, Operator, Subgraph, Tensor, schema
from ...ops.definition import Op

# fmt: off
_TAKE_ANY_SIZE = {
    "SHAPE", "RANK", "EXPAND_DIMS", "TRANSPOSE", "REVERSE_V2", "ZEROS_LIKE", "CAST", "QUANTIZE",
    "DEQUANTIZE", "LOGICAL_NOT", "SUM", "MEAN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL", "CUMSUM",
}
_COMPARISONS = {"EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"}
_WINDOWED = {"CONV_2D", "DEPTHWISE_CONV_2D", "CONV_3D", "MAX_POOL_2D", "AVERAGE_POOL_2D"}
_SIZED_BY_INTEGERS = {
    "ARG_MAX", "ARG_MIN", "BATCH_TO_SPACE_ND", "BROADCAST_TO", "CONV_3D_TRANSPOSE", "EXPAND_DIMS",
    "FILL", "MEAN", "MIRROR_PAD", "MULTINOMIAL", "ONE_HOT", "PAD", "PADV2",
    "RANDOM_UNIFORM", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD",
    "RESHAPE", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "RFFT2D", "SCATTER_ND", "SEGMENT_SUM",
    "SPACE_TO_BATCH_ND", "SPARSE_TO_DENSE", "SPLIT", "SPLIT_V", "STRIDED_SLICE", "SUM", "TILE",
    "TOPK_V2", "TRANSPOSE", "TRANSPOSE_CONV", "UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_MIN",
    "UNSORTED_SEGMENT_PROD", "UNSORTED_SEGMENT_SUM", "RANDOM_STANDARD_NORMAL",
}
_SIZES_FIRST = {
    "CONV_3D_TRANSPOSE", "FILL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM", "SPLIT",
    "TRANSPOSE_CONV",
}
# fmt: on
_AXIS_INPUTS = {"SPLIT": 0, "SPLIT_V": 2, "ARG_MAX": 1, "ARG_MIN": 1}


def size_operands(op: Operator) -> list[Tensor]:
    """The integers from which a stock kernel takes its outputs' shapes."""
    if op.name not in _SIZED_BY_INTEGERS:
        return []
    sizes = op.inputs[:1] if op.name in _SIZES_FIRST else op.inputs[1:]
    return [each for each in sizes if each.dtype in ("int32", "int64")]


def is_sized_when_run(op: Operator) -> bool:
    """Whether a stock kernel may leave its outputs' shapes, and so their memory, until it runs."""
    # To the runtime, a constant with no bytes, such as a scalar's shape, is not a constant.
    if not all(each.data for each in size_operands(op)):
        return True
    if op.name == "READ_VARIABLE":
        return not op.outputs[0].shape
    return op.name in ("WHILE", "IF", "RANGE", "UNIQUE", "WHERE")


def may_refuse_sizes(op: Operator) -> bool:
    """False only where no sizes of its inputs could be wrong, alone or together."""
    inputs = [each for each in dict.fromkeys(op.inputs) if each is not ABSENT]
    if op.name in _TAKE_ANY_SIZE or not any(map(is_dynamic, inputs)):
        return False
    if op.name in ("SQUEEZE", "FULLY_CONNECTED"):
        return demands_a_size(op)
    return not is_elementwise(op) or _may_not_broadcast(inputs)


def always_give_the_same_shapes(first: Subgraph, second: Subgraph) -> bool:
    """For two subgraphs that get the same inputs. False if it cannot be shown."""
    pairs = zip(first.outputs, second.outputs, strict=True)
    return all(_shape_source(first, a) == _shape_source(second, b) for a, b in pairs)


def _shape_source(graph: Subgraph, tensor: Tensor) -> object:
    """A fixed shape, or the position of an input with the tensor's shape, or else a tensor."""
    if not is_dynamic(tensor):
        return tensor.shape
    producers = graph.producers()
    while maker := producers.get(tensor):
        if maker.name == "SQUEEZE" and maker.inputs[0] in producers:
            maker = producers[maker.inputs[0]]
            keeps_sizes = maker.name == "EXPAND_DIMS"
        else:
            keeps_sizes = is_elementwise(maker)
        dynamic = {each for each in maker.inputs if is_dynamic(each)}
        if not keeps_sizes or [each.shape for each in dynamic] != [tensor.shape]:
            return tensor
        (tensor,) = dynamic
    return graph.inputs.index(tensor) if tensor in graph.inputs else tensor


def is_elementwise(op: Operator) -> bool:
    use = matching.use_of(op)
    return op.name in _COMPARISONS or (use is not None and isinstance(use.op, Op))


def _may_not_broadcast(inputs: list[Tensor]) -> bool:
    shapes = [each.shape for each in inputs if each.shape != ()]
    if len(shapes) < 2:
        return False
    known = [shape for shape in shapes if shape is not None]
    columns = (
        [shape[-axis] for shape in known if axis <= len(shape) and shape[-axis] != 1]
        for axis in range(1, max(map(len, known), default=0) + 1)
    )
    return len(known) < len(shapes) or any(len(sizes) > 1 and -1 in sizes for sizes in columns)


def demands_a_size(op: Operator) -> bool:
    """Whether one dynamic size must be large enough, or divisible, whatever the others are."""
    if op.is_custom or not op.inputs:
        return False
    x = op.inputs[1 if op.name == "SPLIT" else 0]
    if not is_dynamic(x):
        return False
    if op.name == "RESHAPE":
        return _reshape_demands_a_size(op)
    axes = _demanding_axes(op, len(x.shape or (0,)))
    return any(x.shape is None or x.shape[axis] < 0 for axis in axes)


def is_dynamic(tensor: Tensor) -> bool:
    return tensor.dtype not in ("resource", "variant") and -1 in (
        (-1,) if tensor.shape is None else tensor.shape
    )


def _reshape_demands_a_size(op: Operator) -> bool:
    if len(op.inputs) < 2 or not op.inputs[1].is_constant:
        return False
    sizes = op.inputs[1].array().ravel().tolist()
    fixed = abs(math.prod(op.inputs[0].shape or ()))
    return -1 not in sizes or 0 in sizes or fixed % math.prod(sizes) != 0


def _demanding_axes(op: Operator, rank: int) -> list[int]:
    options = op.options
    if op.name in _AXIS_INPUTS:
        axis = op.inputs[_AXIS_INPUTS[op.name]]
        return axis.array().ravel().tolist() if axis.is_constant else []
    if op.name in _WINDOWED and options.padding == schema.Padding.VALID:
        return list(range(1, rank - 1))
    if op.name in ("TOPK_V2", "FULLY_CONNECTED"):
        return [-1]
    if op.name == "UNPACK":
        return [options.axis]
    if op.name == "SQUEEZE":
        return [] if options.squeezeDims is None else list(options.squeezeDims)
    if op.name == "STRIDED_SLICE" and op.inputs[1].is_constant:
        return [axis for axis in range(rank) if options.shrinkAxisMask >> axis & 1]
    if op.name == "SLICE" and all(each.is_constant for each in op.inputs[1:]):
        begin, size = (each.array() for each in op.inputs[1:])
        return [axis for axis in range(len(begin)) if begin[axis] > 0 or size[axis] > 0]
    if op.name == "MIRROR_PAD" and op.inputs[1].is_constant:
        return [axis for axis, amounts in enumerate(op.inputs[1].array()) if amounts.any()]
    return []
