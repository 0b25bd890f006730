"""Asks a native op's record about an operator in a file."""

from __future__ import annotations

from collections.abc import Sequence

from ..language import dtypes as dt
from ..model_file import ABSENT, ModelError, Operator, Tensor
from ..ops.native import NativeOp
from ..ops.nodes import Node, Operand


def node_of(operator: Operator) -> Node:
    """A builtin's options are not among the attributes."""
    inputs = list(operator.inputs)
    while inputs and inputs[-1] is ABSENT:
        inputs.pop()

    def operand(tensor: Tensor) -> Operand:
        # The delegate claims a builtin by its types alone.
        shape = tensor.shape if operator.is_custom else None
        return Operand(tensor.dtype, shape, tensor.is_constant)

    attributes = operator.attributes if operator.is_custom else {}
    return Node([*map(operand, inputs)], [*map(operand, operator.outputs)], attributes)


def refusal(op: NativeOp, operator: Operator) -> str | None:
    """Why the kernel would refuse the operator, worded to follow "we have the op, but"."""
    try:
        node = node_of(operator)
    except ModelError:
        return "not with damaged options"
    return op.refusal(node) or _quantization_refusal(op, operator.tensors)


def _quantization_refusal(op: NativeOp, tensors: Sequence[Tensor]) -> str | None:
    # A float tensor may keep the range that it was trained with.
    quantized = [x for x in tensors if x.quantization and dt.BY_NAME.get(x.dtype) not in dt.FLOATS]
    if any(x.quantization_tensors for x in tensors) or (quantized and not op.keeps_quantization):
        return "not for quantized tensors; keep that step in float"
    if not quantized:
        return None
    steps = {_step(x) for x in tensors if x.dtype == quantized[0].dtype}
    if len(steps) > 1 or None in steps:
        return "only for quantized tensors that share one scale and one zero point"
    return None


def _step(tensor: Tensor) -> tuple[float, int] | None:
    ranges = tensor.quantization
    if ranges is None or tensor.has_channel_scales or not ranges.scale[0] > 0:
        return None
    return ranges.scale[0], (*ranges.zero_point, 0)[0]
