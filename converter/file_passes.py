"""Passes over a .tflite model that finish what the graph rewrite began, or repair a stock file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..compiler import dtypes as dt
from ..model_file import Model, Operator, Subgraph, Tensor, operator, schema
from ..ops import registry
from ..ops.definition import Op
from . import spellings
from .rewrite import MARK_ATTRIBUTE
from .uses import Use, read_mark


def unwrap(model: Model) -> None:
    """Gives each op that was wrapped its real attributes, or its builtin."""

    def unwrapped(old: Operator) -> list[Operator] | None:
        marking = read_mark(old.attributes.get(MARK_ATTRIBUTE, "")) if old.is_custom else None
        if marking is None:
            return None
        name, attributes = marking
        if use := _find_use(name, old.inputs, old.outputs[0], attributes):
            return [_operator(use, old.inputs, old.outputs)]
        return [operator(name, old.inputs, old.outputs, attributes)]

    for subgraph in model.subgraphs:
        subgraph.rewrite(unwrapped)
        subgraph.drop_unused()


def join_spellings(model: Model) -> None:
    """Makes one op again of each function that the stock converter wrote out in several."""
    by_builtin = {op.builtin: op for op in registry.elementwise_ops().values() if op.builtin}
    for subgraph in model.subgraphs:
        _join_spellings(subgraph, by_builtin)


def _join_spellings(subgraph: Subgraph, by_builtin: Mapping[str, Op]) -> None:
    finder = spellings.Finder[Tensor]((*spellings.IN_PYTHON, *spellings.IN_STOCK_FILES), _scalar)

    def joined(old: Operator) -> list[Operator] | None:
        use = _use_of(old) if old.is_custom else None
        op = use.op if use and use.has_default_attributes else by_builtin.get(old.name)
        is_plain = not getattr(old.options, "fusedActivationFunction", 0)
        if op is None or not is_plain or any(each.quantization for each in old.tensors):
            return None
        result = old.outputs[0]
        if found := finder.add(result, op.custom_name, old.inputs, result.dtype):
            spelling, x = found
            if whole := _find_use(spelling.op, [x], result, spelling.attributes):
                return [_operator(whole, [x], [result])]
        return None

    before = list(subgraph.operators)
    subgraph.rewrite(joined)
    if subgraph.operators != before:
        subgraph.drop_unused()


def _scalar(tensor: Tensor) -> float | None:
    is_number = tensor.is_constant and not tensor.shape and "float" in tensor.dtype
    return float(tensor.array()) if is_number and tensor.stored.sparsity is None else None


def fold_constants(model: Model) -> None:
    """Folds our custom ops on constants that only the stock converter found, such as shapes."""
    for subgraph in model.subgraphs:
        subgraph.rewrite(_folded)


def _folded(old: Operator) -> list[Operator] | None:
    is_plain = all(not each.quantization and each.stored.sparsity is None for each in old.tensors)
    if not (old.is_custom and is_plain and all(each.is_constant for each in old.inputs)):
        return None
    if not (use := _use_of(old)):
        return None
    value = use.evaluate(*(each.array() for each in old.inputs))
    old.outputs[0].data, old.outputs[0].shape = value.tobytes(), value.shape
    return []


def restore_order(model: Model, declared: Mapping[str, tuple[list[str], list[str]]]) -> None:
    """The stock converter shuffles inputs and outputs, which callers may address by position."""
    for key, (inputs, outputs) in declared.items():
        signature = model.signatures[key]
        for tensors, named, names in (
            (signature.subgraph.inputs, signature.inputs, inputs),
            (signature.subgraph.outputs, signature.outputs, outputs),
        ):
            tensors[:] = [named[name] for name in names]


def _use_of(custom: Operator) -> Use | None:
    if len(custom.outputs) != 1:
        return None
    return _find_use(custom.name, custom.inputs, custom.outputs[0], custom.attributes)


def _find_use(
    name: str, inputs: Sequence[Tensor], output: Tensor, attributes: Mapping[str, Any]
) -> Use | None:
    return Use.find(name, [each.dtype for each in inputs], output.dtype, attributes)


def _operator(use: Use, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Operator:
    op = use.op
    if op.builtin == "GELU" and use.signature.dtype is dt.float32:
        return operator("GELU", inputs, outputs, schema.GeluOptionsT(**use.all_attributes))
    if op.builtin and use.signature.dtype is dt.float32 and use.has_default_attributes:
        return operator(op.builtin, inputs, outputs)
    return operator(op.custom_name, inputs, outputs, use.all_attributes)
