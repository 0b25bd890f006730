"""List ops, written out in builtins on a tensor that stacks the elements.

Each write copies that tensor, so a loop takes quadratic time. A new list has size 1 along the axes
of its elements that are not known yet, and a write broadcasts it to the shape of what is written.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from ....language import builder as b
from ....language.builder import CannotLower, Size, Term
from ....model_file import Operator
from ..lists import Flow, list_op_name, retype

_WRITES = {"TensorListSetItem": 2, "TensorListPushBack": 1}
_READS_BY_INDEX = ("TensorListGetItem", "TensorListGather")


def stack_elements(flow: Flow) -> None:
    """Retypes a flow's variants as stacks. It raises CannotLower before it changes anything."""
    named = [(list_op_name(operator) or "", operator) for _, operator in flow.operators]
    if missing := sorted({name for name, _ in named} - LIST_FORMS.keys()):
        raise CannotLower(f"its list goes through {missing[0]}")
    written = [op.inputs[_WRITES[name]] for name, op in named if name in _WRITES]
    elements = written + [op.outputs[0] for name, op in named if name == "TensorListGetItem"]
    stacks = [
        op.outputs[0] for name, op in named if name in ("TensorListStack", "TensorListGather")
    ]
    stacks += [op.inputs[0] for name, op in named if name == "TensorListFromTensor"]
    kinds = {(each.dtype, len(each.shape) + 1) for each in elements if each.shape is not None}
    kinds |= {(each.dtype, len(each.shape)) for each in stacks if each.shape}
    if len(kinds) != 1:
        raise CannotLower("the elements of its list have no one known rank")
    shapes = {each.shape for each in written} | {each.shape and each.shape[1:] for each in stacks}
    may_differ = len(shapes) > 1 or any(shape is None or -1 in shape for shape in shapes)
    if written and may_differ and any(name in _READS_BY_INDEX for name, _ in named):
        raise CannotLower("its list is read by index, and the elements may differ in shape")
    ((dtype, rank),) = kinds
    for tensor in flow.tensors:
        retype(tensor, dtype, (-1,) * rank)


def _new(old: Operator, declared: Term, length: Size) -> Term:
    stack, declared = old.outputs[0], declared.to("int32")
    axes = range(len(stack.shape or ()) - 1)
    sizes: list[Size] = [1 for _ in axes]
    if declared.shape:
        magnitudes = b.maximum(declared, -declared)
        sizes = [magnitudes.take(axis) for axis in axes]
    return b.full([length, *sizes], 0, stack.dtype)


def _write(stack: Term, index: Size, element: Term, *, grows: bool) -> Term:
    if element.known_shape is None:
        element = dataclasses.replace(element, known_shape=stack.shape[1:])
    length, sizes = stack.sizes[0], element.sizes
    stack = b.broadcast_to(stack, [length, *sizes])
    if grows:
        extra = b.maximum(index + 1 - length, 0)
        stack = b.concatenate([stack, b.full([extra, *sizes], 0, stack.dtype)], 0)
        length += extra
    # GATHER refuses an index out of range, which the update would clamp.
    start = b.vector([b.arange(length).take(index), *[0] * len(sizes)])
    return b.op("DYNAMIC_UPDATE_SLICE", [stack, element.reshape(1, *sizes), start], stack.shape)


def _set_item(old: Operator, stack: Term, index: Term, element: Term) -> Term:
    grows = bool(old.attributes.get("resize_if_index_out_of_bounds"))
    return _write(stack, index.reshape(), element, grows=grows)


# Each takes the operator, and then its inputs.
LIST_FORMS: dict[str, Callable[..., Term]] = {
    "EmptyTensorList": lambda old, shape, most: _new(old, shape, 0),
    "TensorListReserve": lambda old, shape, length: _new(old, shape, length.reshape()),
    "TensorListFromTensor": lambda old, x, shape: x,
    "TensorListSetItem": _set_item,
    "TensorListPushBack": lambda old, stack, x: _write(stack, stack.sizes[0], x, grows=True),
    "TensorListGetItem": lambda old, stack, index, shape: stack.take(index.reshape()),
    "TensorListGather": lambda old, stack, indices, shape: stack.take(indices),
    "TensorListStack": lambda old, stack, shape: stack,
    "TensorListLength": lambda old, stack: b.term(stack.sizes[0], "int32"),
}
