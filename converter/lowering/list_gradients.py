"""Respells what the gradients of loops and branches do with lists and optionals."""

from __future__ import annotations

from ...language import builder as b
from ...language.builder import Term
from ...model_file import Model, Operator, Subgraph, Tensor, operator
from ...model_file.terms import inputs_of
from .lists import list_op_name
from .writer import write


def simplify_list_gradients(model: Model) -> None:
    for subgraph in model.subgraphs:
        if any(x.dtype == "variant" for each in subgraph.operators for x in each.tensors):
            _skip_identities(subgraph)
            subgraph.rewrite(_optional_as_list)
            _respell_sums(subgraph)
            subgraph.drop_unused()


def _skip_identities(subgraph: Subgraph) -> None:
    """The stock converter keeps one where it knows more of a list's elements on one side."""
    same: dict[Tensor, Tensor] = {}
    for each in subgraph.operators:
        if each.name in ("Identity", "FlexIdentity") and each.inputs[0].dtype == "variant":
            same[each.outputs[0]] = same.get(each.inputs[0], each.inputs[0])
    subgraph.redirect(same)
    subgraph.outputs = [same.get(each, each) for each in subgraph.outputs]


def _list(name: str, *operands: Term) -> Term:
    return b.op(name, operands, (), "variant")


def _optional_as_list(old: Operator) -> list[Operator] | None:
    """A branch hands its gradient what that needs in optionals, which are lists of 0 or 1."""
    name = old.name.removeprefix("Flex") if old.is_custom else ""
    unknown = b.constant(-1, "int32")
    if name in ("OptionalNone", "OptionalFromValue"):
        result = _list("EmptyTensorList", unknown, unknown)
        for each in inputs_of(old):
            result = _list("TensorListPushBack", result, each)
        return write(result, old.outputs)
    if name == "OptionalGetValue":
        (rest,), values = inputs_of(old), []
        for output in reversed(old.outputs):
            kinds = [("variant", ()), (output.dtype, output.shape)]
            rest, value = b.ops("TensorListPopBack", [rest, unknown], kinds)
            values.append(value)
        return write(values[::-1], old.outputs)
    return None


def _respell_sums(subgraph: Subgraph) -> None:
    producers = subgraph.producers()

    def lone_write(tensor: Tensor) -> Operator | None:
        """The gradient of reading an element is a new list with only that one set."""
        last = producers.get(tensor)
        if last is None or list_op_name(last) != "TensorListSetItem":
            return None
        start = producers.get(last.inputs[0])
        return last if start and list_op_name(start) == "TensorListReserve" else None

    def respelled(old: Operator) -> list[Operator] | None:
        name = list_op_name(old)
        if name == "TensorListZerosLike":
            return [operator(name, old.inputs, old.outputs)]
        if name != "TensorListAddN":
            return None
        # Adding whole lists at each step of a loop would take quadratic time.
        terms = sorted(
            zip(inputs_of(old), map(lone_write, old.inputs), strict=True), key=lambda x: bool(x[1])
        )
        whole = [term for term, lone in terms if not lone] or [terms[0][0]]
        total = _list(name, *whole) if whole[1:] or not terms[1:] else whole[0]
        for _, lone in terms[len(whole) :]:
            assert lone
            _, index, item = inputs_of(lone)
            operands = [total, index, item.read_sizes()]
            before = b.op("TensorListGetItem", operands, item.known_shape, item.dtype)
            total = _list(
                "TensorListSetItem", total, index, b.op("ADD", [before, item], item.known_shape)
            )
        return write(total, old.outputs)

    subgraph.rewrite(respelled)
