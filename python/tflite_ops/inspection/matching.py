"""Finds the op of ours that has an operator's meaning."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..model_file import Operator
from ..ops import registry
from ..ops.definition import Op, Signature
from ..ops.native import NativeOp
from . import operands, stock

# Builtins that an op covers besides the one it names.
_OTHER_BUILTINS = {"COMPLEX_ABS": "Abs"}
_QUANTIZED = ("qint8", "quint8", "qint16")
_POORLY_SERVED = ("float16", "bfloat16", "float64", "complex64", "complex128")


@dataclass(frozen=True)
class Match:
    op: Op | NativeOp
    signature: Signature | None
    """None for a NativeOp, and where the op has no kernel for these types."""
    is_quantized: bool = False
    """Its quantized tensors count as float32, which is the kernel that they go through."""
    refusal: str | None = None
    """Why our kernel does not take these operands, and what to do."""

    @property
    def has_kernel(self) -> bool:
        return self.refusal is None


def use_of(operator: Operator) -> Match | None:
    """For a builtin, this is the op that could stand in for it, fused activation aside."""
    op = _op_for(operator)
    if op is None:
        return None
    if isinstance(op, NativeOp):
        return Match(op, None, refusal=operands.refusal(op, operator))
    tensors = (*operator.inputs, *operator.outputs)
    names = ["float32" if stock.type_name(t) in _QUANTIZED else t.dtype for t in tensors]
    signature = signature_of(op, names) if len(operator.outputs) == 1 else None
    refusal = None if signature else _other_types(op, operator)
    return Match(op, signature, any(tensor.quantization for tensor in tensors), refusal)


def _other_types(op: Op, operator: Operator) -> str:
    got = ", ".join(stock.type_name(tensor) for tensor in operator.inputs)
    taken = ", ".join(dtype.name for dtype in op.dtypes)
    return f"not for ({got}); cast its inputs to one of {taken}"


def signature_of(op: Op, dtypes: Sequence[str]) -> Signature | None:
    """The one with these types: the inputs', and then the output's."""
    named = (
        (each, [dtype.name for dtype in (*each.inputs, each.output)]) for each in op.signatures
    )
    return next((signature for signature, names in named if names == [*dtypes]), None)


def is_taken_over(operator: Operator) -> bool:
    """Whether our delegate runs this builtin by default, even outside a fused group."""
    found = None if operator.is_custom else use_of(operator)
    data = stock.data_input(operator)
    if not (found and found.has_kernel and data) or found.is_quantized:
        return False
    if isinstance(found.op, NativeOp):
        return operands.is_claimed(found.op, operator)
    if data.dtype == "float32":
        return found.op.replaces_builtin
    return data.dtype in _POORLY_SERVED


def _op_for(operator: Operator) -> Op | NativeOp | None:
    if operator.is_custom:
        return _on_lists(operator) or registry.find(operator.name)
    if operator.name in _OTHER_BUILTINS:
        return registry.find(_OTHER_BUILTINS[operator.name])
    return registry.find_builtin(operator.name)


def _on_lists(operator: Operator) -> Op | NativeOp | None:
    """ZerosLike and AddN of lists have kernels of their own. `KernelFor` is the C++ side."""
    takes_lists = any(each.dtype == "variant" for each in operator.inputs[:1])
    return registry.find(f"TensorList{operator.name.removeprefix('Flex')}") if takes_lists else None


def attributes_of(operator: Operator, op: Op) -> dict[str, float | bool]:
    """Every attribute of `op`, from a custom op's map or a builtin's options."""
    given = operator.attributes
    if operator.options is not None:
        given = vars(operator.options)
    return {name: given.get(name, default) for name, default in op.attributes.items()}
