"""List ops, written out in builtins on a tensor that stacks the elements.

Each write copies that tensor, so a loop takes quadratic time. A new list has size 1 along the axes
of its elements that are not known yet, and a write broadcasts it to the shape of what is written.
"""

from __future__ import annotations

from collections.abc import Callable

from .builder import Builder, CannotLower, Size, Term
from .lists import Flow, list_op_name, retype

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


def _new(b: Builder, length: Size) -> Term:
    stack, declared = b.old.outputs[0], b.inputs[0].to("int32")
    axes = range(len(stack.shape or ()) - 1)
    sizes: list[Size] = [1 for _ in axes]
    if declared.shape:
        magnitudes = b.elementwise("MAXIMUM", declared, 0 - declared)
        sizes = [magnitudes.take(axis) for axis in axes]
    return b.full([length, *sizes], 0, stack.dtype)


def _write(b: Builder, index: Size, element: Term, *, grows: bool) -> Term:
    stack = b.inputs[0]
    if element.tensor.shape is None:
        element.tensor.shape = stack.shape[1:]
    length, sizes = stack.sizes[0], element.sizes
    stack = b.add("BROADCAST_TO", [stack, b.vector([length, *sizes])], [length, *sizes])
    if grows:
        extra = b.at_least(index + 1 - length, 0)
        stack = b.join([stack, b.full([extra, *sizes], 0, stack.tensor.dtype)], 0)
        length += extra
    # GATHER refuses an index out of range, which the update would clamp.
    start = b.vector([b.range(length).take(index), *[0] * len(sizes)])
    return b.add("DYNAMIC_UPDATE_SLICE", [stack, element.reshape(1, *sizes), start], stack.shape)


def _set_item(b: Builder) -> Term:
    grows = bool(b.old.attributes.get("resize_if_index_out_of_bounds"))
    return _write(b, b.inputs[1].reshape(), b.inputs[2], grows=grows)


LIST_FORMS: dict[str, Callable[[Builder], Term]] = {
    "EmptyTensorList": lambda b: _new(b, 0),
    "TensorListReserve": lambda b: _new(b, b.inputs[1].reshape()),
    "TensorListFromTensor": lambda b: b.inputs[0],
    "TensorListSetItem": _set_item,
    "TensorListPushBack": lambda b: _write(b, b.inputs[0].sizes[0], b.inputs[1], grows=True),
    "TensorListGetItem": lambda b: b.inputs[0].take(b.inputs[1].reshape()),
    "TensorListGather": lambda b: b.inputs[0].take(b.inputs[1]),
    "TensorListStack": lambda b: b.inputs[0],
    "TensorListLength": lambda b: b.term(b.inputs[0].sizes[0], "int32"),
}
