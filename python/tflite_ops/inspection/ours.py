"""Finds the op of ours that has an operator's meaning."""

from __future__ import annotations

from dataclasses import dataclass

from ..compiler import dtypes as dt
from ..model_file import Operator
from ..ops import registry
from ..ops.definition import NodeOp, Op, Signature

# Builtins that an op covers besides the one it names.
_OTHER_BUILTINS = {"COMPLEX_ABS": "Abs"}
_TABLE_TYPES = ("int8", "uint8", "int16")


@dataclass(frozen=True)
class Use:
    op: Op | NodeOp
    signature: Signature | None
    """None for a NodeOp, and where the op has no kernel for these types."""
    is_quantized: bool = False
    """It runs from a table of the float32 kernel's values."""

    @property
    def has_kernel(self) -> bool:
        return isinstance(self.op, NodeOp) or self.signature is not None


def use_of(operator: Operator) -> Use | None:
    """For a builtin, this is the op that could stand in for it, fused activation aside."""
    op = _op_for(operator)
    if not isinstance(op, Op):
        return op and Use(op, None)
    tensors = (*operator.inputs, *operator.outputs)
    names = [tensor.dtype for tensor in tensors]
    is_quantized = any(tensor.quantization for tensor in tensors)
    if is_quantized:
        has_table = len(tensors) == 2 and all(
            tensor.dtype == names[0] in _TABLE_TYPES
            and tensor.quantization
            and len(tensor.quantization.scale) == 1
            for tensor in tensors
        )
        names = [dt.float32.name] * 2 if has_table else []
    for signature in op.signatures if len(operator.outputs) == 1 else ():
        if [dtype.name for dtype in (*signature.inputs, signature.output)] == names:
            return Use(op, signature, is_quantized)
    return Use(op, None, is_quantized)


def _op_for(operator: Operator) -> Op | NodeOp | None:
    if operator.is_custom:
        return registry.find(operator.name)
    if operator.name in _OTHER_BUILTINS:
        return registry.find(_OTHER_BUILTINS[operator.name])
    return registry.find_builtin(operator.name)


def attributes_of(operator: Operator, op: Op) -> dict[str, float | bool]:
    """Every attribute of `op`, from a custom op's map or a builtin's options."""
    given = operator.attributes
    if operator.options is not None:
        given = vars(operator.options)
    return {name: given.get(name, default) for name, default in op.attributes.items()}
