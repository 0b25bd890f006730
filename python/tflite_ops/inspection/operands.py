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
        # A builtin's ranks in the file need not be those that the app will give.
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
    reason = op.refusal(node, checks_attributes=operator.is_custom)
    return reason or _quantization_refusal(op, operator.tensors)


def is_claimed(op: NativeOp, builtin: Operator) -> bool:
    """Of a builtin that the op does not refuse. `NativeNode::ClaimsBuiltin` is the C++ side."""
    dtype = builtin.inputs[0].dtype
    if dtype == "string" or _is_quantized(builtin.outputs[0]):
        return False
    has_option = bool(getattr(builtin.options, op.claiming_option or "", 0))
    is_outdone = op.outdoes_builtin and _has_ranks_of(op, builtin)
    return dtype in op.claimed_types or has_option or is_outdone


def _has_ranks_of(op: NativeOp, builtin: Operator) -> bool:
    """To a runtime, a tensor of unknown rank has no axes. So the first input may have none."""
    limits = map(op.ranks_of, op.definition.inputs)
    ranks = (len(each.shape or ()) for each in builtin.inputs)
    return all(
        least <= rank <= most or position == rank == 0
        for position, (rank, (least, most)) in enumerate(zip(ranks, limits, strict=False))
    )


def _is_quantized(tensor: Tensor) -> bool:
    """A float tensor may keep the range that it was trained with."""
    return bool(tensor.quantization) and dt.BY_NAME.get(tensor.dtype) not in dt.FLOATS


def _quantization_refusal(op: NativeOp, tensors: Sequence[Tensor]) -> str | None:
    quantized = [x for x in tensors if _is_quantized(x)]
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
