"""The kernels that a library must hold to run some models as the full library would."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ..model_file import Model
from ..ops.definition import NodeOp, Op, Signature
from .ours import is_taken_over, use_of


def kernels_for(models: Iterable[Model]) -> dict[Op | NodeOp, set[Signature]]:
    """Besides the custom ops, that is each builtin that the delegate may take over or fuse."""
    kernels: dict[Op | NodeOp, set[Signature]] = {}
    for operator in (each for model in models for each in model.operators()):
        # The delegate runs a SELECT of equal shapes as the SELECT_V2 that it then is.
        use = use_of(replace(operator, name="SELECT_V2") if operator.name == "SELECT" else operator)
        may_be_fused = use and use.signature and not use.is_quantized
        if use and (operator.is_custom or is_taken_over(operator) or may_be_fused):
            kernels.setdefault(use.op, set()).update([use.signature] if use.signature else [])
    return kernels
