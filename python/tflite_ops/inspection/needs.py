"""The kernels that a library must hold to run some models as the full library would."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ..model_file import Model
from ..ops import registry
from ..ops.definition import Op, Signature
from ..ops.native import NativeOp
from .matching import is_taken_over, use_of

# The delegate fuses these builtins only if it has the kernel of the other.
_FUSED_AS = {"SELECT": "SELECT_V2", "RELU_0_TO_1": "RELU", "RELU_N1_TO_1": "RELU"}


def kernels_for(models: Iterable[Model]) -> dict[Op | NativeOp, set[Signature | str]]:
    """Besides the custom ops, that is each builtin that the delegate may take over or fuse.

    A native op has the names of its operands' types, where an elementwise op has signatures.
    """
    kernels: dict[Op | NativeOp, set[Signature | str]] = {}
    for operator in (each for model in models for each in model.operators()):
        use = use_of(replace(operator, name=_FUSED_AS.get(operator.name, operator.name)))
        may_be_fused = use and use.signature and not use.is_quantized
        if use and (operator.is_custom or is_taken_over(operator) or may_be_fused):
            kept = kernels.setdefault(use.op, set())
            if isinstance(use.op, NativeOp):
                kept.update(tensor.dtype for tensor in operator.tensors)
                # A node of lists is found by the name of the op for tensors.
                kernels.setdefault(registry.find(operator.name) or use.op, set())
            elif use.signature:
                kept.add(use.signature)
    return kernels
