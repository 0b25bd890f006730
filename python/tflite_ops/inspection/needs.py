"""The kernels that a library must hold to run some models as the full library would."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..model_file import Model, Operator, schema
from ..ops import registry
from ..ops.definition import NodeOp, Op, Signature
from .ours import use_of

Kernels = dict[Op | NodeOp, set[Signature]]

_ACTIVATIONS = schema.ActivationFunctionType
_OPS_OF_ACTIVATION = {
    _ACTIVATIONS.RELU: ("relu",),
    _ACTIVATIONS.RELU6: ("minimum", "maximum"),
    _ACTIVATIONS.RELU_N1_TO_1: ("minimum", "maximum"),
    _ACTIVATIONS.TANH: ("tanh",),
}


def kernels_for(models: Iterable[Model]) -> Kernels:
    """Besides the custom ops, that is each builtin that the delegate may take over or fuse."""
    kernels: Kernels = {}
    for operator in (each for model in models for each in model.operators()):
        use = use_of(operator)
        if use is None:
            continue
        if operator.is_custom and use.signature is None:
            kernels.setdefault(use.op, set())
        elif use.signature and (operator.is_custom or not use.is_quantized):
            kernels.setdefault(use.op, set()).add(use.signature)
            for op, signature in _activation_kernels(operator, use.signature):
                kernels.setdefault(op, set()).add(signature)
    return kernels


def _activation_kernels(operator: Operator, of: Signature) -> Iterator[tuple[Op, Signature]]:
    activation = getattr(operator.options, "fusedActivationFunction", None)
    for name in _OPS_OF_ACTIVATION.get(activation, ()):
        op = registry.elementwise_ops()[name]
        yield from ((op, each) for each in op.signatures if each.dtype is of.output)
